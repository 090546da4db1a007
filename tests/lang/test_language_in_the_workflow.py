"""`language:` and `subwords:`, from the config to the results."""

import contextlib
import csv
import itertools
import re

import pytest

import werflow
from support import SNAKEMAKE, read_table, write_table

pytestmark = pytest.mark.xdist_group("language")
TRAINING = {"train_mono", "align", "train_chunk"}


def dressed(text):
    return "“" + re.sub(r"\bone\b", "1", text).title().replace("'", "’").replace(" ", ", ") + "!”"


@pytest.fixture(scope="module")
def written(trained, tmp_path_factory):
    """The text as a person would write it, and an LM with a word that the lexicon lacks."""
    project = trained.copy(tmp_path_factory.mktemp("language") / "my project")
    for name in ("train", "dev", "test"):
        text = read_table(project / f"data/{name}/text")
        write_table(project / f"data/{name}/text", {k: dressed(text[k]) for k in text})
    (project / "text.txt").write_text("Conferences, 1 & 1. Conferenced!\nConferenced: Жук.\n" * 3)
    project.configure(language="en", gmm={"decode": False})
    assert not project.stale().keys() & {*TRAINING, "graph"}
    project.configure(lm={"text": "text.txt", "weight": 0.99, "prune": 0})
    made = [f"results/default/{name}" for name in ("lang", "alignments/dev", "export")]
    project.command([*SNAKEMAKE, "results/wer.txt", *made, "--cores=1"])
    return project


@pytest.fixture
def copy(written, tmp_path):
    return written.copy(tmp_path / "my project")


def test_written_text_scores_as_the_plain_text_does(written, trained):
    assert written.result()["words"] == trained.result()["words"]
    assert abs(written.result()["errors"] - trained.result()["errors"]) <= 3


def test_the_changes_are_listed(written, trained):
    with open(written / "results/default/normalised.csv", newline="") as stream:
        rows = list(csv.reader(stream))
    ones = " ".join(read_table(trained / "data/train/text").values()).split().count("one")
    assert ["train", "1", "one", str(ones)] in rows
    assert ["(LM text)", "&", "and", "3"] in rows
    assert not any(row[1] == "Conferenced" for row in rows)


def test_a_new_word_is_pronounced_listed_and_put_in_the_graph(written):
    listed = (written / "results/default/pronunciations.txt").read_text()
    assert re.match(r"conferenced K AA1? N F .*  # confidence .*, 0 spoken, 6 written", listed)
    assert "жук" not in listed
    assert listed.partition("  #")[0] in (written / "results/default/lang/lexicon.txt").read_text()


def test_alignments_keep_the_written_form_and_guess_new_words(written):
    key, text = next(iter(read_table(written / "data/dev/text").items()))
    rows = map(
        str.split, (written / "results/default/alignments/dev/words.ctm").read_text().splitlines()
    )
    assert [row[4] for row in rows if row[0] == key] == text.split()
    with werflow.load(written / "results/default/export", cores=1) as model:
        (found,) = model.align(written / "audio/allison-conf-full.flac", "That “Konference” is 4.")
    assert [word.text for word in found.words] == ["That", "“Konference”", "is", "4."]
    assert found.oov == ("konference",)
    assert re.search("AA N F .* F AO R", " ".join(phone.text for phone in found.phones))


def test_the_list_can_be_added_to_the_lexicon(copy):
    with open(copy / "lexicon.txt", "a") as lexicon:
        lexicon.write((copy / "results/default/pronunciations.txt").read_text())
    assert not copy.stale().keys() & {*TRAINING, "train_g2p", "pronounce"}


def test_without_g2p_the_word_is_left_out(copy):
    copy.configure(g2p=False)
    (copy / "text.txt").write_text("One, 1, conferenced.")
    assert "conferenced" not in copy.steps("interpolate_lm")[0].words.read()


