"""`werflow init --corpus`: each kind of corpus, from where it lies to the sets of a plan."""

import csv
import io
import shutil

import openpyxl
import pytest
import soundfile
from praatio import textgrid
from typer.testing import CliRunner

from support import Project, write_table
from tunes import RATE, whistle
from werflow.cli import app
from werflow.common.errors import WerflowError
from werflow.corpus.transcripts import read_transcript
from werflow_runtime.segments import Segment

HEADER = ["File", "Speaker", "Transcript"]
ROWS = [
    [f"audio/{speaker}-{take}.wav", f"Zoë {speaker}", f'“North”, east; "{speaker + take}"!']
    for speaker in range(12)
    for take in range(2)
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def record(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, whistle(str(path)), RATE, format="WAV")


def as_text(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def make_sheet(here, rows=ROWS, header=HEADER):
    for row in rows:
        record(here / "my corpus" / row[0])
    (here / "my corpus/all.csv").write_text(as_text([header, *rows]))
    return "my corpus/all.csv"


def init(here, corpus, name="asr", *options):
    """The working folder, and what was said."""
    arguments = ["init", name, "--corpus", str(corpus), "--language", "en", *options]
    said = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    return Project(here / name), said


def sets(project):
    corpus = project.plan().corpora["default"]
    return {
        name: {u.id: (u.speaker, u.text, u.span) for u in corpus.utterances(name)}
        for name in ("train", "dev", "test")
    }


def everything(project):
    return {key: value for members in sets(project).values() for key, value in members.items()}


def test_a_sheet_gives_a_short_config_and_speakers_stay_apart(here):
    sheet = make_sheet(here)
    before = {path: path.stat().st_mtime_ns for path in (here / "my corpus").rglob("*")}
    project, said = init(here, sheet)
    found = sets(project)
    speakers = [{speaker for speaker, _, _ in members.values()} for members in found.values()]
    assert list(map(len, speakers)) == [10, 1, 1]
    assert len(set.union(*speakers)) == 12
    assert "train: 20 utterances, 10 speakers" in said
    assert everything(project)["3-1"] == ("Zoë_3", "north east four", None)
    assert project.config["model"] == "chain"
    assert len((project / "config/config.yaml").read_text().splitlines()) <= 12
    assert {path: path.stat().st_mtime_ns for path in (here / "my corpus").rglob("*")} == before


def workbook(rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the recordings"])
    sheet = book.create_sheet("Recordings")
    for row in rows:
        sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


SPACED = [["Recordings, spring"], [], HEADER, *ROWS[:5], ["", "", ""], [], *ROWS[5:], ["", "", ""]]
SAVED = {
    "semicolons.csv": as_text([HEADER, *ROWS], ";").encode(),
    "tabs.tsv": as_text([HEADER, *ROWS], "\t").encode(),
    "mark.csv": as_text([HEADER, *ROWS]).encode("utf-8-sig"),
    "unicode.txt": as_text([HEADER, *ROWS], "\t").encode("utf-16"),
    "capitals.csv": as_text([[name.upper() for name in HEADER], *ROWS]).encode(),
    "title and gaps.csv": as_text(SPACED).encode(),
    "total.csv": as_text([HEADER, *ROWS, ["Total", 12, ""]]).encode(),
    "reversed.csv": as_text([HEADER[::-1], *(row[::-1] for row in ROWS[::-1])]).encode(),
    "book.xlsx": workbook(SPACED),
}


def test_the_sheet_gives_the_same_jobs_however_it_is_saved(here):
    def keys(sheet, name):
        return {step.key for step in init(here, sheet, name)[0].steps("score")}

    clean = keys(make_sheet(here), "clean")
    for name, data in SAVED.items():
        (here / "my corpus" / name).write_bytes(data)
        assert keys(f"my corpus/{name}", f"asr-{name}") == clean, name


@pytest.mark.parametrize("speakers", [12, 2, 0])
def test_more_recordings_move_no_old_one(here, speakers):
    rows = [
        [row[0], f"s{n // 2 % speakers}" if speakers else "", row[2]] for n, row in enumerate(ROWS)
    ]
    project, said = init(here, make_sheet(here, rows))
    assert ("so the split is by recording" in said) == (speakers < 12)
    before = {name: set(members) for name, members in sets(project).items()}
    more = [[f"audio/new{n}.wav", f"s{n}" if speakers else "", "south"] for n in range(30)]
    make_sheet(here, more + rows)
    after = sets(project)
    assert all(before[name] <= set(after[name]) for name in before)
    assert sum(map(len, after.values())) == 54


def test_one_recording_is_split_by_its_rows(here):
    soundfile.write("talk.wav", whistle("talk", [0, 1, 2] * 10), RATE)
    rows = [["talk", n, n + 1, "north"] for n in range(10)]
    (here / "talk.xlsx").write_bytes(workbook([["Audio", "Start (s)", "End (s)", "Text"], *rows]))
    project, said = init(here, "talk.xlsx")
    assert "split is by utterance" in said
    assert list(map(len, sets(project).values())) == [8, 1, 1]
    assert everything(project)["talk-00003000"][2] == (3, 4)


def test_a_row_that_is_not_transcribed_yet_is_in_no_part(here):
    project, said = init(here, make_sheet(here, [*ROWS, ["audio/todo.wav", "Zoë 1", ""]]))
    assert "Left out: 1 utterance with no transcript" in said
    assert len(everything(project)) == 24


def test_a_sheet_of_bare_names_above_its_audio(here):
    make_sheet(here)
    rows = [[row[0].removeprefix("audio/"), *row[1:]] for row in ROWS]
    (here / "my corpus/all.csv").write_text(as_text([HEADER, *rows]))
    assert len(everything(init(here, "my corpus/all.csv")[0])) == 24


def test_a_kaldi_directory_whose_paths_start_at_its_recipe(here):
    make_sheet(here)
    data, keys = here / "my corpus/data/all", [f"u{n}" for n in range(24)]
    audio = [f"cat {row[0]} |" if n % 2 else row[0] for n, row in enumerate(ROWS)]
    columns = {"wav.scp": audio, "text": [r[2] for r in ROWS], "utt2spk": [r[1][4:] for r in ROWS]}
    for name, values in columns.items():
        write_table(data / name, dict(zip(keys, values, strict=True)))
    project, _ = init(here, data)
    assert project.config["datasets"]["dev"]["base"] == "../my corpus"
    assert everything(project)["u3"] == ("1", "north east two", None)


def test_a_common_voice_release(here):
    release, header = here / "cv-corpus/en", ["client_id", "path", "sentence", "up_votes"]
    rows = [[speaker, path[6:], "North.", 2] for path, speaker, _ in ROWS]
    for row in rows:
        record(release / "clips" / row[1])
    tables = {"validated": rows, "train": rows[:10], "dev": rows[10:12], "test": rows[12:16]}
    for name, own in tables.items():
        (release / f"{name}.tsv").write_text(as_text([header, *own], "\t"))
    assert list(map(len, sets(init(here, "cv-corpus")[0]).values())) == [10, 2, 4]
    (release / "dev.tsv").write_text(as_text([header], "\t"))
    assert list(map(len, sets(init(here, "cv-corpus", "small")[0]).values())) == [20, 2, 2]


def save_grid(path, tiers, form="long_textgrid"):
    grid = textgrid.Textgrid(0, 1.35)
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, 1.35))
    grid.addTier(textgrid.PointTier("tones", [(0.2, "H*")], 0, 1.35))
    grid.save(str(path), form, includeBlankSpaces=True)
    return path


def test_a_folder_of_audio_and_transcripts(here):
    for speaker in range(8):
        record(path := here / f"corpus/all/s{speaker}/day 1/a{speaker}.WAV")
        path.with_suffix(".lab" if speaker % 2 else ".txt").write_text("North,\r\neast.", "utf-16")
    record(here / "corpus/all/s0/talk.wav")
    save_grid(
        here / "corpus/all/s0/talk.TextGrid", {"s0": [(0, 0.5, "Hi")], "s1": [(0.6, 1, "Oh")]}
    )
    record(here / "corpus/all/s0/todo.wav")
    (here / "corpus/all/s0/._a0.wav").write_bytes(b"\0\5\x16\7")
    project, said = init(here, "corpus", "corpus/asr")
    found = everything(project)
    assert "Left out: 1 utterance with no transcript" in said
    assert (len(found), found["a3"]) == (10, ("s3", "north east", None))
    assert found["talk-s1-00000600"] == ("s1", "oh", (0.6, 1))


def read_turns(path, tiers=()):
    return [(turn.text, turn.span) for turn in read_transcript(Segment("a", "a"), path, tiers)]


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_textgrids_read_alike(here, form, encoding):
    label = 'Zoë said "item [1]:\nxmin = 3" ! ok'
    path = save_grid(here / "a.TextGrid", {"sentence": [(0.25, 1, label)]}, form)
    path.write_text(path.read_text("utf-8"), encoding)
    assert read_turns(path) == [(label.replace("\n", " "), (0.25, 1))]


def test_tiers_that_are_not_speakers(here):
    words = [(0, 0.2, "sil"), (0.2, 0.5, "north"), (0.5, 1, "east")]
    aligned = save_grid(here / "a.TextGrid", {"words": words, "phones": [(0.2, 0.3, "N")]})
    assert read_turns(aligned) == [("north east", None)]
    glossed = save_grid(here / "b.TextGrid", {"Welsh": [(0, 1, "da")], "English": [(0, 1, "good")]})
    with pytest.raises(WerflowError, match=r"mark the same speech.*`tiers: \['Welsh'\]`"):
        read_turns(glossed)
    assert read_turns(glossed, ["Welsh"]) == [("da", (0, 1))]
    glossed.write_text(glossed.read_text()[:-200])
    with pytest.raises(WerflowError, match="cut short"):
        read_turns(glossed)


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        (
            "0.100000\t0.500000\tnorth\n0.6\t1.0\teast\n",
            [("north", (0.1, 0.5)), ("east", (0.6, 1))],
        ),
        ("0 46797 North east.\n", [("North east.", None)]),
        ("0 2500000 north\n2500000 9000000 east\n", [("north east", None)]),
        ("10 20 and 30\n", [("10 20 and 30", None)]),
    ],
    ids=["Audacity", "TIMIT", "HTK", "spoken numbers"],
)
def test_times_in_a_text_file_never_become_words(here, text, turns):
    (here / "a.txt").write_text(text)
    assert read_turns(here / "a.txt") == turns


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda here: shutil.rmtree(here / "my corpus/audio"), "its audio is not found"),
        (lambda here: make_sheet(here, ROWS[:2]), "2 transcribed recordings are too few"),
        (lambda here: make_sheet(here, header=["File", "Who", "What"]), "no transcripts"),
        (lambda here: make_sheet(here, [*ROWS, ROWS[0]]), "all.csv:26: '0-0' is already at"),
    ],
)
def test_a_corpus_that_cannot_be_used_leaves_no_folder(here, damage, expected):
    sheet = make_sheet(here)
    damage(here)
    with pytest.raises(WerflowError, match=expected):
        init(here, sheet)
    assert not (here / "asr").exists()


