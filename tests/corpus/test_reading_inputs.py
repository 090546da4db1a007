"""`transcribe`, `align` and `score` read their inputs as the workflow reads a dataset."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.datasets import read_dataset
from werflow.corpus.inputs import NO_TIERS, read_inputs
from werflow_runtime.files import OutputFolder


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(*names, text=None):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.zeros(800), 8000)
        if text:
            path.with_suffix(".txt").write_text(text)


def save_grid(path, tiers):
    grid = textgrid.Textgrid(0, 9)
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, 9))
    grid.save(path, "long_textgrid", includeBlankSpaces=True)


def read(*given, **options):
    sets = read_inputs(given, problems := Problems(), **options)
    problems.raise_errors()
    return [inputs.segments for inputs in sets]


def speakers(*given, **options):
    return [{s.id: s.speaker for s in segments} for segments in read(*given, **options)]


@pytest.mark.parametrize("transcribed", [False, True])
def test_folders_are_read_as_the_workflow_reads_them(transcribed):
    record("tree/z.wav", "tree/ann/day 1/b.wav", "elsewhere/a.wav", "sheet/a.wav", text="yes")
    Path("tree/bob").symlink_to("../elsewhere")
    record("tree/talk.wav", "sheet/unlisted.wav", "books/1/2/1-2-0.flac")
    save_grid("tree/talk.TextGrid", {"Zoe": [(2, 3, "hi")], "Adam": [(0, 1, "oh")]})
    Path("sheet/metadata.csv").write_text("file_name,text,speaker\na.wav,no,eve\n")
    Path("books/1/2/1-2.trans.txt").write_text("1-2-0 YES\n")
    for folder in ("tree", "sheet", "books"):
        assert read(folder, transcribed=transcribed) == [read_dataset(folder, Problems())]
    assert [(s.id, s.speaker, s.tier) for s in read("tree")[0]] == [
        ("a", "bob", 0),
        ("b", "ann", 0),
        ("talk-Adam-00000000", "Adam", 1),
        ("talk-Zoe-00002000", "Zoe", 0),
        ("z", "z", 0),
    ]


def test_the_speakers_of_bare_files():
    record("calls/ann/1/a.wav", "calls/ann/2/b.wav", "loose/d.wav", "loose/c.wav")
    given = ("loose/d.wav", "calls", "loose/c.wav")
    assert speakers(*given) == [{"a": "ann", "b": "ann"}, {"d": "d", "c": "c"}]
    assert speakers(*given, speakers="folder") == [{"a": "1", "b": "2", "d": "loose", "c": "loose"}]
    assert speakers(*given, speakers="file") == [{key: key for key in "abcd"}]
    assert speakers(*given, speakers="all") == [dict.fromkeys("abcd", "all")]


def test_namesakes_in_two_folders_differ_and_a_file_given_twice_counts_once():
    record("x/a.wav", "x/b.wav", "y/a.wav")
    assert list(map(list, speakers("x", "y", "x/b.wav"))) == [["b", "x_a.wav"], ["y_a.wav"]]


def test_a_transcript_is_a_fault_only_where_it_is_needed():
    record("f/good.wav", "f/garbled.wav", text="yes")
    record("f/bare.wav")
    Path("f/garbled.txt").write_bytes(b"caf\xe9")
    assert [(s.id, s.text) for s in read("f")[0]] == [
        ("bare", None),
        ("garbled", None),
        ("good", "yes"),
    ]
    (inputs,) = read_inputs(["f"], problems := Problems(), transcribed=True)
    assert sorted(problems.culprits.values()) == ["bare", "garbled"]
    assert [s.text for s in inputs.segments] == [None, None, "yes"]


def test_earlier_output_does_not_decide_what_is_transcribed_until_it_is_corrected():
    record("talk.wav")
    words = [(1, 2, "red"), (2, 3, "green")]
    save_grid("talk.TextGrid", {"text": [(1, 3, "red green")], "words": words})
    OutputFolder(Path(), "transcribe", force=True).write(
        {"talk.TextGrid": Path("talk.TextGrid").read_text()}
    )
    assert [s.span for s in read("talk.wav")[0]] == [None]
    problems = Problems()
    assert [s.text for s in read_dataset(".", problems)] == [None]
    assert "not taken for a transcript" in problems.warnings[0]
    assert [s.span for s in read("talk.wav", transcribed=True)[0]] == [(1, 3)]
    save_grid("talk.TextGrid", {"text": [(1, 3, "red queen")], "words": words})
    assert [s.span for s in read("talk.wav")[0]] == [(1, 3)]
    OutputFolder(Path(), "transcribe").write({"talk.txt": "red green"})
    assert [s.text for s in read(".", transcribed=True)[0]] == ["red queen"]
    assert [s.span for s in read("talk.wav", tiers=NO_TIERS)[0]] == [None]


def test_a_draft_among_transcripts_is_never_trained_or_scored_on_even_once_it_is_aligned():
    for name in ("by_hand", "drafted"):
        record(f"{name}.wav")
    Path("by_hand.txt").write_text("red")
    OutputFolder(Path(), "transcribe").write({"drafted.txt": "green"})
    save_grid("drafted.TextGrid", {"words": [(1, 2, "green")]})
    aligned = {"drafted.TextGrid": Path("drafted.TextGrid").read_text()}
    OutputFolder(Path(), "align", force=True).write(aligned)
    problems = Problems()
    assert [s.text for s in read_dataset(".", problems)] == ["red", None]
    with pytest.raises(WerflowError, match=r"drafted\.txt is as `werflow transcribe` wrote it"):
        problems.raise_errors()