def test_with_no_language_only_a_large_lexicon_gets_g2p_and_only_for_plain_words(project):
    def lm_words():
        return set(project.steps("interpolate_lm")[0].words.read())

    lacking = {"conferenced", "conference's", "conference.", "confer-", "[noise]"}
    (project / "text.txt").write_text("one conference " * 30 + " ".join(sorted(lacking)))
    project.configure(lm={"text": "text.txt"})
    assert not lm_words() & lacking
    assert not project.steps("train_g2p")
    with open(project / "lexicon.txt", "a") as lexicon:
        made_up = itertools.product("bdfklmnprv", repeat=4)
        lexicon.writelines(f"{''.join(word)} {' '.join(word).upper()}\n" for word in made_up)
    assert lm_words() & lacking == {"conferenced", "conference's"}
    project.run(target="results/default/pronunciations.txt")
    listed = read_table(project / "results/default/pronunciations.txt")
    assert listed.keys() == {"conferenced", "conference's"}
    project.configure(g2p=False)
    assert not lm_words() & lacking


def test_a_rule_changes_only_what_it_touches(copy):
    copy.configure(normalise={"replace": {"conferenced": "conference"}})
    stale = copy.stale()
    assert stale["graph"] == 1
    assert not stale.keys() & TRAINING


@pytest.mark.slow
def test_a_training_word_that_the_lexicon_lacks_is_aligned_by_its_guess(copy):
    lines = (copy / "lexicon.txt").read_text().splitlines(keepends=True)
    (copy / "lexicon.txt").write_text("".join(x for x in lines if x.split()[0] != "unlocked"))
    copy.run(target="results/default/alignments/train")
    assert " Unlocked" in (copy / "results/default/alignments/train/words.ctm").read_text()
    assert "SPN" not in (copy / "results/default/alignments/train/phones.ctm").read_text()


def test_digits_that_cannot_be_spelled_out_are_named(copy):
    copy.configure(language="haw")
    assert "no rules for numbers in 'haw'" in "".join(copy.plan().warnings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normalise": {"case": "upper"}}, "normalise: it needs `language`."),
        ({"subwords": True}, "Remove `subwords`, or `lexicon`"),
        ({"subwords": "many"}, "subwords: expected true, false, auto or a number of units"),
    ],
)
def test_refusals(project, change, message):
    project.configure(**change)
    assert project.problems().count(message) == 1


def test_auto_takes_subwords_for_letters_when_dev_has_many_new_words(project):
    project.configure(subwords="auto", lexicon=None)
    assert not project.steps("learn_subwords")
    text = read_table(project / "data/dev/text")
    write_table(project / "data/dev/text", {key: f"{text[key]} unheard" for key in text})
    assert project.steps("learn_subwords")
    project.configure(lexicon="lexicon.txt")
    assert not project.steps("learn_subwords")


@pytest.mark.slow
def test_subwords_come_out_as_words_with_times(project):
    (project / "text.txt").write_text("The zebra's well-known.")
    project.configure(lexicon=None, subwords=60, lm={"text": "text.txt"}, gmm={"decode": False})
    project.command([*SNAKEMAKE, "results/wer.txt", "exports", "--cores=1"])
    export = project / "results/default/export"
    units, scored = (
        read_table(export / "words.txt"),
        project / "results/default/decode/test/hyp.txt",
    )
    assert "conference" not in units
    assert "⁀z" in units
    assert scored.read_text().split().count("conference") >= 4
    with contextlib.chdir(project.folder):
        plain, timed = (werflow.transcribe(export, "data/test", times=t) for t in (False, True))
    assert {t.id: t.text for t in plain} == {t.id: t.text for t in timed} == read_table(scored)
    words = [word for each in timed for word in each.words if word.text not in units]
    assert len(words) > 10
    assert all(word.end - word.start >= 0.03 * len(word.text) - 0.04 for word in words)


def test_the_check_names_dropped_marks_and_words_told_apart_by_case(project):
    text = read_table(project / "data/dev/text")
    write_table(project / "data/dev/text", {key: f"{text[key]} goin'" for key in text})
    with open(project / "lexicon.txt", "a") as lexicon:
        lexicon.write("ONE OW1 EH1 N IY1\n")
    project.configure(language="en")
    warnings = "".join(project.plan().warnings)
    assert f"' from {len(text)} (such as goin')" in warnings
    assert "ONE and one. They become one word" in warnings