def fill(folder, speakers, text="north"):
    for speaker in speakers:
        record(path := folder / str(speaker) / f"{speaker}.wav")
        path.with_suffix(".txt").write_text(text)


def ids(project):
    return {name: sorted(members) for name, members in sets(project).items()}


@pytest.mark.parametrize(
    "names",
    [
        ("Train", "Dev", "Test"),
        ("training", "validation", "testing"),
        ("TRAIN", "val", "eval"),
        ("train", "eval", "test"),
        ("data/train_clean", "data/valid_clean", "data/test_clean"),
    ],
    ids="-".join,
)
def test_a_corpus_in_folders_keeps_its_split(here, names):
    for name, speakers in zip(names, ("abc", "d", "ef"), strict=True):
        fill(here / "corpus" / name, speakers)
    fill(here / "corpus/spare", "g")
    project, said = init(here, "corpus")
    assert ids(project) == {"train": list("abc"), "dev": ["d"], "test": list("ef")}
    assert "Taken: 6 utterances, 0.1 minutes." in said
    assert "Left out: 1 recording that no set lists (0.0 minutes), such as spare/g/g.wav." in said


@pytest.mark.parametrize(("given", "drawn"), [("test", "dev"), ("dev", "test")])
def test_a_missing_part_comes_out_of_train(here, given, drawn):
    fill(here / "corpus/train", range(10))
    fill(here / "corpus" / given, "xyz")
    record(here / "corpus" / given / "x/todo.wav")
    found = ids(init(here, "corpus")[0])
    assert found[given] == list("xyz")
    assert (len(found[drawn]), sorted(found["train"] + found[drawn])) == (1, list("0123456789"))


