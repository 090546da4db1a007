"""`werflow align`, with the export of a small run."""

import csv
import json
import shutil
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from typer.testing import CliRunner

from support import read_table, write_table
from werflow.alignment import aligner, results
from werflow.cli import app
from werflow.common.errors import WerflowError
from werflow.kaldi.ark import read_ark, write_ark
from werflow.kaldi.gaussians import read_gaussians
from werflow_runtime.settings import Segmentation


def align(model, given, out):
    command = ["align", str(model), str(given), "--out", str(out), "--cores=1"]
    return CliRunner().invoke(app, command, catch_exceptions=False)


def tier(path, name="words"):
    return list(map(tuple, textgrid.openTextgrid(str(path), False).getTier(name).entries))


def quality(folder):
    return list(csv.DictReader((folder / "quality.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def said(trained):
    return {
        trained / f"audio/{k}.flac": t for k, t in read_table(trained / "data/dev/text").items()
    }


@pytest.fixture
def folder(said, tmp_path):
    (folder := tmp_path / "my corpus").mkdir()
    for file, text in said.items():
        shutil.copy(file, folder)
        (folder / f"{file.stem}.txt").write_text(text)
    return folder


def test_words_keep_their_spelling_and_times_and_failures_are_named(export, said, folder, tmp_path):
    align(export, folder, plain := tmp_path / "plain")
    spelt, unknown, endless, lonely, broken, *_ = sorted(said, key=lambda file: -len(said[file]))
    first, second, third, *rest = said[spelt].lower().split()
    tokens = [f"“{first.title()},", f"{second}-{third}", "—", *rest[:-1], f"{rest[-1]}!”"]
    (folder / f"{spelt.stem}.txt").write_text("\n".join(tokens), "utf-16")
    (folder / f"{unknown.stem}.txt").write_text("=Zoë " + said[unknown].partition(" ")[2])
    (folder / f"{endless.stem}.txt").write_text(f"{said[endless]} " * 30)
    (folder / f"{lonely.stem}.txt").unlink()
    (folder / broken.name).write_text("not audio")
    done = align(export, folder, out := tmp_path / "out")
    assert f"Aligned {len(said) - 3} of {len(said)}" in done.stdout
    problems = {row["utterance"]: row["problem"] for row in quality(out)[:3]}
    for file, cause in ((endless, "no path"), (lonely, "no .txt"), (broken, "not readable")):
        assert cause in problems[file.stem]
        assert f"not aligned: {file.stem}: " in done.stderr
        assert not (out / f"{file.stem}.TextGrid").exists()
    before, after = (tier(each / f"{spelt.stem}.TextGrid") for each in (plain, out))
    assert [label for _, _, label in after] == [token for token in tokens if token != "—"]
    assert after[1][:2] == pytest.approx((before[1][0], before[2][1]), abs=0.03)
    assert tier(out / f"{unknown.stem}.TextGrid")[0][2] == "=Zoë"
    assert tier(out / f"{unknown.stem}.TextGrid", "phones")[0][2] == "SPN"
    assert [row["oov"] for row in quality(out) if row["oov"]] == ["'=Zoë"]


def test_one_long_transcript_is_timed_as_its_pieces_are(
    export, said, folder, tmp_path, monkeypatch
):
    align(export, folder, tmp_path / "pieces")
    parts, expected, text, rate = [], [], [], soundfile.info(next(iter(said))).samplerate
    for number, file in enumerate([*said, *said]):
        parts.append(
            np.random.default_rng(number).normal(0, 3e-4, rate * (20 if number == 9 else 1))
        )
        offset = sum(map(len, parts)) / rate
        parts.append(soundfile.read(file)[0])
        words = tier(tmp_path / f"pieces/{file.stem}.TextGrid")
        expected += [(start + offset, end + offset, word) for start, end, word in words]
        text += [said[file], *(["xylophones yodel " * 9] if number == 20 else [])]
    soundfile.write(tmp_path / "talk.wav", np.concatenate(parts), rate)
    (tmp_path / "talk.lab").write_text("\n".join(text))
    assert Segmentation().cuts(sum(map(len, parts)) / rate)
    monkeypatch.setattr(aligner, "BATCH", 50)
    done = align(export, tmp_path / "talk.wav", out := tmp_path / "out")
    found = tier(out / "talk.TextGrid")
    assert [word for _, _, word in found] == [word for _, _, word in expected]
    errors = abs(np.array([w[:2] for w in found]) - [w[:2] for w in expected])
    assert errors.mean() < 0.03
    assert errors.max() < 0.5
    (lost,) = (row for row in quality(out) if row["problem"])
    assert lost["text"] == " ".join(["xylophones yodel"] * 9)
    assert results.UNSPOKEN in done.stderr


@pytest.fixture(scope="module")
def talk(trained, tmp_path_factory):
    """Two minutes of prompts, with the text and the span of each."""
    texts = read_table(trained / "data/train/text")
    return joined(trained, dict(list(texts.items())[:45]), tmp_path_factory.mktemp("talk"))


def joined(trained, texts, folder):
    sounds = [soundfile.read(trained / f"audio/{key}.flac") for key in texts]
    soundfile.write(folder / "talk.wav", np.concatenate([s for s, _ in sounds]), sounds[0][1])
    ends = np.cumsum([len(samples) / rate for samples, rate in sounds])
    return folder / "talk.wav", list(zip(texts.values(), [0, *ends], ends, strict=False))


def aligned_with(export, audio, text, out):
    """The rows in order of time, and each timed word's text and middle."""
    audio.with_suffix(".txt").write_text(text)
    with suppress(WerflowError):
        align(export, audio, out)
    rows = sorted(quality(out), key=lambda row: row["utterance"])
    assert " ".join(row["text"] for row in rows).split() == text.split()
    lines = map(str.split, (out / "words.ctm").read_text().splitlines())
    return rows, [(word, float(start) + float(length) / 2) for _, _, start, length, word in lines]


def is_said(word, time, prompts):
    return any(word in text.split() and start <= time <= end for text, start, end in prompts)


@pytest.mark.parametrize("text", ["five words", "another text", "unknown words"])
def test_a_long_recording_with_the_wrong_transcript_gets_no_invented_times(
    export, trained, talk, text, tmp_path
):
    audio, prompts = talk
    assert prompts[-1][2] > 100
    others = list(read_table(trained / "data/train/text").values())[-45:]
    texts = {
        "five words": " ".join(" ".join(text for text, _, _ in prompts).split()[:5]),
        "another text": " ".join(others),
        "unknown words": "xylophones yodel beside quokkas " * 40,
    }
    rows, words = aligned_with(export, audio, texts[text], tmp_path)
    assert any(row["problem"] for row in rows)
    assert [(word, time) for word, time in words if not is_said(word, time, prompts)] == []


@pytest.mark.parametrize("lacking", [0, 1, 2, None], ids=["start", "middle", "end", "nothing"])
def test_speech_that_a_short_clips_transcript_lacks_is_a_row_of_its_own(
    export, trained, said, lacking, tmp_path
):
    texts = {f.stem: text for f, text in said.items() if len(text.split()) >= 4}
    audio, prompts = joined(trained, dict(list(texts.items())[:3]), tmp_path)
    written = [prompt for number, prompt in enumerate(prompts) if number != lacking]
    text = " ".join(text for text, _, _ in written)
    rows, words = aligned_with(export, audio, text, tmp_path / "out")
    assert [word for word, time in words if is_said(word, time, written)] == text.split()
    problems = [(r["problem"], float(r["start"]), float(r["end"])) for r in rows if r["problem"]]
    assert problems == [
        (results.UNWRITTEN, pytest.approx(start, abs=0.6), pytest.approx(end, abs=0.6))
        for number, (_, start, end) in enumerate(prompts)
        if number == lacking
    ]


def test_a_short_clip_keeps_the_times_of_its_words_but_not_of_text_that_nobody_says(
    export, trained, said, tmp_path
):
    texts = {f.stem: text for f, text in said.items() if len(text.split()) >= 4}
    audio, prompts = joined(trained, dict(list(texts.items())[:3]), tmp_path)
    text, unsaid = " ".join(text for text, _, _ in prompts), list(texts.values())[-1]
    rows, words = aligned_with(export, audio, f"{text} {unsaid}", tmp_path / "out")
    assert [word for word, time in words if is_said(word, time, prompts)] == text.split()
    assert [(r["problem"], r["text"]) for r in rows if r["problem"]] == [(results.UNSPOKEN, unsaid)]


def test_right_transcripts_have_no_problem(export, said, folder, tmp_path):
    done = align(export, folder, tmp_path / "out")
    assert f"Aligned {len(said)} of {len(said)} utterances." in done.stdout


def test_an_interval_that_is_too_short_is_reported_where_it_is(export, said, tmp_path):
    file, text = next(iter(said.items()))
    write_table(tmp_path / "data/wav.scp", {"talk": file})
    write_table(tmp_path / "data/segments", {"a": "talk 0 -1", "b": "talk 0.7 0.709"})
    write_table(tmp_path / "data/text", {"a": text, "b": text})
    done = align(export, tmp_path / "data", tmp_path / "out")
    assert "b (0.7 to 0.7 s)" in done.stderr
    row = quality(tmp_path / "out")[0]
    assert (row["start"], row["end"]) == ("0.7", "0.709")


def test_a_dataset_goes_on_without_an_utterance_that_has_no_text(export, said, tmp_path):
    first, second, *_ = said
    write_table(tmp_path / "data/wav.scp", {"a": first, "b": second})
    write_table(tmp_path / "data/text", {"a": said[first]})
    done = align(export, tmp_path / "data", tmp_path / "out")
    assert "no line for utterance 'b'" in done.stderr
    assert [word for _, _, word in tier(tmp_path / "out/a.TextGrid")] == said[first].split()


def test_if_nothing_aligns_it_fails_with_the_causes(export, said, tmp_path):
    with pytest.raises(WerflowError, match=r"no utterance could be aligned:\n.*no \.txt"):
        align(export, next(iter(said)), tmp_path)


def test_the_users_textgrids_are_not_replaced(export, said, folder):
    (folder / f"{next(iter(said)).stem}.TextGrid").write_text("days of work")
    with pytest.raises(WerflowError, match="not replaced"):
        align(export, folder, folder)
    assert not (folder / "quality.csv").exists()


def test_an_older_export_says_what_it_lacks(export, folder, tmp_path):
    old = shutil.copytree(export, tmp_path / "old", ignore=shutil.ignore_patterns("gmm.*", "lex*"))
    settings = json.loads((old / "settings.json").read_text())
    del settings["aligning"]
    settings["files"] = {name: None for name in settings["files"] if (old / name).exists()}
    (old / "settings.json").write_text(json.dumps(settings))
    with pytest.raises(WerflowError, match=r"lacks .* GMM .* lexicon\. .* export again"):
        align(old, folder, tmp_path / "out")


def test_the_gaussians_score_frames_as_kaldi_does(export, kaldi):
    frames = np.random.default_rng(0).normal(0, 3, (5, 39)).astype(np.float32)
    write_ark(ark := kaldi.scratch / "in", [("u", frames)])
    kaldi.run(["gmm-compute-likes", export / "gmm.mdl", f"ark:{ark}", f"ark:{ark}.out"])
    gaussians = read_gaussians(export / "gmm.mdl")
    ours = np.logaddexp.reduceat(gaussians.log_likelihoods(frames), gaussians.firsts[:-1], axis=1)
    assert ours == pytest.approx(dict(read_ark(f"{ark}.out"))["u"], rel=1e-4)
