"""`werflow_runtime.load` and `transcribe`, against the workflow's own results."""

import json
import shutil
import sys
import zipfile

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import werflow
import werflow_runtime
from support import read_table
from unknown_words import share_of_new_words_found, unknown_words
from werflow.cli import app
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.errors import count
from werflow_runtime.command import main
from werflow_runtime.errors import WerflowError
from werflow_runtime.search.lattice import Lattice, Link
from werflow_runtime.search.rescoring import rescore
from werflow_runtime.search.tables import SearchTables

pytestmark = pytest.mark.xdist_group("runtime")


def test_its_lines_in_wer_txt_are_what_it_gives(run, model, files):
    printed = "".join(transcript.line() for transcript in model.transcribe(files))
    assert printed == (run / "results/chain/runtime/test/hyp.txt").read_text()
    summary = (run / "results/wer.txt").read_text()
    for name in ("dev", "test"):
        ours = json.loads((run / f"results/chain/runtime/{name}/score.json").read_text())
        assert f"chain.runtime/{name}" in summary
        assert ours["errors"] <= run.result(f"chain/{name}")["errors"] < ours["words"] / 4


def test_its_times_and_confidences_are_kaldi_s(export, model, files):
    ours, kaldi = model.transcribe(files, times=True), werflow.transcribe(export, files, times=True)
    alike = [(a, b) for a, b in zip(ours, kaldi, strict=True) if a.text == b.text]
    pairs = [pair for a, b in alike for pair in zip(a.words, b.words, strict=True)]
    assert len(alike) >= 15
    assert [(a.start, a.end) for a, _ in pairs] == [(b.start, b.end) for _, b in pairs]
    assert np.mean([abs(a.confidence - b.confidence) for a, b in pairs]) < 0.03


def test_rescoring_changes_a_sentence_s_cost_as_kaldi_does(run, export, kaldi):
    lms = SearchTables.load(export / "search.npz").lms
    numbers = {word: number for number, word in read_symbols(export / "words.txt").items()}
    spoken = [text.split() for text in read_table(run / "data/test/text").values()]
    sentences = [[numbers[word] for word in words] for words in spoken]
    sentences += [words[::-1] for words in sentences]  # these have to back off
    (kaldi.scratch / "in.txt").write_text(
        "".join(
            f"{key}\n"
            + "".join(f"{n} {n + 1} {word} 0,0,1\n" for n, word in enumerate(words))
            + f"{len(words)}\n\n"
            for key, words in enumerate(sentences)
        )
    )
    shutil.copytree(export, copy := kaldi.scratch / "export")
    subtract = ["lattice-lmrescore", "--lm-scale=-1"]
    costs = kaldi.run(
        [*subtract, f"ark:{kaldi.scratch}/in.txt", copy / "G.fst", "ark:-"],
        ["lattice-lmrescore-const-arpa", "ark:-", copy / "G.carpa", "ark:-"],
        ["nbest-to-linear", "ark:-", "ark:/dev/null", "ark:/dev/null", "ark,t:-"],
    )
    expected = [float(line.split()[1]) for line in costs.splitlines()]
    changes = []
    for words in sentences:
        links = [Link(n, n + 1, 0, word, 0, n) for n, word in enumerate(words)]
        rescored = rescore(Lattice(links, {len(words): 0}), *lms, beam=4)
        changes.append(sum(link.cost for link in rescored.links) + sum(rescored.finals.values()))
    assert max(map(abs, expected)) > 2
    assert changes == pytest.approx(expected, abs=0.02)


def test_arrays_and_other_formats_give_a_file_s_words(model, files, tmp_path):
    samples, rate = soundfile.read(files[3])
    soundfile.write(tmp_path / "stereo.wav", np.c_[samples, samples], rate)
    soundfile.write(tmp_path / "opposed.wav", np.c_[samples, -samples], rate)
    given = [files[3], samples, (samples, rate), tmp_path / "stereo.wav", tmp_path / "opposed.wav"]
    (text,) = {transcript.text for transcript in model.transcribe(given, rate=rate)}
    assert "conference" in text


def test_a_long_recording_s_late_words_are_timed_as_its_early_ones(model, talk):
    talk = np.pad(talk, (0, -len(talk) % 256))  # whole steps of the VAD
    (transcript,) = model.transcribe(np.tile(talk, 6), rate=8000, times=True)
    starts = [word.start for word in transcript.words if word.text == "conference"]
    assert transcript.recording_seconds > 60
    assert np.subtract(starts[-4:], starts[:4]) == pytest.approx(5 * len(talk) / 8000, abs=0.1)


def test_speech_with_no_pause_is_cut_and_loses_few_words(model, files):
    clip = soundfile.read(files[5])[0][800:-800]
    (transcript,) = model.transcribe(np.tile(clip, 16), rate=8000)
    assert transcript.recording_seconds > 35
    assert transcript.text.split().count("conference") in (15, 16)


