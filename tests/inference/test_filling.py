"""Filling ELAN files and TextGrids, and what the next round takes from them."""

import csv
import shutil
import signal
import tempfile
from contextlib import chdir
from pathlib import Path
from xml.etree.ElementTree import canonicalize, parse, tostring

import numpy as np
import pytest
import soundfile
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid
from typer.testing import CliRunner

from elan_files import fill, link, retype, save_eaf, silence, tier, values
from support import DEMO
from werflow.cli import app
from werflow.common.errors import Problems, WerflowError
from werflow.config.data import Dataset, Split
from werflow.corpus.datasets import read_dataset
from werflow.corpus.eaf_tiers import read_eaf
from werflow.corpus.selection import Selection, select
from werflow.filling.elan import ElanEditor
from werflow_runtime.files import LEDGER
from werflow_runtime.segments import Word

ROWS = [(0, 900, "mine"), (1000, 1900, ""), (2000, 2900, ""), (3000, 3900, ""), (4000, 4900, "***")]
CLIP = DEMO / "audio/allison-call-fwd-on-busy.flac"


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    silence("corpus/a.wav")
    return save_eaf("corpus/a.eaf", tier("Ann", ROWS), tier("ft", ["le mien"], "same", "Ann"))


def speech(path, times):
    """A recording that says the same in each of its first `times` spans of 4 s, from second 1."""
    samples, rate = soundfile.read(CLIP)
    period = np.pad(samples, (rate, 3 * rate - len(samples)))
    soundfile.write(path, np.tile(period, times), rate)
    return [(4 * n + 1, round(4 * n + 1 + len(samples) / rate, 1)) for n in range(times)]


def references(location):
    return [turn.text for turn in read_dataset(str(location), Problems())]


