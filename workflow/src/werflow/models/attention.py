"""Which of torch's attention kernels a network may use."""

from contextlib import AbstractContextManager

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

# Not cuDNN's, which torch prefers in bfloat16 on an H100, and which plans anew for each length.
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attention_kernels(x: Tensor, training: bool) -> AbstractContextManager[object]:
    """A context that picks the attention kernels.

    On a GPU the fused ones add up gradients in no fixed order, so training would not repeat.
    """
    return sdpa_kernel(SDPBackend.MATH if x.is_cuda and training else BACKENDS)