@pytest.mark.parametrize("seconds", [0.04, 0.5, 3])
def test_silence_has_no_words(model, seconds):
    (transcript,) = model.transcribe(np.zeros(round(8000 * seconds)), rate=8000, times=True)
    assert transcript.words == ()


def test_bad_audio_is_named(model, tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 8000)
    soundfile.write(tmp_path / "nan.wav", np.full(8000, np.nan), 8000, "FLOAT")
    faults = {"text": "not readable", "empty": "empty", "nan": "NaN", "absent": "cannot be read"}
    for name, fault in faults.items():
        with pytest.raises(WerflowError, match=f"{name}.wav: .*{fault}"):
            model.transcribe(tmp_path / f"{name}.wav")
    with pytest.raises(WerflowError, match="finite"):
        model.transcribe(np.full(8000, np.inf), rate=8000)


@pytest.mark.parametrize("name", ["model.onnx", "search.npz", "g2p.npz"])
def test_a_damaged_file_is_named(export, tmp_path, name):
    copy = shutil.copytree(export, tmp_path / "export")
    (copy / name).write_bytes((copy / name).read_bytes()[:-1])
    with pytest.raises(WerflowError, match=f"{name}: damaged"):
        werflow_runtime.load(copy)


@pytest.mark.parametrize(("number", "fault"), [(1, "earlier release"), (3, "later release")])
def test_another_format_is_refused(tmp_path, number, fault):
    (tmp_path / "settings.json").write_text(json.dumps({"format": number}))
    with pytest.raises(WerflowError, match=fault):
        werflow_runtime.load(tmp_path)


def test_a_packed_model_is_the_same_recogniser_and_nothing_else(export, model, files, tmp_path):
    main(["pack", str(export), str(packed := tmp_path / "model.zip")])
    with zipfile.ZipFile(packed) as archive:
        assert set(archive.namelist()) == {"settings.json", "model.onnx", "search.npz", "g2p.npz"}
    loaded, whole = werflow_runtime.load(packed), packed.read_bytes()
    with pytest.raises(SystemExit, match="exists already"):
        main(["pack", str(export), str(packed)])
    for damaged in (whole[:-100], whole[:5000] + bytes(50) + whole[5050:]):
        packed.write_bytes(damaged)
        with pytest.raises(WerflowError, match=r"model\.zip: not a packed model, or damaged"):
            werflow_runtime.load(packed)
    assert loaded.transcribe(files[:4], times=True) == model.transcribe(files[:4], times=True)


@pytest.mark.parametrize("with_phones", [True, False])
def test_new_words_are_recognised(export, with_phones):
    assert share_of_new_words_found(export, with_phones) >= 0.6


def test_new_words_add_no_errors_to_other_speech(run, export, model, files):
    lines = [line for _, _, line in unknown_words(export)]
    widened = werflow_runtime.load(export, [*lines, "Conference", "", "Zoë"])
    spoken = " ".join(read_table(run / "data/test/text").values()).split()
    before, after = (
        count(spoken, " ".join(clip.text for clip in loaded.transcribe(files)).split()).errors
        for loaded in (model, widened)
    )
    assert after <= before


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("New York", "'York' is not a phone"),
        ("Москва", "cannot pronounce 'м'"),
        ("one,two", "one word at a time"),
        ("!!", "give no phones"),
    ],
)
def test_a_new_word_that_cannot_be_pronounced_is_named(export, line, fault):
    with pytest.raises(WerflowError, match=fault):
        werflow_runtime.load(export, [line])


def test_both_commands_take_a_file_of_words(export, tmp_path, capsys):
    clips = list(unknown_words(export))[:6]
    listed = "\r\n".join(["", *(word.title() for _, word, _ in clips)])
    (tmp_path / "words.txt").write_text(listed, encoding="utf-8-sig")
    arguments = ["transcribe", export, *(c[0] for c in clips), "--words", tmp_path / "words.txt"]
    main(list(map(str, arguments)))
    printed = capsys.readouterr().out
    assert sum(word.title() in printed for _, word, _ in clips) >= 3
    assert CliRunner().invoke(app, list(map(str, arguments))).stdout == printed


def test_werflow_s_option_for_the_runtime_imports_no_torch(run):
    arguments = ["transcribe", "--runtime", "results/chain", "data/test"]
    printed = run.command([sys.executable, "-X", "importtime", "-m", "werflow", *arguments]).stdout
    imported = {line.split()[-1] for line in printed.splitlines()}
    assert (run / "results/chain/runtime/test/hyp.txt").read_text() in "".join(
        line for line in printed.splitlines(keepends=True) if not line.startswith("import time")
    )
    assert imported & {"onnxruntime", "torch", "snakemake"} == {"onnxruntime"}
