import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import av
import numpy as np
import psutil
import pytest
import soundfile
import torch
from praatio import textgrid
from typer.testing import CliRunner

import werflow
from support import overwrite, read_table, write_table
from werflow.cli import app
from werflow.common.errors import WerflowError
from werflow.decoding import lattice_search
from werflow.scoring.errors import count


def texts(transcripts):
    return {each.id: each.text for each in transcripts}


@pytest.fixture
def speaker(trained):
    """One test speaker's files, with what the workflow heard in each."""
    heard = read_table(trained / "results/default/decode/test/hyp.txt")
    takes = read_table(trained / "data/test/utt2spk")
    return {trained / f"audio/{k}.flac": heard[k] for k in takes if takes[k] == "test-take0"}


@pytest.fixture
def joined(speaker, tmp_path):
    """Those files as one recording, with pauses as faint as their own, and where each lies."""
    parts, spans, rate = [], [], soundfile.info(next(iter(speaker))).samplerate
    for number, file in enumerate(speaker):
        parts += [np.random.default_rng(number).normal(0, 3e-5, rate // 2), soundfile.read(file)[0]]
        end = sum(map(len, parts))
        spans.append(((end - len(parts[-1])) / rate, end / rate))
    soundfile.write(tmp_path / "joined.wav", np.concatenate(parts), rate)
    return tmp_path / "joined.wav", spans


def test_the_command_reproduces_the_workflows_hypotheses(trained, export, tmp_path, scratch):
    shutil.copytree(trained / "data/test", tmp_path / "new", ignore=shutil.ignore_patterns("text"))
    command = ["transcribe", export, tmp_path / "new"]
    printed = trained.werflow(*command, env={"TMPDIR": str(scratch)}).stdout
    assert printed == (trained / "results/default/decode/test/hyp.txt").read_text()
    assert len(printed.split()) > 60
    assert not list(scratch.glob("werflow*"))


def test_a_speakers_bare_files_give_the_workflows_hypotheses(export, speaker):
    assert texts(werflow.transcribe(export, *speaker, speakers="folder")) == {
        f.stem: speaker[f] for f in speaker
    }


def test_files_folders_and_manifests_agree(model, speaker, tmp_path, monkeypatch):
    expected = texts(werflow.transcribe(model, *speaker, speakers="all"))
    (folder := tmp_path / "calls/monday").mkdir(parents=True)
    for file in speaker:
        shutil.copy(file, folder)
    (folder / "notes.txt").write_text("not audio")
    (folder / "._fork.flac").write_text("not audio")
    (tmp_path / "list.csv").write_text("path,speaker\n" + "".join(f"{f},a\n" for f in speaker))
    assert texts(werflow.transcribe(model, tmp_path / "list.csv")) == expected
    monkeypatch.setattr(lattice_search, "BATCH_FRAMES", 300)
    assert texts(werflow.transcribe(model, tmp_path / "calls")) == expected


def test_the_speaker_option_decides_whose_mean_is_subtracted(model, speaker, tmp_path):
    first, second, *_ = speaker
    elsewhere = shutil.copy(second, tmp_path)

    def heard(*files, **options):
        return werflow.transcribe(model, *files, times=True, **options)[0].words

    alone, together = heard(first), heard(first, second, speakers="folder")
    assert alone != together
    assert heard(first, second, speakers="file") == heard(first, second) == alone
    assert heard(first, elsewhere, speakers="folder") == alone
    assert heard(first, elsewhere, speakers="all") == together


def test_word_times_follow_the_speech_and_miss_the_pauses(model, joined):
    recording, spans = joined
    (transcript,) = werflow.transcribe(model, recording, times=True)
    words = transcript.words
    assert transcript.text == werflow.transcribe(model, recording)[0].text
    assert all(word.aligned and 0 < word.confidence <= 1 for word in words)
    assert all(a.start < a.end <= b.start for a, b in pairwise(words))
    samples, rate = soundfile.read(recording)
    energy = (samples[: len(samples) // (rate // 100) * (rate // 100)] ** 2).reshape(
        -1, rate // 100
    )
    energy, covered = energy.sum(axis=1), np.zeros(len(energy), bool)
    for word in words:
        covered[round(word.start * 100) : round(word.end * 100)] = True
    assert energy[covered].sum() > 0.95 * energy.sum()
    pauses = [covered[round(start * 100) - 40 : round(start * 100) - 10] for start, _ in spans]
    assert np.mean(pauses) < 0.3


def test_a_segments_ctm_counts_from_the_start_of_its_recording(model, joined, tmp_path):
    recording, spans = joined
    write_table(tmp_path / "data/wav.scp", {"call": recording})
    write_table(tmp_path / "data/segments", {"last": "call {:.2f} {:.2f}".format(*spans[-1])})
    (transcript,) = werflow.transcribe(model, tmp_path / "data", times=True)
    rows = [line.split() for line in transcript.ctm().splitlines()]
    assert [row[4] for row in rows] == transcript.text.split() != []
    for name, channel, start, length, _, _ in rows:
        assert (name, channel) == ("call", "1")
        assert spans[-1][0] - 0.01 <= float(start) < float(start) + float(length) <= spans[-1][1]


def test_a_long_recording_is_timed_as_well_after_a_long_pause(model, joined):
    recording, spans = joined
    (whole,) = werflow.transcribe(model, recording, times=True)
    samples, rate = soundfile.read(recording)
    soundfile.write(recording, np.concatenate([samples, np.zeros(60 * rate), samples]), rate)
    soundfile.write(silent := recording.with_stem("silent"), np.zeros(61 * rate), rate)
    nothing, cut = werflow.transcribe(model, silent, recording, times=True)
    assert (nothing.id, nothing.words) == ("silent", ())
    assert count(whole.text.split() * 2, cut.text.split()).rate < 35
    assert max(word.end - word.start for word in cut.words) < 1.5
    assert cut.words[-1].end == pytest.approx(spans[-1][1] + 60 + whole.words[-1].end, abs=0.1)


def test_each_recording_gets_a_file_in_each_format(model, joined, tmp_path):
    recording, spans = joined
    write_table(tmp_path / "data/wav.scp", {"call": recording})
    rows = {f"u{9 - n}": "call {:.2f} {:.2f}".format(*span) for n, span in enumerate(spans)}
    write_table(tmp_path / "data/segments", rows)
    command = ["transcribe", model, tmp_path / "data", recording, "--format=srt,vtt,json,text"]
    command += ["--format=TextGrid", "--ctm", "--out", out := tmp_path / "new folder"]
    CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert len(list(out.glob("[!.]*"))) == 12
    for name in ("call", "joined"):
        saved = json.loads((out / f"{name}.json").read_text())
        words = [(word["start"], word["end"], word["text"]) for word in saved["words"]]
        assert words == sorted(words) != []
        assert (out / f"{name}.txt").read_text().split() == [text for _, _, text in words]
        grid = textgrid.openTextgrid(str(out / f"{name}.TextGrid"), False)
        assert list(map(tuple, grid.getTier("words").entries)) == words
        assert grid.maxTimestamp == spans[-1][1]
        for ending in ("srt", "vtt"):
            with av.open(out / f"{name}.{ending}") as opened:
                cues = [(p.pts / 1000, bytes(p).decode().split()) for p in opened.demux() if p.size]
            assert cues == [(cue["start"], cue["text"].split()) for cue in saved["segments"]]


def test_a_transcript_beside_its_audio_is_not_replaced(model, joined, tmp_path):
    (tmp_path / "joined.txt").write_text("corrected")
    command = ["transcribe", model, joined[0], "--out", tmp_path]
    with pytest.raises(WerflowError, match=r"joined\.txt: werflow did not write"):
        CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert (tmp_path / "joined.txt").read_text() == "corrected"


def test_a_loaded_model_needs_its_folder_no_more(model, speaker, tmp_path, scratch):
    expected, file = werflow.transcribe(model, *speaker, times=True), next(iter(speaker))
    others = set(psutil.Process().children())
    with werflow.load(copy := shutil.copytree(model, tmp_path / "copy"), cores=2) as loaded:
        shutil.rmtree(copy)
        searches = set(psutil.Process().children()) - others
        assert loaded.transcribe(list(speaker), times=True) == expected
        with pytest.raises(WerflowError, match="no such file"):
            loaded.transcribe("absent.wav")
        assert loaded.transcribe(*speaker, times=True) == expected
        (aligned,) = loaded.align(file, speaker[file])
        assert [word.text for word in aligned.words] == speaker[file].split()
        assert set(psutil.Process().children()) - others == searches != set()
    assert set(psutil.Process().children()) == others
    assert not list(scratch.glob("werflow*"))
    with pytest.raises(WerflowError, match="closed"):
        loaded.transcribe(file)


def test_arrays_are_heard_as_their_files_are_and_a_dead_search_starts_again(model, speaker):
    file, others = next(iter(speaker)), set(psutil.Process().children())
    floats, rate = soundfile.read(file)
    arrays = [(floats, rate), soundfile.read(file, dtype="int16")[0], np.stack([floats] * 2, 1)]
    with werflow.load(model, cores=1) as loaded:
        (expected,) = loaded.transcribe(file, times=True)
        (search,) = set(psutil.Process().children()) - others
        search.kill()
        os.waitid(os.P_PID, search.pid, os.WEXITED | os.WNOWAIT)
        options = {"rate": rate, "times": True, "speakers": "file"}
        found = loaded.transcribe(*arrays, torch.from_numpy(floats)[None], **options)
        assert [(t.id, t.words) for t in found] == [(key, expected.words) for key in "0123"]
        for bad, own in ((floats, None), (floats * 32768, rate), (floats * np.nan, rate)):
            with pytest.raises(WerflowError, match="give"):
                loaded.transcribe(bad, rate=own)


def test_words_that_cannot_be_aligned_are_marked(model, speaker, tmp_path):
    file = max(speaker, key=lambda file: len(speaker[file]))
    (good,) = werflow.transcribe(model, file, times=True)
    broken = shutil.copytree(model, tmp_path / "model")
    number = read_table(broken / "words.txt")[good.words[-1].text]
    lexicon = broken / "word_bounds.int"
    lexicon.write_text(re.sub(rf"(?m)^({number} .*)$", r"\1 3 3", lexicon.read_text()))
    manifest = json.loads((broken / "settings.json").read_text())
    manifest["files"][lexicon.name] = hashlib.sha256(lexicon.read_bytes()).hexdigest()
    (broken / "settings.json").write_text(json.dumps(manifest))
    (bad,) = werflow.transcribe(broken, file, times=True)
    assert bad.text == good.text
    assert not bad.words[-1].aligned
    assert bad.ctm().splitlines()[-2].startswith(";;")


def test_every_bad_input_is_named_before_any_decoding(model, speaker, tmp_path, scratch):
    (tmp_path / "words.wav").write_text("not audio")
    soundfile.write(tmp_path / "blip.wav", np.zeros(10), 16000)
    (tmp_path / "empty").mkdir()
    (tmp_path / "touch ran |").touch()
    write_table(tmp_path / "stored/feats.scp", {"a": "feats.ark:2"})
    names = ["words.wav", "blip.wav", "empty", "absent.wav", "touch ran |", "stored"]
    with pytest.raises(WerflowError, match="6 problems") as error:
        werflow.transcribe(model, *speaker, *(tmp_path / name for name in names))
    assert all(f"{tmp_path / name}: " in str(error.value) for name in names)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("settings.json", None, "not an exported model"),
        ("settings.json", "{", "damaged"),
        ("settings.json", {"format": 3}, "later release"),
        ("settings.json", {"lm_weight": 0}, "lm_weight: Input should be greater"),
        ("settings.json", {"files": {"../a": None}}, "files.../a"),
        ("HCLG.fst", None, "HCLG.fst: no such file"),
        ("model.safetensors", "cut", "model.safetensors: damaged"),
        ("words.txt", "<eps> 0\n", "words.txt: damaged"),
    ],
)
def test_a_damaged_export_is_refused(model, speaker, tmp_path, scratch, file, content, message):
    path = shutil.copytree(model, tmp_path / "model") / file
    if isinstance(content, dict):
        content = json.dumps(json.loads(path.read_text()) | content)
    path.write_text(content) if content else path.unlink()
    with pytest.raises(WerflowError, match=re.escape(message)):
        werflow.transcribe(path.parent, next(iter(speaker)))
    assert not list(scratch.iterdir())


def test_an_export_is_its_manifest_and_the_files_that_this_names_with_none_empty(export):
    digests = json.loads((export / "settings.json").read_text())["files"]
    files = {file.name: file.read_bytes() for file in export.glob("[!.]*")}
    assert files.keys() == {"settings.json", *digests}
    assert all(files.values())
    assert digests == {name: hashlib.sha256(files[name]).hexdigest() for name in digests}


def test_a_loaded_model_is_the_same_after_its_export_is_overwritten(model, speaker, tmp_path):
    others = set(psutil.Process().children())
    with werflow.load(copy := shutil.copytree(model, tmp_path / "copy"), cores=1) as loaded:
        expected = loaded.transcribe(*speaker, times=True)
        for file in copy.glob("[!.]*"):
            overwrite(file)
        (search,) = set(psutil.Process().children()) - others
        search.kill()
        os.waitid(os.P_PID, search.pid, os.WEXITED | os.WNOWAIT)
        assert loaded.transcribe(*speaker, times=True) == expected


def test_a_call_goes_on_while_another_waits_for_its_audio(model, speaker, tmp_path):
    file = next(iter(speaker))
    os.mkfifo(fifo := tmp_path / "fifo")
    write_table(tmp_path / "slow/wav.scp", {file.stem: f"read line < {fifo}; cat {file} |"})
    with werflow.load(model, cores=2) as loaded, ThreadPoolExecutor(2) as pool:
        slow = pool.submit(loaded.transcribe, tmp_path / "slow")
        with open(fifo, "w"):  # which returns once that call is reading
            quick = pool.submit(loaded.transcribe, file).result(timeout=120)
            fifo.unlink()
        assert slow.result() == quick


def test_a_call_leaves_the_callers_arithmetic_alone(model, speaker):
    torch.set_flush_denormal(False)
    werflow.transcribe(model, min(speaker, key=speaker.get))
    assert sys.float_info.min / 2 > 0


def test_importing_the_package_loads_no_library():
    script = "import sys, werflow; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
