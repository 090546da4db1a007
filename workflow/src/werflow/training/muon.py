"""Muon (Jordan et al., 2024): a matrix steps along its momentum with all singular values near 1.

Like the natural gradient of Kaldi's training, this keeps a few strong directions from taking all
of the step. The step is scaled to the size of AdamW's (Liu et al., 2025), so one rate suits both.
"""

import math
from collections import defaultdict

import torch
from torch import Tensor

from werflow.models.precision import has_fast_bf16
from werflow.training.graphs import replay

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # the paper's quintic, which is steep at zero
ITERATIONS = 3  # after a start that is scaled by the Gram matrix; the paper's takes five
ADAM_RMS = 0.2


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices, no taller than wide, with their singular values brought near 1."""
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20)
    x = x.to(torch.bfloat16 if has_fast_bf16(x.device) else x.dtype)
    linear, cubic, quintic = NEWTON_SCHULZ
    for iteration in range(ITERATIONS):
        gram = x @ x.mT
        square = gram @ gram
        if not iteration:  # a much closer bound on the largest singular value than the norm of `x`
            bound = square.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20) ** 0.25
            x, gram, square = x / bound, gram / bound**2, square / bound**4
        x = torch.baddbmm(x, cubic * gram + quintic * square, x, beta=linear)
    return x


def muon(
    weights: list[Tensor],
    gradients: list[Tensor],
    buffers: list[Tensor],
    *,
    rate: float,
    momentum: float,
    weight_decay: float,
    replayed: bool = False,
) -> None:
    """One step, with Nesterov momentum. Matrices of one shape are orthogonalised together.

    `replayed` does that as a CUDA graph, since launching its products takes longer than they do.
    """
    torch._foreach_lerp_(buffers, gradients, 1 - momentum)
    steps = torch._foreach_lerp(gradients, buffers, momentum)
    torch._foreach_mul_(weights, 1 - rate * weight_decay)
    by_shape = defaultdict[torch.Size, list[tuple[Tensor, Tensor]]](list)
    for weight, step in zip(weights, steps, strict=True):
        wide = (weight, step) if len(weight) <= weight.shape[1] else (weight.T, step.T)
        by_shape[wide[0].shape].append(wide)
    for (_, width), pairs in by_shape.items():
        stack = torch.stack([step for _, step in pairs])
        stack = replay(orthogonalised, stack) if replayed else orthogonalised(stack)
        for (weight, _), step in zip(pairs, stack, strict=True):
            weight.add_(step, alpha=-rate * ADAM_RMS * math.sqrt(width))
