import pytest
import torch

from werflow.training.muon import muon


@pytest.mark.parametrize("shape", [(24, 96), (96, 24)])
def test_steps_are_those_of_torch_s_muon(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs, buffer = start.clone(), start.clone(), torch.zeros(shape)
    options = {"momentum": 0.9, "weight_decay": 0.1}
    reference = torch.optim.Muon([theirs], lr=0.1, adjust_lr_fn="match_rms_adamw", **options)
    for _ in range(3):
        theirs.grad = torch.randn(shape)
        muon([ours], [theirs.grad.clone()], [buffer], rate=0.1, **options)
        reference.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()  # both round to bf16
