"""Streams, and the command and the examples that are built on them."""

import gc
import io
import json
import runpy
import subprocess
import sys
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr
from websockets.exceptions import ConnectionClosedError, ConnectionClosedOK
from websockets.sync.client import connect

from support import ROOT
from werflow_runtime.command import main
from werflow_runtime.errors import WerflowError

pytestmark = pytest.mark.xdist_group("runtime")

EXAMPLES = ROOT / "runtime/examples"


def pieces(samples, size):
    return [samples[first : first + size] for first in range(0, len(samples), size)]


def streamed(model, parts, rate=8000, **options):
    stream = model.stream(rate, **options)
    texts = [stream.accept(part) for part in parts]
    return texts, stream.finish()


@pytest.fixture(scope="module")
def whole(model, talk):
    (transcript,) = model.transcribe(talk, rate=8000, times=True)
    assert transcript.text.count("conference") == 4
    return transcript


@pytest.mark.parametrize("rate", [8000, 44100])
def test_the_final_words_do_not_depend_on_the_pieces(model, talk, rate):
    samples = soxr.resample(talk[:-10_000], 8000, rate)
    (expected,) = model.transcribe(samples, rate=rate, times=True)
    cuts = np.sort([0, 0, 1, 2, *np.random.default_rng(0).integers(len(samples), size=200)])
    assert expected.text.count("conference") == 4
    for parts in (
        [samples],
        np.split(samples, cuts),
        pieces(samples.tobytes(), 1001),
        pieces(np.c_[samples, samples] / 32768, 700),
    ):
        assert streamed(model, parts, rate)[1].words == expected.words


def test_words_appear_soon_and_are_final_after_a_pause(model, talk, whole):
    texts, _ = streamed(model, pieces(talk, 800))
    assert texts[-1] == whole.text
    delays = []
    for position, word in enumerate(whole.words):
        shown = [text.split()[position : position + 1] == [word.text] for text in texts]
        delays.append((len(shown) - shown[::-1].index(False) + 1) / 10 - word.end)
    assert np.median(delays) < 0.6


def test_eight_streams_at_once_give_what_each_gives_alone(model, talk):
    inputs = [pieces(talk[9000 * n :][:32_000], 1000 + n) for n in range(8)]
    alone = [streamed(model, parts) for parts in inputs]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda parts: streamed(model, parts), inputs)) == alone
    assert len({transcript.text for _, transcript in alone}) > 4


def test_a_stream_keeps_only_its_words(model, talk):
    stream, held = model.stream(8000), []
    tracemalloc.start()
    try:
        for samples in (talk, np.r_[talk, np.zeros(20 * 8000, np.int16)]):
            for piece in pieces(samples, 8000):
                stream.accept(piece)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0] - (samples is not talk) * samples.nbytes)
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 50_000  # a second of samples is 32,000


def test_misuse_is_named_and_bad_samples_lose_nothing(model, talk, whole):
    stream = model.stream(8000, partials=False)
    stream.accept(talk[:9000])
    for piece, fault in [([0.1, np.nan], "finite"), (np.zeros((2, 900)), "rows of channels")]:
        with pytest.raises(WerflowError, match=fault):
            stream.accept(piece)
    stream.accept(talk[9000:])
    assert stream.finish().words == whole.words
    for call in (stream.finish, lambda: stream.accept(talk)):
        with pytest.raises(WerflowError, match="stream is finished"):
            call()
    with pytest.raises(WerflowError, match="sample rate"):
        model.stream(16)
    assert model.stream(8000).finish().text == ""


def test_the_command_reads_standard_input(export, talk, whole, monkeypatch, capsys, tmp_path):
    arguments = ["transcribe", str(export), "-", "--rate", "8000"]
    for more in ([], ["--format", "SRT", "--out", str(tmp_path)]):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(talk.tobytes())))
        main(arguments + more)
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines), " ".join(lines)) == (4, whole.text)
    assert (tmp_path / "stream.srt").read_text().count("conference") == 4
    with pytest.raises(SystemExit, match="--rate 16000"):
        main(arguments[:3])


class FileMicrophone(io.BytesIO):
    """Stands for sounddevice's InputStream. At the end of its samples, the user presses Ctrl-C."""

    samplerate = 8000.0

    def read(self, frames):
        if not (data := super().read(2 * frames)):
            raise KeyboardInterrupt
        return (np.frombuffer(data, np.int16)[:, None] / 32768).astype(np.float32), False


def test_the_microphone_example(export, talk, whole, monkeypatch, capsys):
    device = types.SimpleNamespace(InputStream=lambda **_: FileMicrophone(talk.tobytes()))
    monkeypatch.setitem(sys.modules, "sounddevice", device)
    monkeypatch.setattr(sys, "argv", ["microphone.py", str(export)])
    runpy.run_path(str(EXAMPLES / "microphone.py"))
    assert capsys.readouterr().out == f"{whole.text}\n"


@pytest.fixture(scope="module")
def server(export):
    command = [sys.executable, EXAMPLES / "vosk_server.py", export, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.terminate()


def test_a_vosk_client_gets_its_results(server, talk, whole):
    audio = pieces(talk.tobytes(), 3200)
    with connect(server, proxy=None) as client:
        client.send('{ "config" : { "sample_rate" : 8000 } }')
        replies = []
        for message in [*audio, '{"reset" : 1}', *audio[:8], '{"eof":1}']:
            client.send(message)
            replies.append(json.loads(client.recv(60)))
        with pytest.raises(ConnectionClosedOK):
            client.recv(60)
    words = [tuple(word.values()) for reply in replies[:-1] for word in reply.get("result", [])]
    assert words == [(w.text, w.start, w.end, w.confidence) for w in whole.words]
    assert any("conference" in reply.get("partial", "") for reply in replies)
    assert replies[len(audio)] == {"text": ""}
    assert replies[-1]["result"][0]["start"] >= len(talk) / 8000


@pytest.mark.parametrize(
    "message", ['{"config": {"model": "other"}}', '{"config": {"sample_rate": 1}}', "eof", "7"]
)
def test_the_server_refuses_a_bad_request(server, message):
    with connect(server, proxy=None) as client, pytest.raises(ConnectionClosedError, match="1008"):  # noqa: PT012
        client.send(message)
        client.send(bytes(100))
        client.recv(60)
