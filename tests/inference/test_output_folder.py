"""Which files `transcribe` and `align` may replace, and what they write for channels and tiers."""

import shutil

import pytest
from praatio import textgrid

from werflow.alignment.folder import update_folder
from werflow.alignment.results import NO_PATH, Alignment
from werflow.common.errors import WerflowError
from werflow.corpus.normalise import Token
from werflow_runtime.files import LEDGER, OutputFolder, written_by
from werflow_runtime.segments import Segment, Word
from werflow_runtime.transcript import Transcript
from werflow_runtime.writers import WRITERS, file_name, write_files


def transcript(text, name="talk"):
    return Transcript(name, name, text, (Word(text, 0.5, 1),))


def no_work():
    pytest.fail("the work began")
    yield


@pytest.mark.parametrize("form", WRITERS)
def test_only_an_unedited_file_is_replaced_without_force(form, tmp_path):
    path, recordings = tmp_path / file_name("talk", form), {"talk": None}
    for text in ("first", "second"):
        write_files([transcript(text)], [form], tmp_path, recordings)
    assert written_by(path) == "transcribe"
    path.write_text(corrected := path.read_text().replace("second", "sekond"))
    assert written_by(path) is None
    with pytest.raises(WerflowError, match=rf"(?s){path.name}: .*changed.*--force"):
        write_files(no_work(), [form], tmp_path, recordings)
    assert path.read_text() == corrected
    write_files([transcript("third")], [form], tmp_path, recordings, force=True)
    assert "third" in path.read_text()


def test_a_file_edited_during_the_work_stays_and_the_rest_are_written(tmp_path):
    def transcripts():
        (tmp_path / "talk.txt").write_text("mine")
        yield transcript("yes")

    with pytest.raises(WerflowError, match=r"talk\.txt"):
        write_files(transcripts(), ["text", "srt"], tmp_path, {"talk": None})
    assert (tmp_path / "talk.txt").read_text() == "mine"
    assert "yes" in (tmp_path / "talk.srt").read_text()


def test_a_folder_may_move_and_its_ledger_be_cut_short(tmp_path):
    write_files([transcript("yes"), transcript("no", "other")], ["text"], tmp_path / "a")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    (moved / LEDGER).write_bytes((moved / LEDGER).read_bytes()[:-9])
    assert [written_by(moved / name) for name in ("talk.txt", "other.txt")] == ["transcribe", None]
    write_files([transcript("maybe")], ["text"], moved)
    assert written_by(moved / "talk.txt") == "transcribe"


def test_another_recording_of_the_same_name_does_not_take_its_files(tmp_path):
    monday, tuesday, copy = (tmp_path / f"{name}.wav" for name in ("monday", "tuesday", "copy"))
    monday.write_text("one sound")
    tuesday.write_text("another")
    for audio in (monday, shutil.copy(monday, copy)):
        write_files([transcript("yes")], ["text"], tmp_path / "out", {"talk": str(audio)})
    with pytest.raises(WerflowError, match=r"talk\.txt: .*another recording.*copy\.wav"):
        write_files(no_work(), ["text"], tmp_path / "out", {"talk": str(tuesday)})


def alignment(segment, text, problem=""):
    words = () if problem else [Word(text, segment.start, segment.start + 0.5)]
    return Alignment(segment, [Token(text, (text,))], problem, words=words, phones=words)


def align_into(folder, texts, failing=()):
    batch = [
        alignment(Segment(name, name, recording_seconds=2), text, NO_PATH * (name in failing))
        for name, text in texts.items()
    ]
    update_folder(OutputFolder(folder, "align"), batch)
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_batches_add_up_to_what_one_call_writes(tmp_path):
    texts = {"b": "=1+1", "c": 'two,"words"', "long": "x" * 200_000}
    align_into(tmp_path / "batches", texts | {"a": "wrong"})
    batches = align_into(tmp_path / "batches", {"a": "right", "d": "new"})
    assert batches == align_into(tmp_path / "once", texts | {"a": "right", "d": "new"})


def test_a_recording_that_no_longer_aligns_leaves_no_textgrid_that_passes_for_new(tmp_path):
    first = align_into(tmp_path, {"a": "yes", "b": "no"})
    second = align_into(tmp_path, {"a": "other"}, failing=["a"])
    assert "a.TextGrid" not in second
    assert second["a.TextGrid.stale"] == first["a.TextGrid"]
    assert second["words.ctm"] == b"b 1 0.000 0.500 no\n"
    assert second["quality.csv"].count(b"\na,") == 1


@pytest.mark.parametrize("command", ["transcribe", "align"])
@pytest.mark.parametrize("named", [True, False])
def test_tiers_keep_their_order_and_ctm_lines_name_their_channel(command, named, tmp_path):
    turns = [
        Segment(
            key,
            speaker if named else key,
            audio=f"channel={tier}:call.wav",
            span=(start, 2),
            recording="call",
            recording_seconds=2,
            tier=tier if named else 0,
        )
        for key, speaker, tier, start in [("u1", "Adam", 1, 0.25), ("u2", "Zoe", 0, 0.5)]
    ]
    if command == "align":
        update_folder(OutputFolder(tmp_path, command), [alignment(t, t.id) for t in turns])
    else:
        transcripts = [Transcript.of(t, alignment(t, t.id).words, True) for t in turns]
        write_files(transcripts, ["ctm", "textgrid"], tmp_path)
    lines = (tmp_path / ("words.ctm" if command == "align" else "call.ctm")).read_text()
    rows = [(fields[1], fields[4]) for fields in map(str.split, lines.splitlines())]
    by_time = [("2", "u1"), ("1", "u2")]
    assert rows == (by_time if command == "align" else sorted(by_time))
    names = textgrid.openTextgrid(str(tmp_path / "call.TextGrid"), False).tierNames
    speakers = [name.removesuffix(" - words") for name in names if name.endswith("words")]
    assert speakers == (["Zoe", "Adam"] if named else ["channel 1", "channel 2"])