def werflow(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


TEXTS = st.sampled_from(["", " ", "one", "a <b> & 'c'", " two\n lines ", "ñu", "***"])


@st.composite
def documents(draw):
    """The tiers and media of a file, in any of the usual layouts. Its speech is on tx@*."""
    tiers, names = [], st.sampled_from(["Ann", "Bob O'Neil", "Jose\u0301"])
    for number, who in enumerate(draw(st.lists(names, min_size=1, max_size=2, unique=True))):
        seconds = sorted(draw(st.sets(st.integers(5 * number, 5 * number + 4), min_size=1)))
        rows = [(1000 * second, 1000 * second + 800, draw(TEXTS)) for second in seconds]
        texts, parent = draw(st.lists(TEXTS | st.none(), min_size=5)), f"ref@{who}"
        layout = draw(st.sampled_from(["timed", "within", "same", "parts", "nested"]))
        if layout != "timed":
            tiers.append(tier(parent, rows, who=who))
        if layout == "nested":
            tiers.append(tier(f"id@{who}", ["1", None, "3", "4"], "same", parent))
            parent, layout = f"id@{who}", "same"
        content = rows if layout in ("timed", "within") else texts
        tiers.append(tier(f"tx@{who}", content, layout, None if layout == "timed" else parent, who))
        tiers.append(tier(f"ft@{who}", draw(st.lists(TEXTS | st.none())), "same", f"tx@{who}"))
    wav = link("./a.wav", TIME_ORIGIN=str(draw(st.integers(0, 1500))))
    return tiers, draw(st.permutations([wav, link("../film/a.mp4")]))


def without_additions(path, original):
    """A file as canonical XML, less all that filling `original` may change."""
    root, old = parse(path).getroot(), parse(original).getroot()
    known = {value for element in old.iter() for value in element.attrib.values()}
    old_values = {a.get("ANNOTATION_ID"): a[0].text or "" for a in old.iterfind("TIER/*/*")}
    for parent in root.iter():
        parent.attrib.pop("RELATIVE_MEDIA_URL", None)
        for child in list(parent):
            name = child.get("TIER_ID") or child.get("LINGUISTIC_TYPE_ID") or ""
            added = child.get("TIME_SLOT_ID") or child.get("STEREOTYPE")
            is_count = child.get("NAME") == "lastUsedAnnotationId"
            if name.startswith("werflow-") or is_count or (added and added not in known):
                parent.remove(child)
    for spoken in (t for t in root.iter("TIER") if t.get("TIER_ID").startswith("tx@")):
        for outer in list(spoken):
            if (before := old_values.get(outer[0].get("ANNOTATION_ID"))) is None:
                spoken.remove(outer)
            elif not before.strip():
                outer[0][0].text = ""
    for element in root.iter():
        element.tail, element.text = None, element.text if element.tag.endswith("VALUE") else None
    return canonicalize(tostring(root, encoding="unicode"))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(documents())
def test_filling_changes_only_the_empty_turns(document):
    tiers, media = document
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        silence("corpus/a.wav")
        source = save_eaf("corpus/a.eaf", *tiers, media=media)
        before = source.read_bytes()
        fill(source, tiers=["tx@*"])
        assert source.read_bytes() == before
        assert without_additions("out/a.eaf", source) == without_additions(source, source)
        old, new = ({t.name: t.intervals for t in read_eaf(Path(p))} for p in (source, "out/a.eaf"))
        for name in (name for name in old if name.startswith("tx@")):
            assert [(turn.span, turn.text or turn.written) for turn in new[name]] == [
                (turn.span, turn.text or turn.written or f"at{int(turn.start)}")
                for turn in old[name]
            ]
        links = {m.get("RELATIVE_MEDIA_URL") for m in parse("out/a.eaf").iter("MEDIA_DESCRIPTOR")}
        assert links == {"../corpus/a.wav", "../film/a.mp4"}


def test_only_what_a_person_changed_or_approved_is_a_reference(corpus):
    assert fill("corpus").startswith("Filled 3 turns")
    assert values("out/a.eaf")["Ann"] == ["mine", "at1", "at2", "at3", "***"]
    assert references("out") == ["mine"]
    retype("out/a.eaf", "at1", "changed")
    retype("out/a.eaf", "unchecked: at2", "ok")
    retype("out/a.eaf", "at3", " at3 ")
    Path("out", LEDGER).unlink()
    Path("out/a.eaf").write_text(Path("out/a.eaf").read_text().replace('"Ann"', '"renamed"'))
    assert references("out") == ["mine", "changed", "at2"]
    assert "[ 0 / 3," in werflow("score", "out/a.eaf", "out/a.eaf")
    assert "[ 0 / 3," in werflow("score", "out", "out")

    fill("out", out="again", recognise=lambda segment: [Word("better", 0, 0)])
    again = values("again/a.eaf")
    assert again["renamed"] == ["mine", "changed", "at2", "better", "***"]
    assert again["werflow-draft: Ann"] == ["unchecked: at1", "ok", "unchecked: better"]
    assert references("again") == ["mine", "changed", "at2"]


def test_a_draft_of_no_words_is_drafted_again(corpus):
    fill("corpus", recognise=lambda segment: [Word("<unk>", 0, 0)])
    fill("out", out="again")
    assert values("again/a.eaf")["Ann"] == ["mine", "at1", "at2", "at3", "***"]


def test_merged_drafts_are_still_a_draft(corpus):
    mark = tier("werflow-draft: Ann", [None, "unchecked: a unchecked: b"], "same", "Ann")
    save_eaf(corpus, tier("Ann", [(0, 900, "mine"), (1000, 3000, "a b")]), mark)
    assert references("corpus") == ["mine"]


@pytest.mark.parametrize("recordings", [1, 12], ids=["by utterance", "by recording"])
def test_dev_and_test_stay_the_same_from_round_to_round(recordings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(200 * n, 200 * n + 150, "word" * (n % 3 == 0)) for n in range(50 // recordings)]
    for number in range(recordings):
        silence(f"corpus/r{number}.wav")
        save_eaf(f"corpus/r{number}.eaf", tier("speech", rows))

    def sets(folder, corpus):
        config = yaml.safe_load(Path(folder, "config/config.yaml").read_text())
        for name, keys in config["datasets"].items():
            selection = Selection.of(
                Dataset(**keys | {"dir": corpus}), Split(**config["split"]), True
            )
            yield (
                name,
                {u.id for u in select(read_dataset(corpus, Problems()), selection, Problems())},
            )

    werflow("init", "first", "--corpus", "corpus")
    before = dict(sets("first", "corpus"))
    fill("corpus")
    assert dict(sets("first", "out")) == before
    for file in Path("out").glob("*.eaf"):
        file.write_text(file.read_text().replace(">at", ">corrected"))
    werflow("init", "second", "--corpus", "out")
    for after in (dict(sets(folder, "out")) for folder in ("first", "second")):
        assert after == before | {"train": after["train"]}
        assert after["train"] > before["train"]
    for file in Path("out").glob("*.eaf"):  # with the marks gone, the listed ids still hold
        file.write_text(file.read_text().replace("unchecked:", "").replace("draft: ", "note "))
    after = dict(sets("first", "out"))
    assert after == before | {"train": after["train"]}


def test_the_sheet_ranks_turns_and_a_tier_shows_doubtful_words(corpus):
    def recognise(segment):
        confidence = {1: 0.9, 2: 0.2, 3: 0.6}.get(segment.start, 1)
        return [Word("=sure", 0, 0), Word("maybe", 0, 0, confidence)]

    fill(corpus, recognise=recognise)
    fill(shutil.copy(corpus, "corpus/b.eaf"))
    with open("out/to-correct.csv") as sheet:
        _, first, *rest = csv.reader(sheet)
    assert first == ["a.eaf", "Ann", "2.0", "2.9", "0.4", "maybe?", "'=sure maybe"]
    assert [(row[0], row[2]) for row in rest[:3]] == [
        ("a.eaf", "3.0"),
        ("a.eaf", "1.0"),
        ("b.eaf", "1.0"),
    ]
    assert values("out/a.eaf")["werflow-doubt: Ann"] == ["maybe?", "maybe?"]


def test_nobodys_work_is_replaced(corpus):
    with pytest.raises(WerflowError, match="did not write it"):
        fill("corpus", out="corpus")
    fill("corpus")
    fill("corpus")
    kept = corpus.rename("kept.eaf")
    with pytest.raises(WerflowError, match=r"holds the tiers of .*a\.eaf"):
        fill("corpus")
    kept.rename(corpus)
    retype("out/a.eaf", "at1", "changed")
    with pytest.raises(WerflowError, match="changed since"):
        fill("corpus")
    fill("out", out="out", force=True)
    assert values("out/a.eaf")["Ann"][:2] == ["mine", "changed"]


def test_subfolders_are_kept_and_namesakes_are_refused(corpus):
    silence("corpus/bob/a.wav")
    save_eaf("corpus/bob/a.eaf", tier("Bob", ROWS))
    fill("corpus")
    before, after = (read_dataset(folder, Problems()) for folder in ("corpus", "out"))
    assert [(u.id, u.speaker) for u in after] == [(u.id, u.speaker) for u in before]
    with pytest.raises(WerflowError, match="would be written there"):
        fill(corpus, "corpus/bob/a.eaf", out="flat")


def test_speech_outside_the_turns_gets_a_tier_and_times_on_elans_clock(corpus):
    (a, b), (start, end) = speech("corpus/a.wav", 2)
    segments = tier("ref", [(round(1000 * a) - 500, round(1000 * b) - 500, "")])
    media = [link("./a.wav", TIME_ORIGIN="500")]
    save_eaf(corpus, segments, tier("tx", ["mine"], "same", "ref"), media=media)
    fill(corpus)
    tiers = {tier.name: tier for tier in read_eaf(Path("out/a.eaf"))}
    assert [turn.span for turn in tiers["werflow-speech"].intervals] == [
        pytest.approx((start, end), abs=0.45)
    ]
    declared = parse("out/a.eaf").find("LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='werflow-turn']")
    assert declared.get("TIME_ALIGNABLE") == "true"
    assert references("out") == ["mine"]
    fill("out", out="again")
    assert values("again/a.eaf") == values("out/a.eaf")
    retype("out/a.eaf", "at4", "changed")
    assert references("out") == ["mine", "changed"]


def test_bare_audio_gets_a_new_file(corpus):
    corpus.unlink()
    fill("corpus", recognise=lambda _: [Word("a", 1, 2), Word("b", 2, 3), Word("c", 6, 7)])
    turns = read_dataset("out", Problems())
    assert [(turn.span, turn.text, turn.written) for turn in turns] == [
        ((1, 3), None, "a b"),
        ((6, 7), None, "c"),
    ]
    assert Path(turns[0].audio).samefile("corpus/a.wav")
    Path("corpus/a.txt").write_text("mine")
    fill("corpus", out="corpus")
    assert references("corpus") == ["mine"]


def test_words_go_beneath_the_tier_that_times_their_turn(corpus):
    tiers = tier("ref", [(1000, 2000, "")]), tier("tx", ["a b"], "same", "ref")
    editor = ElanEditor.open(save_eaf(corpus, *tiers, media=[link("./a.wav", TIME_ORIGIN="1000")]))
    editor.add_parts("words", "tx", [((2, 3), [Word("a", 1.99, 2.5), Word("b", 2.5, 3.01)])])
    corpus.write_text(editor.text(corpus))
    *_, words = read_eaf(corpus)
    assert (words.name, words.parent, words.subdivides) == ("werflow-words: tx", "ref", True)
    assert [word.span for word in words.intervals] == [(2, 2.5), (2.5, 3)]
    assert references("corpus") == ["a b"]


def test_a_textgrids_blank_turns_are_filled_and_its_pauses_are_not(corpus):
    corpus.unlink()
    first, second, third, _ = speech("corpus/a.wav", 4)
    grid = textgrid.Textgrid(0, 16)
    grid.addTier(textgrid.IntervalTier("Ann", [(*first, 'my "own"'), (*third, "?")], 0, 16))
    grid.addTier(textgrid.IntervalTier("Bob", [(*second, "?")], 0, 16))
    grid.addTier(textgrid.PointTier("tones", [(1.5, "H*")], 0, 16))
    grid.save("corpus/a.TextGrid", "short_textgrid", includeBlankSpaces=True)
    source = Path("corpus/a.TextGrid")
    source.write_text(source.read_text().replace('"?"', '""'))
    before = read_dataset("corpus", Problems())

    fill(source, form="textgrid")
    old, new = (textgrid.openTextgrid(str(p), True) for p in (source, "out/a.TextGrid"))
    for name in old.tierNames:
        assert [e[:-1] for e in new.getTier(name).entries] == [
            e[:-1] for e in old.getTier(name).entries
        ]
    labels = {tier.name: [e.label for e in tier.entries if e.label] for tier in new.tiers}
    assert {name: labels[name] for name in (*old.tierNames, "werflow-speech")} == {
        "Ann": ['my "own"', "at9"],
        "Bob": ["at5"],
        "tones": ["H*"],
        "werflow-speech": ["at12"],
    }
    shutil.copy("out/a.TextGrid", source)
    assert [(u.id, u.text) for u in read_dataset("corpus", Problems())] == [
        (before[0].id, 'my "own"')
    ]
    retype(source, "at5", "changed")
    assert sorted(references("corpus")) == ["changed", 'my "own"']


def test_a_model_fills_and_aligns_an_elan_file(model, corpus, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # the commands would take over SIGTERM
    spans = [(round(1000 * a), round(1000 * b)) for a, b in speech("corpus/a.wav", 3)]
    save_eaf(corpus, tier("tx", [(*spans[0], "call forward on busy"), (*spans[1], "")], who="Ann"))
    formats = "--format", "eaf", "--format", "srt"
    said = werflow("transcribe", model, corpus, *formats, "--out", "out")
    assert "Filled 2 turns" in said
    assert "--tiers none" not in said
    assert "--tiers none" in werflow("transcribe", model, corpus)
    filled = values("out/a.eaf")
    assert filled["werflow-draft: tx"] == [f"unchecked: {filled['tx'][1]}"]
    assert all(text in Path("out/a.srt").read_text() for text in filled["werflow-speech"])

    assert "Aligned 1 of 1" in werflow("align", model, "out/a.eaf", "--out", "aligned")
    aligned = values("aligned/a.eaf")
    assert aligned.pop("werflow-words: tx") == ["call", "forward", "on", "busy"]
    assert len(aligned.pop("werflow-phones: tx")) > 10
    assert aligned == filled
