"""What is kept of results that move aside, from one run to the next and through `clean`."""

import shutil
from pathlib import Path

import pytest

from werflow.engine import clean
from werflow.engine.layout import RECORDS, SUPERSEDED
from werflow.engine.plan import Plan
from werflow.engine.records import Output, Record, digest_output
from werflow.engine.superseded import move_aside

MODEL, EXPORT, TABLE = "results/a/model.safetensors", "results/a/export", "results/wer.txt"
GRIDS = "results/a/alignments/dev"
FILES = {MODEL: MODEL, TABLE: TABLE, EXPORT: f"{EXPORT}/graph", GRIDS: f"{GRIDS}/u.TextGrid"}


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(result, text):
    """As a job does."""
    Path(FILES[result]).parent.mkdir(parents=True, exist_ok=True)
    Path(FILES[result]).write_text(text)
    rule, outputs = Path(result).name, {"out": Output(path=result, digest=digest_output(result))}
    record = Record(
        rule=rule,
        key=text,
        wildcards={},
        made_from={},
        torch=False,
        programs=False,
        outputs=outputs,
    )
    record.write(f"{RECORDS}/{rule}/result.json")


def left_by_clean():
    clean.remove(clean.unneeded(Plan(results=[], experiments={})))
    return sorted(f.read_text() for f in Path(SUPERSEDED).rglob("[!.]*") if f.is_file())


def test_the_last_model_and_export_outlast_failed_runs_until_each_has_a_successor():
    for result, text in {MODEL: "model", EXPORT: "export", TABLE: "wer", GRIDS: "grid"}.items():
        make(result, text)
    for _ in range(2):
        move_aside(FILES)
        Path(EXPORT).mkdir(parents=True, exist_ok=True)  # as a failed job leaves it
        assert left_by_clean() == ["export", "model"]
    make(MODEL, "newer model")
    assert left_by_clean() == ["export"]
    make(EXPORT, "newer export")
    assert left_by_clean() == []


def test_a_damaged_model_is_no_successor_and_replaces_no_good_one():
    make(MODEL, "good")
    move_aside([MODEL])
    make(MODEL, "newer")
    Path(MODEL).write_text("damaged")
    assert left_by_clean() == ["good"]
    move_aside([MODEL])
    assert left_by_clean() == ["damaged", "good"]


@pytest.mark.parametrize("result", FILES)
def test_every_version_that_was_edited_by_hand_stays(result):
    for edit in ("first edit", "second edit", None, "third edit", None):
        make(result, "as made")
        if edit:
            Path(FILES[result]).write_text(edit)
        move_aside([result])
        moved = Path(SUPERSEDED, FILES[result].removeprefix("results/"))
        assert moved.read_text() == (edit or "as made")
    make(result, "as made")
    for _ in range(2):
        assert left_by_clean() == ["first edit", "second edit", "third edit"]


def test_a_file_added_to_a_result_is_an_edit_and_deleting_it_ends_that():
    make(GRIDS, "as made")
    Path(GRIDS, "notes.txt").write_text("notes")
    move_aside([GRIDS])
    assert left_by_clean() == ["as made", "notes"]
    shutil.rmtree(f"{SUPERSEDED}/a/alignments/dev")
    make(GRIDS, "as made")
    move_aside([GRIDS])
    assert left_by_clean() == []
