"""`lm: {text: [...]}`, from the config to the results."""

import gzip
import math
import re

import pytest

from support import read_table, write_table
from werflow.config.load import load
from werflow.corpus.arpa import read_ngrams
from werflow.remote.localise import localise

pytestmark = pytest.mark.xdist_group("text-lm")


def said(project, name):
    return list(read_table(project / f"data/{name}/text").values())


def hints(project, name):
    """A set's n-grams. A sentence that would be left out comes as two parts that overlap."""
    sentences = map(str.split, said(project, name))
    parts = ([words] if len(words) < 5 else [words[:-1], words[1:]] for words in sentences)
    return [" ".join(words) for some in parts for words in some]


@pytest.fixture(scope="module")
def with_text(trained, tmp_path_factory):
    """The text has the answers' n-grams, in capitals, and the graph keeps none but its unigrams."""
    project = trained.copy(tmp_path_factory.mktemp("text") / "my project")
    (project / "dev.txt").write_text("\n".join([*hints(project, "dev"), "zebra xqzzy"]).upper())
    (project / "test.gz").write_bytes(gzip.compress("\n".join(hints(project, "test")).encode()))
    with open(project / "lexicon.txt", "a") as lexicon:
        lexicon.write("zebra Z IY B R AH\n")
    project.configure(lm={"text": ["dev.txt", "test.gz"], "prune": 1}, gmm={"decode": False})
    project.run(target="results/default/lm.arpa.gz")
    project.run()
    return project


@pytest.fixture
def copy(with_text, tmp_path):
    return with_text.copy(tmp_path / "my project")


def test_the_whole_model_rescores_what_the_pruned_one_found(with_text, copy):
    copy.configure(lm={"rescore": False})
    assert "decode_chunk" not in copy.stale()
    copy.run()
    assert with_text.result()["errors"] < copy.result()["errors"]


def test_the_arpa_file_and_the_perplexities(with_text):
    grams = list(read_ngrams(with_text / "results/default/lm.arpa.gz"))
    unigrams = {words[0]: score for words, score, _ in grams if len(words) == 1}
    assert len(grams[-1][0]) == 3
    assert "zebra" in unigrams
    assert "xqzzy" not in unigrams
    lines = (with_text / "results/default/perplexity.txt").read_text()
    rows = re.findall(r"%PPL (\S+) \[ (\d+) words, 0 OOV, 0.00% \] (\w+) test\n", lines)
    found = {lm: (float(perplexity), int(words)) for perplexity, words, lm in rows}
    tokens = [word for line in said(with_text, "test") for word in [*line.split(), "</s>"]]
    expected = 10 ** -(math.fsum(map(unigrams.__getitem__, tokens)) / len(tokens))
    assert found["graph"] == (pytest.approx(expected, abs=0.06), len(tokens) - 16)
    assert found["rescoring"][0] < expected / 10


def test_other_text_trains_nothing(copy):
    (copy / "dev.txt").write_text("zebra zebra\n")
    stale = copy.stale()
    assert stale["interpolate_lm"] == stale["graph"] == 1
    assert not stale.keys() & {"train_mono", "align", "train_chunk", "forward_chunk"}


def test_test_transcripts_never_reach_the_lm(copy):
    text = read_table(copy / "data/test/text")
    write_table(copy / "data/test/text", text | {min(text): "zebra"})
    assert set(copy.stale()) == {"perplexity", "score", "wer"}


@pytest.mark.parametrize(
    ("change", "rescored"),
    [({"prune": 0}, False), ({"order": 2, "weight": 0.5}, True)],
)
def test_only_a_pruned_graph_is_rescored(copy, change, rescored):
    copy.configure(lm=change)
    assert bool(copy.steps("rescore_chunk")) == rescored


def test_the_vocabulary_keeps_the_transcripts_words(copy):
    copy.configure(lm={"vocabulary": 1})
    spoken = {word for line in said(copy, "train") for word in line.split()}
    assert copy.steps("interpolate_lm")[0].words.read() == sorted(spoken)


def test_text_rescores_a_given_graph(trained, kaldi_project):
    before = kaldi_project.errors()
    lines = hints(trained, "dev") + hints(trained, "test")
    (kaldi_project / "text").write_text("\n".join(lines))
    old = str(trained / "results/work/default/graph/G.fst")
    kaldi_project.configure(rescore={"lm": {"text": "text"}, "replaces": old})
    assert "decode_chunk" not in kaldi_project.stale()
    kaldi_project.run()
    assert kaldi_project.errors() < 0.85 * before


def test_text_may_be_a_url(copy):
    copy.configure(lm={"text": [(copy / "dev.txt").as_uri()]})
    config = localise(load([copy / "config/config.yaml"]), dry_run=False)
    assert config.experiments["default"].lm.text == [str(copy / "dev.txt")]


@pytest.mark.parametrize(
    ("lm", "message"),
    [
        ({"text": ["absent.txt"]}, "absent.txt: no such file"),
        ({"text": ["other.txt"]}, "other.txt: 2 of 3 words have no pronunciation, such as 'ya,'"),
        ({"text": []}, "lm.text: "),
        ({"text": "other.txt", "ordr": 2}, "lm.ordr: unknown key. Did you mean 'order'?"),
        (["other.txt"], "lm: expected an ARPA file's path, or `{text: [FILE, ...]}`."),
    ],
)
def test_refusals(project, lm, message):
    (project / "other.txt").write_text("Ya, the xqzzy.\n")
    project.configure(lm=lm)
    assert project.problems().count(message) == 1
