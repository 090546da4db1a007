"""Agreement with what Kaldi's own tools made of ../shared/kaldi-reference."""

import numpy as np
import pytest

from support import SHARED, Project, needs_shared, read_table
from werflow.common import tensors
from werflow.config.recognition import Decode
from werflow.decoding.paths import best_paths
from werflow.decoding.search import decode_scores
from werflow.kaldi.ark import read_ark
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import read_counts, read_symbols, read_vectors
from werflow.scoring.errors import Counts, count
from werflow.training.store import Index, gather

REFERENCE = SHARED / "kaldi-reference"
EXPECTED = REFERENCE / "expected"

pytestmark = [needs_shared, pytest.mark.xdist_group("reference")]


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("digits"))
    for name in ("data", "exp"):
        (project / name).symlink_to(REFERENCE / name)
    project.write_config(
        {
            "datasets": {
                "train": {"dir": "data/train", "alignments": "exp/tri1_ali_train", "chunks": 4},
                "dev": {"dir": "data/dev", "alignments": "exp/tri1_ali_dev"},
                "test": {"dir": "data/test", "chunks": 3},
            },
            "graph": "exp/tri1/graph",
            "model": "mlp",
            "seed": 1234,
            "train": {"epochs": 4, "lr": 0.08},
            "decode": {"beam": 13},
        }
    )
    assert "2 of 300 utterances" in project.run().stdout
    return project


def stored(project):
    """Every utterance's rows, as the network is given them."""
    rows = {}
    for path in (project / "results/work/default/chunks").glob("*/*.json"):
        index = Index.load(path)
        table = gather([path.with_suffix(".bin")], index.row, [(0, 0, sum(index.frames))])
        rows |= dict(zip(index.ids, np.split(table, index.starts[1:]), strict=True))
    return rows


def test_wer_is_at_most_one_percent(digits):
    test = digits.result()
    assert test["words"] == 300
    assert test["wer"] <= 1.0


def test_dev_utterances_without_an_alignment_are_decoded(digits):
    dev = digits.result("default/dev")
    assert (dev["utterances"], dev["missing"]) == (300, 0)


def test_features(digits):
    rows, expected = stored(digits), dict(read_ark(EXPECTED / "feats_cmvn_deltas.ark"))
    assert len(expected) == 20
    for key, matrix in expected.items():
        np.testing.assert_allclose(rows[key]["features"], matrix, atol=2e-5)


def test_counts(digits):
    counts = tensors.load(digits / "results/default/model.safetensors")[0]["counts.pdf"]
    np.testing.assert_array_equal(counts, read_counts(EXPECTED / "train_pdf.counts"))


@pytest.mark.parametrize(("unit", "file"), [("pdf", "ali_pdf.txt"), ("phone", "ali_phones.txt")])
def test_labels(unit, file):
    transitions = read_transitions(REFERENCE / "exp/tri1/final.mdl")
    alignments = dict(read_vectors(REFERENCE / "exp/tri1_ali_test/ali.1.gz"))
    expected = {key: labels.tolist() for key, labels in read_vectors(EXPECTED / file)}
    assert len(expected) == 20
    assert {key: transitions.labels(unit)[alignments[key]].tolist() for key in expected} == expected


def test_best_paths(kaldi):
    tri1, made = REFERENCE / "exp/tri1", kaldi.scratch / "made.lat"
    files = (tri1 / "final.mdl", tri1 / "graph/HCLG.fst", EXPECTED / "loglikes.ark", made)
    decode_scores(kaldi, Decode(), *files)
    (paths,), words = (
        best_paths(kaldi, [made], [(10, 0)]),
        read_symbols(tri1 / "graph/words.txt"),
    )
    expected = {
        key: text.split() for key, text in read_table(EXPECTED / "best_path_words.txt").items()
    }
    assert {key: [words[n] for n in ids] for key, ids in paths.items()} == expected
    kaldi.run(
        [
            "lattice-best-path",
            "--acoustic-scale=0.1",
            f"ark:{made}",
            "ark:/dev/null",
            f"ark:{made}.ali",
        ]
    )
    states = [
        {k: v.tolist() for k, v in read_vectors(p)}
        for p in (f"{made}.ali", EXPECTED / "best_path_tids.txt")
    ]
    assert states[0] == states[1]


@pytest.mark.parametrize("name", ["dev", "test"])
def test_error_counts(name):
    said, text = (
        read_table(EXPECTED / f"{name}_hyp.txt"),
        read_table(REFERENCE / f"data/{name}/text"),
    )
    total = sum((count(text[key].split(), said[key].split()) for key in text), Counts())
    assert total.kaldi_line() == (EXPECTED / f"{name}_wer.txt").read_text().splitlines()[0]