def test_sheets_for_each_part_find_their_own_audio(here):
    for part in ("Train", "Valid", "Test"):
        record(here / "corpus" / part.lower() / "1.wav")
        (here / "corpus" / f"cy_{part}.csv").write_text("file,text\n1.wav,north\n")
    datasets = init(here, "corpus")[0].config["datasets"]
    assert {name: dataset["base"] for name, dataset in datasets.items()} == {
        "train": "../corpus/train",
        "dev": "../corpus/valid",
        "test": "../corpus/test",
    }


def test_several_folders_of_a_part_are_all_used(here):
    for name in ("train-100", "train-360", "dev", "test-clean", "test-other"):
        fill(here / "corpus" / name, [name])
    assert init(here, "corpus")[0].plan().corpora["default"].config.use.model_dump(
        include={"train", "dev", "test"}
    ) == {"train": ["train-100", "train-360"], "dev": ["dev"], "test": ["test-clean", "test-other"]}


@pytest.mark.parametrize(
    ("column", "train", "dev"), [("Split", "Train", "validation"), ("set", "", None)]
)
def test_a_split_column(here, column, train, dev):
    cells = ["TEST", "test ", "other", dev or train, *[train] * 20]
    rows = [[*row, cell] for row, cell in zip(ROWS, cells, strict=True)]
    project, said = init(here, make_sheet(here, rows, [*HEADER, column]))
    found = ids(project)
    assert found["test"] == ["0-0", "0-1"]
    assert found["dev"] == ["1-1"] or not dev
    assert len({*found["train"], *found["dev"]} - {"0-0", "0-1", "1-0"}) == 21
    assert "Left out: 1 utterance whose split, 'other', is not train, dev or test" in said


