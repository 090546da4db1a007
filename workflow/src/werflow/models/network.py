"""What the model graph asks of a network."""

from collections.abc import Sequence

from torch import Tensor, nn

from werflow.common.errors import WerflowError
from werflow.models.packing import Padded


class Network(nn.Module):
    """Maps packed frames (N, in_dim) to (N, out_dim). Built from `(options, in_dim)`.

    The frames of a batch's utterances follow one another with no padding, and `lengths` says
    where each ends. A constructor raises `WerflowError` for an input that it cannot take.
    """

    out_dim: int
    subsampling = 1
    """Input frames for each output frame, as its options' `subsampling_factor` says."""
    takes_padding = False
    """Whether `lengths` may be a `packing.Padded`, which CUDA graphs of sequences need."""

    def __init__(self, dropout: Sequence[float] = ()) -> None:
        super().__init__()
        self.dropout = list(dropout)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        raise NotImplementedError

    def output_lengths(self, lengths: Sequence[int]) -> Sequence[int]:
        """Each utterance's frames in the output: one for every `subsampling`, rounded up."""
        if self.subsampling == 1:
            return lengths
        if isinstance(lengths, Padded):
            step = self.subsampling
            true, frames = (lengths.true + step - 1) // step, -(-lengths.frames // step)
            return Padded(true, frames, lengths.full)
        return [-(-length // self.subsampling) for length in lengths]

    def set_dropout(self, rates: Sequence[float]) -> None:
        layers = len(self.dropout)
        if not layers:
            raise WerflowError("it has no dropout.")
        if len(rates) not in (1, layers):
            raise WerflowError(f"{len(rates)} dropout rates for {layers} layers.")
        self.dropout = list(rates) * (layers // len(rates))


class Deferred(nn.Module):
    """A module whose weights stay empty until `initialise`, so a checkpoint's model builds fast.

    Listed before one of torch's layers as a base class, it defers that layer's own start.
    """

    def reset_parameters(self) -> None:
        """Torch's constructors call this."""

    def initialise(self) -> None:
        super().reset_parameters()  # type: ignore[misc]


def unshare_state(module: nn.Module, state: dict[str, Tensor], prefix: str, _: object) -> None:
    """A `state_dict` hook for modules whose tensors may be views, which safetensors refuses."""
    for key in state:
        if key.startswith(prefix):
            state[key] = state[key].contiguous().clone()
