"""`werflow score`, against Kaldi's compute-wer and jiwer."""

import json
import random

import jiwer
import pytest
from typer.testing import CliRunner

from support import write_table
from werflow.cli import app
from werflow.common.errors import WerflowError


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score(*arguments):
    return CliRunner().invoke(app, ["score", *arguments], catch_exceptions=False)


def sentences(seed, noise):
    """Those of one seed differ only in the words that `noise` drops, adds or changes."""
    words, edit, made = ["a", "an", "Ann", "né", "to,"], random.Random(noise), {}
    base = random.Random(seed)
    for n in range(60):
        said = base.choices(words, k=base.randint(1, 12))
        heard = (
            edit.choices(words, k=edit.randint(0, 2)) if edit.random() < noise else [w]
            for w in said
        )
        made[f"u{n:02}"] = " ".join(word for some in heard for word in some)
    return made


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_compute_wer_and_jiwer(kaldi, seed):
    said, heard = sentences(seed, 0), sentences(seed, 0.4)
    del heard["u07"]
    write_table("ref", said)
    write_table("hyp", dict(reversed(heard.items())) | {"stray": "a"})
    done = score("ref", "hyp")
    theirs = kaldi.run(["compute-wer", "--text", "--mode=all", "ark:ref", "ark:hyp"])
    assert done.stdout.startswith(theirs.splitlines()[0].removesuffix(" [PARTIAL]") + " hyp\n")
    assert "1 of 60 utterances are missing, and count as deleted: u07." in done.stderr
    assert "not scored: stray." in done.stderr
    pair = list(said.values()), [heard.get(key, "") for key in said]
    assert done.stdout.startswith(f"%WER {100 * jiwer.wer(*pair):.2f} ")
    joined = ([text.replace(" ", "") for text in side] for side in pair)
    assert score("ref", "hyp", "--cer").stdout.startswith(f"%CER {100 * jiwer.cer(*joined):.2f} ")


def test_each_system_is_tested_against_the_first():
    for name, noise in {"ref": 0, "fair": 0.3, "same": 0.3, "good": 0.05, "bad": 0.9}.items():
        write_table(name, sentences(0, noise))
    lines = score("ref", "fair", "same", "good", "bad").stdout.splitlines()
    assert [line.split()[-1] for line in lines if "%WER" in line] == ["fair", "same", "good", "bad"]
    low, high = json.loads(lines[1].removeprefix("  95% interval"))
    assert low < float(lines[0].split()[1]) < high
    verdicts = [line.split(": ")[1] for line in lines if "points" in line]
    assert verdicts == ["no clear difference", "good is better", "fair is better"]


@pytest.mark.parametrize(
    "files",
    [
        {"h.trn": "one (two) (a)\n\nthree (b -123)\n"},
        {"h.ctm": ";; note\na 1 10.5 0.2 (two) 0.9\nb 1 0 1 three\na 1 9 0.2 one\n"},
        {"h.csv": "My system\nID;Text\na;one (two)\n;\nb;three\n"},
        {"h.tsv": "path\tsentence\nclips/a.wav\tone (two)\nclips/b.wav\tthree\n"},
        {"h.jsonl": '{"id": "a", "text": "one (two)"}\n{"id": "b", "text": "three"}\n'},
        {"h/a.txt": "one\n(two)\n", "h/more/b.lab": "three"},
        {"h/text": "a one (two)\nb three\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_every_form_of_file_gives_the_same_line(files, tmp_path):
    write_table("ref", {"a": "one (two)", "b": "three four"})
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    printed = score("ref", name.partition("/")[0]).stdout
    assert printed.startswith("%WER 25.00 [ 1 / 4, 0 ins, 1 del, 0 sub ]")


def test_tags_and_case_count_as_in_the_workflow_unless_told():
    write_table("ref", {"a": "<noise> One two"})
    write_table("hyp", {"a": "one two"})
    options = [], ["--fold-case"], ["--ignore="]
    assert [score("ref", "hyp", *o).stdout.split()[1] for o in options] == [
        "50.00",
        "0.00",
        "66.67",
    ]


def test_a_language_normalises_both_sides_with_the_configs_rules(tmp_path):
    write_table("ref", {"a": "Dr. O’Neil [cough] has 21."})
    write_table("hyp", {"a": "DOCTOR O'NEIL HAS twenty-one"})
    (tmp_path / "config").write_text(
        "language: en\nnormalise: {replace: {Dr.: doctor}}\nmodel: ctc"
    )
    assert score("ref", "hyp", "--language=en").stdout.startswith("%WER 20.00 [ 1 / 5, ")
    assert score("ref", "hyp", "--rules=config").stdout.startswith("%WER 0.00 [ 0 / 5, ")
    with pytest.raises(WerflowError, match="--language: "):
        score("ref", "hyp", "--language=Englisch!")


def test_text_is_spelled_as_the_configs_lexicon_spells_it(tmp_path):
    write_table("ref", {"a": "今日は天気です。"})
    write_table("hyp", {"a": "今日は 電気 です"})
    (tmp_path / "lexicon").write_text("今日は a\n天気 b\n電気 c\nです d\n", encoding="utf-8")
    (tmp_path / "config").write_text("language: ja\nlexicon: lexicon")
    assert score("ref", "hyp", "--rules=config").stdout.startswith("%WER 33.33 [ 1 / 3, ")


@pytest.mark.parametrize(
    ("ref", "hyp", "message"),
    [
        ("a one\n", "one\n", "hyp: none of its ids, such as 'one'"),
        ("a one\n", "a one\na two\n", "hyp:2: 'a' is already at hyp:1"),
        ("a\n", "a one\n", "ref: no words"),
    ],
)
def test_files_that_cannot_be_scored_are_refused(tmp_path, ref, hyp, message):
    (tmp_path / "ref").write_text(ref)
    (tmp_path / "hyp").write_text(hyp)
    with pytest.raises(WerflowError, match=message):
        score("ref", "hyp")