def test_one_sheet_whose_audio_lies_in_a_folder_for_each_part(here):
    rows = [[f"{'train' if n > 3 else 'test'}/{n}.wav", *row[1:]] for n, row in enumerate(ROWS)]
    (here / make_sheet(here, rows)).rename("my corpus/metadata.csv")
    assert ids(init(here, "my corpus")[0])["test"] == list("0123")


def test_translation_tiers_stop_init_until_the_speech_is_chosen(here):
    for speaker in ("Ann", "Bob", "Cy", "Di", "Ed"):
        record(here / f"corpus/{speaker}.wav")
        tiers = {f"tx@{speaker}": [(0.1, 1.2, "north")], f"ft@{speaker}": [(0.104, 1.19, "nord")]}
        save_grid(here / f"corpus/{speaker}.TextGrid", tiers)
    for options in ([], ["--tiers", "*"]):
        with pytest.raises(WerflowError, match=r"'tx@Ann' and 'ft@Ann'.*`--tiers 'tx@\*'`"):
            init(here, "corpus", "asr", *options)
    found = everything(init(here, "corpus", "asr", "--tiers", "tx@*")[0])
    assert [text for _, text, _ in found.values()] == ["north"] * 5
    assert found["Ann-tx@Ann-00000100"][0] == "tx@Ann"
