"""A causal LM's costs, the n-best lists that it rescores, and its share."""

import pytest
import torch

from tiny_models import save_lm
from werflow.config.recognition import ScoreSettings
from werflow.decoding import nbest
from werflow.decoding.nbest import Hypothesis
from werflow.decoding.paths import best_paths
from werflow.models.pretrained.lm import CausalLm
from werflow.scoring.decoded import tokenizer
from werflow.scoring.share import ListedUtterance, choose_share

LATTICES = """one-1\x20
0 1 5 1,10,7_7
0 1 6 2,15,8_8
0 1 7 30,10,9_9
1 2 9 1,0,3
1 3,5,4
2 0,0,

silent\x20
0 1 0 1,1,2
1 0,0,

"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    model, tokenizer = save_lm(folder := tmp_path_factory.mktemp("lm"))
    return CausalLm(folder, torch.device("cpu")), model, tokenizer


def test_a_cost_is_the_models_own_loss_with_the_first_word(made):
    lm, model, tokenizer = made
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode("So long.")]])
    expected = model(ids, labels=ids).loss.item() * (ids.numel() - 1)
    assert lm.costs(["SO LONG", "so long"]) == pytest.approx([expected] * 2, rel=1e-5)
    assert len(set(lm.costs(["a", "b"]))) == 2


def test_a_cost_does_not_depend_on_the_batch(made):
    lm, texts = made[0], ["yes", "", "more words than its context holds " * 9, "no more", "yes"]
    alone = [lm.costs([text])[0] for text in texts]
    assert lm.costs(texts * 3) == pytest.approx(alone * 3, rel=1e-5)
    assert alone[2] > 8 * lm.costs([texts[2][:33]])[0]


@pytest.fixture
def lattices(kaldi):
    (path := kaldi.scratch / "given.txt").write_text(LATTICES)
    kaldi.run(["lattice-copy", f"ark:{path}", f"ark:{path.with_suffix('.lat')}"])
    return path.with_suffix(".lat")


def test_lists_have_the_best_paths_within_the_beam_and_their_plain_costs(kaldi, lattices):
    lists = nbest.nbest_lists(kaldi, lattices, (10, 3), 9)
    assert [each.words for each in lists["one-1"]] == [[5], [5, 9], [6], [6, 9]]
    assert lists["one-1"][1] == ([5, 9], pytest.approx(10), pytest.approx(2), 0)
    assert [each.words for each in lists["silent"]] == [[]]
    assert len(nbest.nbest_lists(kaldi, lattices, (10, 3), 2)["one-1"]) == 2


@pytest.mark.parametrize(("share", "chosen"), [(0, [5, 9]), (0.5, [6])])
def test_the_neural_lm_has_its_share(kaldi, lattices, share, chosen):
    lists = nbest.nbest_lists(kaldi, lattices, (10, 0), 9)
    lists = nbest.with_neural_costs(
        lists, lambda ids: list(map(str, ids)), lambda texts: [20.0 * (t != "6") for t in texts]
    )
    nbest.interpolate(kaldi, lattices, lists, share, out := kaldi.scratch / "out.lat")
    assert best_paths(kaldi, [out], [(10, 0)]) == [{"one-1": chosen, "silent": []}]
    (best, *_) = nbest.nbest_lists(kaldi, out, (10, 0), 1)["one-1"]
    assert (best.acoustic, best.graph) == pytest.approx((20, 2.5) if share else (10, 2))


def test_the_share_is_the_least_that_does_best_over_an_utterances_segments():
    rivals = [(Hypothesis([1], 0, 0, 3), ["ngram"]), (Hypothesis([2], 0, 1, 0), ["neural"])]
    helped, harmed = (ListedUtterance([word], [rivals]) for word in ("neural", "ngram"))
    segmented = ListedUtterance(["neural"] * 3, [rivals] * 3)

    def share(*utterances):
        return choose_share(utterances, ScoreSettings(), tokenizer(ScoreSettings(), None))[0]

    assert (share(helped), share(helped, harmed, harmed)) == (0.3, 0)
    assert share(segmented, harmed, harmed) == 0.3
