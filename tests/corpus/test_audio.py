"""Audio as recorders, pipes and interrupted copies leave it."""

import io
import os
import shlex
import struct
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support import DEMO
from werflow.common.errors import WerflowError
from werflow.corpus import audio
from werflow_runtime.audio import ArraySound, read_samples
from werflow_runtime.segments import Segment

SPEECH, RATE = soundfile.read(DEMO / "audio/allison-agent-alreadyon.flac", dtype="int16")
SECONDS = len(SPEECH) / RATE


class Pipe:
    """A writer cannot go back in it to fill in a length."""

    def __init__(self, file):
        self.write = file.write


def by_ffmpeg(container, codec, rate=RATE, piped=False, **options):
    def encode(samples):
        data = io.BytesIO()
        with av.open(Pipe(data) if piped else data, "w", container, options=options) as output:
            stream = output.add_stream(codec, rate=rate, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            frame.rate, frame.pts = RATE, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
        return data.getvalue()

    return encode


def by_libsndfile(container, subtype=None, rate=RATE, **options):
    def encode(samples):
        data, scaled = io.BytesIO(), samples / 32768
        scaled = scaled if rate == RATE else soxr.resample(scaled, RATE, rate)
        soundfile.write(data, scaled, rate, subtype, format=container, **options)
        return data.getvalue()

    return encode


WAV = by_libsndfile("WAV")
LOSSLESS = {
    "wav": WAV,
    "24-bit wav": by_libsndfile("WAV", "PCM_24"),
    "float wav": by_libsndfile("WAV", "FLOAT"),
    "rf64": by_libsndfile("RF64"),
    "flac": by_libsndfile("FLAC"),
    "sphere": by_libsndfile("NIST"),
    "aiff": by_libsndfile("AIFF"),
    "au": by_libsndfile("AU"),
    "alac": by_ffmpeg("ipod", "alac"),
}
PIPED = {
    "piped wav": by_ffmpeg("wav", "pcm_s16le", piped=True),
    "piped flac": by_ffmpeg("flac", "flac", piped=True),
    "piped au": by_ffmpeg("au", "pcm_s16be", piped=True),
}
LOSSY = {
    "gsm wav": by_libsndfile("WAV", "GSM610"),
    "adpcm wav": by_libsndfile("WAV", "IMA_ADPCM"),
    "8-bit wav": by_libsndfile("WAV", "PCM_U8"),
    "mu-law sphere": by_libsndfile("NIST", "ULAW"),
    "mp3": by_libsndfile("MP3", rate=44100),
    "vorbis": by_libsndfile("OGG", rate=44100),
    "opus": by_libsndfile("OGG", "OPUS"),
    "m4a": by_ffmpeg("ipod", "aac", 44100),
    "mp4": by_ffmpeg("mp4", "aac", 16000),
    "webm": by_ffmpeg("webm", "libopus", 48000),
}
FORMATS = LOSSLESS | PIPED | LOSSY


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(data, name="sound"):
    Path(name).write_bytes(data)
    return name


def read(source, span=None):
    with audio.opened(source) as sound:
        return read_samples(sound, span, RATE)


def with_sizes(riff, data):
    whole = WAV(SPEECH)
    return whole[:4] + struct.pack("<I", riff) + whole[8:40] + struct.pack("<I", data) + whole[44:]


@pytest.mark.parametrize("form", LOSSLESS | PIPED)
def test_the_same_samples_have_one_digest(form):
    source = saved(FORMATS[form](SPEECH))
    np.testing.assert_array_equal(read(source), SPEECH)
    assert audio.probe(source) == audio.probe(saved(WAV(SPEECH), "plain"))
    assert audio.probe(source).digest != audio.probe(saved(WAV(SPEECH // 2), "other")).digest


@pytest.mark.parametrize("form", LOSSY)
def test_lossy_codecs_keep_the_timing(form):
    source = saved(FORMATS[form](SPEECH))
    assert np.corrcoef(read(source)[: len(SPEECH)], SPEECH)[0, 1] > 0.9
    assert audio.probe(source).seconds == pytest.approx(SECONDS, abs=0.07)
    assert not audio.probe(source).flaw


@pytest.mark.parametrize("form", FORMATS)
def test_segments_in_any_order_are_those_of_the_whole(form):
    with audio.opened(saved(FORMATS[form](np.tile(SPEECH, 4)))) as sound:
        whole = sound.read(0, 10**9)
    with audio.opened("sound") as sound:
        for start in (15.3, 16.3, 16.8, 1.0, 11.1, 21.5, 6.2):
            first = round(start * sound.rate)
            expected = whole[first : first + sound.rate]
            # AAC fills some bands with noise, which depends on where decoding began.
            tolerance = 0.01 if form in LOSSY else 0
            np.testing.assert_allclose(sound.read(first, sound.rate), expected, atol=tolerance)


@pytest.mark.parametrize(
    "sizes",
    [(36, 0), (0, 0), (2**32 - 1, 2**32 - 1), (0x7FFFF024, 0x7FFFF000), (0x80000024, 0x80000000)],
)
def test_a_wav_header_without_a_length(sizes):
    source = saved(with_sizes(*sizes))
    np.testing.assert_array_equal(read(source), SPEECH)
    assert not audio.probe(source).flaw


@pytest.mark.parametrize("loud_start", [True, False])
def test_a_vbr_mp3_without_its_xing_frame(loud_start):
    """The first frames' bit rate suggests a length that is far too short, or far too long."""
    noise = np.random.default_rng(0).integers(-9000, 9000, 400 if loud_start else 3 * RATE)
    parts = [noise, SPEECH, np.zeros(2 * RATE)]
    samples = np.concatenate(parts if loud_start else parts[::-1])
    data = by_libsndfile("MP3", rate=44100, bitrate_mode="VARIABLE", compression_level=0.4)(samples)
    with av.open(io.BytesIO(data)) as container:
        after_xing = next(container.demux()).pos
    found = audio.probe(saved(data[after_xing:]))
    assert (found.seconds, found.flaw) == (pytest.approx(len(samples) / RATE, abs=0.07), "")
    assert len(read("sound")) / RATE == pytest.approx(found.seconds, abs=0.001)


@pytest.mark.parametrize("form", ["vorbis", "opus"])
def test_a_span_in_the_second_of_two_joined_ogg_files(form):
    with audio.opened(saved(FORMATS[form](SPEECH) + FORMATS[form](SPEECH))) as sound:
        whole = sound.read(0, 10**9)
    with audio.opened("sound") as sound:
        np.testing.assert_array_equal(sound.read(len(whole) - 9000, 9000), whole[-9000:])


def test_mp3_files_joined_with_their_tags():
    data = by_ffmpeg("mp3", "libmp3lame", 44100)(SPEECH)
    assert audio.probe(saved(data * 2)).seconds == pytest.approx(2 * SECONDS, abs=0.15)


@pytest.mark.parametrize("form", LOSSLESS | LOSSY)
def test_a_file_cut_in_half_is_refused(form):
    data = FORMATS[form](SPEECH)
    with pytest.raises(WerflowError, match=r"^sound: .*(cut short|not readable).*Copy it again"):
        audio.probe(saved(data[: len(data) // 2]))


def test_a_flac_file_damaged_in_the_middle_is_refused():
    data = bytearray(LOSSLESS["flac"](SPEECH))
    data[len(data) // 2] ^= 0x10
    with pytest.raises(WerflowError, match="damaged in the middle"):
        audio.probe(saved(data))


@pytest.mark.parametrize("milliseconds", [20, 70, 128])
def test_a_wav_file_that_lacks_its_last_buffer_is_read(milliseconds):
    size = 2 * len(SPEECH) + 16 * milliseconds
    source = saved(with_sizes(size + 36, size))
    np.testing.assert_array_equal(read(source), SPEECH)
    assert audio.probe(source).flaw == "short"


def test_a_header_that_covers_part_of_the_file_is_noticed_and_tags_are_not():
    assert audio.probe(saved(with_sizes(8036, 8000))).flaw == "surplus"
    tagged = audio.probe(saved(WAV(SPEECH) + b"LIST\4\0\0\0INFO"))
    assert (tagged.seconds, tagged.flaw) == (SECONDS, "")


def test_channels():
    opposed = saved(WAV(np.stack([SPEECH, -SPEECH], axis=1)), "opposed")
    apart = saved(WAV(np.stack([SPEECH, 0 * SPEECH], axis=1)), "apart")
    assert [audio.probe(source).flaw for source in (opposed, apart)] == ["cancels", ""]
    segments = [Segment(source, source, audio=source) for source in (opposed, apart)]
    assert not list(audio.measure_recordings(segments))
    np.testing.assert_array_equal(read(segments[0].audio), SPEECH)
    np.testing.assert_array_equal(read(segments[1].audio), SPEECH / 2)
    array = ArraySound.of(np.stack([SPEECH, -SPEECH]), RATE)
    np.testing.assert_array_equal(array.samples * 32768, SPEECH)
    np.testing.assert_array_equal(read(audio.on_channel(opposed, 1)), -SPEECH)
    np.testing.assert_array_equal(read(audio.on_channel("cat opposed |", 0)), SPEECH)
    with pytest.raises(WerflowError, match="no channel 2: it has 2, counted from 0"):
        read(audio.on_channel(opposed, 2))


def test_offsets_into_an_archive_of_kaldis(kaldi):
    """An id that starts with `data` looks like more samples of the entry before it."""
    clips = {"a": SPEECH[:9000], "data_1": SPEECH[9000:12000], "data_2": SPEECH[12000:]}
    Path("in.scp").write_text("".join(f"{k} {saved(WAV(v), k)}\n" for k, v in clips.items()))
    kaldi.run(["wav-copy", "scp:in.scp", "ark,scp:wav.ark,wav.scp"])
    for key, entry in map(str.split, Path("wav.scp").read_text().splitlines()):
        np.testing.assert_array_equal(read(entry), clips[key])
        assert audio.probe(entry) == audio.probe(key)
    with pytest.raises(WerflowError, match="no WAV starts at byte 5"):
        read("wav.ark:5")
    os.truncate("wav.ark", os.path.getsize("wav.ark") - 9000)
    with pytest.raises(WerflowError, match="cut short"):
        audio.probe(entry)


def test_a_name_that_looks_like_an_offset_a_url_or_a_command():
    for name in ("take:12", "http:take", "touch made |:12"):
        np.testing.assert_array_equal(read(saved(WAV(SPEECH), name)), SPEECH)
    with pytest.raises(WerflowError, match="no such file"):
        read("touch made |:13")
    assert not Path("made").exists()


def test_a_playlist_is_not_followed():
    saved(WAV(SPEECH), "other.wav")
    with pytest.raises(WerflowError, match="not readable as audio"):
        read(saved(b"ffconcat version 1.0\nfile other.wav\n"))


COPY = "import shutil, sys; shutil.copyfileobj(open('long', 'rb'), sys.stdout.buffer)"


@pytest.mark.parametrize("writer", ["cat long", shlex.join([sys.executable, "-c", COPY])])
def test_a_pipeline_whose_last_program_stops_reading(writer):
    """`cat` dies of SIGPIPE, and Python reports a broken pipe."""
    saved(WAV(np.tile(SPEECH, 10)), "long")
    command = f"{writer} | head -c {44 + 2 * RATE} |"
    np.testing.assert_array_equal(read(command), SPEECH[:RATE])
    assert not audio.probe(command).flaw


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("(head -c 9000 sound; exit 3) | cat |", "status 3"),
        ("cat sound | (head -c 9000; exit 4) |", "status 4"),
        ("true |", "it is empty"),
    ],
)
def test_a_pipeline_that_really_fails(command, expected):
    saved(WAV(SPEECH))
    with pytest.raises(WerflowError, match=expected):
        read(command)


def test_samples_that_are_not_numbers():
    with pytest.raises(WerflowError, match="NaN"):
        audio.probe(saved(LOSSLESS["float wav"](np.r_[SPEECH, np.nan])))


@pytest.mark.parametrize("form", ["wav", "flac", "sphere", "mp3", "opus", "m4a", "webm"])
def test_what_the_probe_passes_can_be_read(form):
    sound, outcomes = FORMATS[form](SPEECH[:RATE]), set()

    @settings(derandomize=True, max_examples=40, deadline=None, database=None)
    @example(0, b"", False)
    @given(st.integers(0, 60) | st.integers(0, len(sound)), st.binary(max_size=4), st.booleans())
    def damaged(at, junk, cut):
        source = saved(sound[:at] + junk + (b"" if cut else sound[at + len(junk) :]))
        try:
            found = audio.probe(source)
        except WerflowError:
            outcomes.add("refused")
            return
        with audio.opened(source) as recording:
            assert len(recording.read(0, 10**9)) / found.rate == found.seconds
        outcomes.add("read")

    damaged()
    assert outcomes == {"refused", "read"}


def test_a_fault_has_one_kind_whatever_its_numbers():
    def kind(source, span=None):
        with pytest.raises(WerflowError) as caught:
            read(source, span)
        return caught.value.kind

    short, long = saved(WAV(SPEECH[:RATE]), "short"), saved(WAV(SPEECH), "long")
    assert kind(short, (0, 50)) == kind(long, (0, 60))
    assert len({kind(short, (0, 50)), kind("absent"), kind(saved(b"text")), kind("exit 3 |")}) == 4
