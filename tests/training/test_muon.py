import pytest
import torch

from werflow.training.muon import muon, orthogonalised


def by_singular_values(matrix, coefficients, *_):
    """Three steps of the quintic, from singular values whose eighth powers sum to 1."""
    left, values, right = torch.linalg.svd(matrix, full_matrices=False)
    values = values / values.norm(8)
    for _ in range(3):
        values = sum(c * values**power for c, power in zip(coefficients, (1, 3, 5), strict=True))
    return left * values @ right


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_singular_values_down_to_a_thirtieth_of_the_largest_come_near_1(size):
    torch.manual_seed(0)
    rows = torch.nn.init.orthogonal_(torch.empty(24, 96))
    matrix = size * torch.logspace(0, -1.5, 24)[:, None] * rows
    done, zeros = orthogonalised(torch.stack([matrix, 0 * matrix])).float()
    assert (torch.linalg.svdvals(done) - 1).abs().max() < 0.35
    assert not zeros.any()


@pytest.mark.parametrize("shape", [(24, 96), (96, 24)])
def test_steps_are_those_of_torch_s_muon_with_our_iterations(shape, monkeypatch):
    monkeypatch.setattr("torch.optim._muon._zeropower_via_newtonschulz", by_singular_values)
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs, buffer = start.clone(), start.clone(), torch.zeros(shape)
    options = {"momentum": 0.9, "weight_decay": 0.1}
    reference = torch.optim.Muon([theirs], lr=0.1, adjust_lr_fn="match_rms_adamw", **options)
    for _ in range(3):
        theirs.grad = torch.randn(shape)
        muon([ours], [theirs.grad.clone()], [buffer], rate=0.1, **options)
        reference.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()  # ours may round to bf16
