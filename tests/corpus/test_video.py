"""Sound in containers with a clock of their own: late starts, gaps and several tracks."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from werflow.common.errors import Problems
from werflow.corpus import audio
from werflow.corpus.datasets import read_dataset
from werflow.corpus.inputs import read_inputs

RATE = 48000
CODECS = {
    "a.mkv": "aac",
    "a.mp4": "aac",
    "a.mov": "aac",
    "a.ts": "aac",
    "a.mpg": "mp2",
    "opus.mp4": "libopus",
    "pcm.mkv": "pcm_s16le",
}
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def film(path, *tracks, codec="aac", seconds=14, default=0):
    """A track has `(start, length)` parts, each with a beep from 0.5 to 0.7 s after its start."""
    with av.open(path, "w") as file:
        packets = []
        if seconds:
            video = file.add_stream("mpeg2video", rate=25, width=16, height=16, pix_fmt="yuv420p")
        streams = [file.add_stream(codec, rate=RATE, layout="mono") for _ in tracks]
        for number, stream in enumerate(streams):
            stream.disposition = int(number == default)
        file.start_encoding()
        for number in range(25 * seconds):
            frame = av.VideoFrame.from_ndarray(np.zeros((24, 16), np.uint8), format="yuv420p")
            frame.pts = number
            packets += video.encode(frame)
        packets += video.encode() if seconds else []
        for stream, parts in zip(streams, tracks, strict=True):
            size, form = stream.codec_context.frame_size or 1024, stream.codec_context.format.name
            for start, length in parts:
                times = np.arange(round(length * RATE / size) * size) / RATE
                beep = np.sin(2 * np.pi * 440 * times) * (abs(times - 0.6) < 0.1)
                beep = beep.astype(np.float32) / 2 if "flt" in form else np.int16(beep * 2**14)
                for at in range(0, len(beep), size):
                    frame = av.AudioFrame.from_ndarray(beep[None, at : at + size], form, "mono")
                    frame.rate, frame.time_base = RATE, Fraction(1, RATE)
                    frame.pts = round(start * RATE) + at
                    packets += stream.codec_context.encode(frame)
            packets += stream.codec_context.encode(None)
            for packet in (packet for packet in packets if packet.stream is None):
                packet.stream = stream
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def beeps(path):
    """When each starts, in seconds."""
    with audio.opened(path) as sound:
        loud = np.flatnonzero(abs(sound.read(0, 10**9)) > 0.2)
    return list(loud[np.diff(loud, prepend=-RATE) > RATE / 10] / RATE)


@pytest.mark.parametrize("name", CODECS)
def test_sound_that_starts_late_and_has_a_gap_keeps_the_pictures_time(name):
    film(name, [(2, 3), (9, 1), (10.5, 3)], codec=CODECS[name])
    assert beeps(name) == pytest.approx([2.5, 9.5, 11], abs=0.03)
    with audio.opened(name) as sound:
        whole = sound.read(0, 10**9)
    assert audio.probe(name)[1::2] == (len(whole) / RATE, "")
    with audio.opened(name) as sound:
        for first in (round(start * RATE) for start in (10.8, 1.8, 8.7, 6, 9.3)):
            expected = whole[first : first + RATE]
            np.testing.assert_allclose(sound.read(first, RATE), expected, atol=0.02)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus")])
def test_a_gap_in_a_file_without_a_picture(name, codec):
    film(name, [(0, 1), (6, 1)], codec=codec, seconds=0)
    assert beeps(name) == pytest.approx([0.5, 6.5], abs=0.03)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_an_utterance_starts_where_its_sound_does(name):
    film(name, [(2, 1)], seconds=3)
    film("b.mp4", [(0, 1)], seconds=1)
    late, prompt = read_dataset(".", Problems())
    assert (late.span, prompt.span) == (pytest.approx((2, -1), abs=0.03), None)
    assert read_inputs([name], Problems())[0].segments[0].span == late.span


def test_broadcasts_that_were_joined_lose_nothing():
    data = Path(film("a.ts", [(0, 2)], seconds=2)).read_bytes()
    Path("twice.ts").write_bytes(data * 2)
    assert beeps("twice.ts") == pytest.approx([0.5, 2.5], abs=0.1)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
@pytest.mark.parametrize("default", [0, 1])
def test_the_default_track_is_read(name, default):
    film(name, [(0, 1)], [(1, 1)], seconds=2, default=default)
    assert beeps(name) == pytest.approx([default + 0.5], abs=0.03)


def test_a_folder_has_whatever_the_decoder_reads():
    for name in ("a.mkv", "b.MOV", "c.ts", "d.mts"):
        film(name, [(0, 1)], seconds=1)
    Path("e.take").write_bytes(Path("a.mkv").read_bytes())
    Path("e.take.txt").write_text("yes")
    Path("script.ts").write_text("let a = 1;\n")
    Path("notes.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nyes\n")
    assert [segment.id for segment in read_dataset(".", Problems())] == list("abcde")
