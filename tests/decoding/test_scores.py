"""Packed scores, compressed features, and feeding either to Kaldi."""

import itertools
import os

import numpy as np
import pytest

from support import SHARED, read_table
from werflow.common import screen
from werflow.common.errors import WerflowError
from werflow.config.recognition import Decode
from werflow.decoding.paths import best_paths
from werflow.decoding.scores import count_frames, read_scores, write_scores
from werflow.decoding.search import decode_scores
from werflow.kaldi.ark import read_ark, streamed, write_ark
from werflow.kaldi.vectors import read_symbols
from werflow_runtime.rounding import RoundedFeatures, RoundedScores

REFERENCE = SHARED / "kaldi-reference"


def rounded(matrices, kind=RoundedScores):
    return [(key, kind.of(matrix)) for key, matrix in matrices]


def matrices(spread):
    random = np.random.default_rng(0)
    shapes = {"one frame": (1, 7), "één": (40, 300), "one state": (5, 1)}
    return {k: random.normal(-9, spread, shape).astype(np.float32) for k, shape in shapes.items()}


@pytest.mark.parametrize("spread", [0, 0.1, 5, 1000])
def test_a_score_is_off_by_a_small_share_of_its_distance_from_the_best(tmp_path, spread):
    write_scores(tmp_path / "scores", rounded((given := matrices(spread)).items()))
    found = dict(read_scores(tmp_path / "scores"))
    assert list(found) == list(given)
    assert count_frames(tmp_path / "scores") == 46
    for key, scores in given.items():
        behind = scores.max(axis=1, keepdims=True) - scores
        assert (abs(found[key] - scores) <= 0.064 + 0.016 * behind).all()
        np.testing.assert_array_equal(found[key].max(axis=1), scores.max(axis=1))
        np.testing.assert_array_equal(found[key], RoundedScores.of(scores))


@pytest.mark.parametrize("size", [5, 30, -1])
def test_scores_that_are_cut_short_are_refused(tmp_path, size):
    write_scores(path := tmp_path / "scores", rounded(matrices(5).items()))
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(WerflowError, match="is damaged"):
        list(read_scores(path))


@pytest.mark.skipif(not REFERENCE.exists(), reason="../shared/kaldi-reference is absent")
def test_packed_scores_give_kaldis_words_in_under_a_byte_each(kaldi):
    expected, gmm = REFERENCE / "expected", REFERENCE / "exp/tri1"
    packed, lattices = kaldi.scratch / "scores", kaldi.scratch / "lattices"
    write_scores(packed, rounded(read_ark(expected / "loglikes.ark")))
    assert packed.stat().st_size < (expected / "loglikes.ark").stat().st_size / 4
    files = gmm / "final.mdl", gmm / "graph/HCLG.fst"
    decode_scores(kaldi, Decode(), *files, read_scores(packed), lattices)
    (paths,), words = (
        best_paths(kaldi, [lattices], [(10, 0)]),
        read_symbols(gmm / "graph/words.txt"),
    )
    said = {key: "".join(f"{words[n]} " for n in ids) for key, ids in paths.items()}
    assert said == read_table(expected / "best_path_words.txt")


@pytest.mark.parametrize("spread", [0, 20])
def test_kaldi_reads_compressed_features(kaldi, spread):
    given = {f"u{n}": matrix for n, matrix in enumerate(matrices(spread).values())}
    small, plain = kaldi.scratch / "small", kaldi.scratch / "plain"
    write_ark(small, rounded(given.items(), RoundedFeatures))
    kaldi.run(["copy-feats", f"ark:{small}", f"ark:{plain}"])
    assert small.stat().st_size < 0.51 * plain.stat().st_size
    for key, matrix in read_ark(plain):
        np.testing.assert_array_equal(dict(read_ark(small))[key], RoundedFeatures.of(given[key]))
        np.testing.assert_allclose(matrix, given.pop(key), atol=spread / 10_000)
    assert not given


def test_a_program_that_stops_reading_says_why(kaldi):
    endless = streamed(itertools.repeat(("u", np.zeros((99, 99), np.float32))))
    with pytest.raises(WerflowError, match=r"(?s)gmm-compute-likes ended.*absent\.mdl"):
        kaldi.run(["gmm-compute-likes", "absent.mdl", "ark:-", "ark:-"], stdin=endless)


def test_a_file_hears_of_long_work_alone_and_with_the_time_left(monkeypatch, tmp_path):
    now, fresh = [1000], screen.Screen()
    monkeypatch.setattr(screen.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(screen, "screen", fresh)
    fresh.descriptor = os.open(tmp_path / "said", os.O_CREAT | os.O_WRONLY)
    for _ in screen.with_progress("Decoding", [("u", range(100))] * 4, 1000):
        now[0] += 10
    os.close(fresh.descriptor)
    assert (tmp_path / "said").read_text() == "Decoding: 30%, 1:10 left\n"
