"""PyTorch's own recurrent layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from werflow.config.networks import CudnnOptions, RnnCudnnOptions
from werflow.models.layers import dropout
from werflow.models.network import Deferred, Network, unshare_state
from werflow.models.packing import Packing, packing_of


class _Layer(Deferred):
    orthogonal: bool

    def initialise(self) -> None:
        super().initialise()
        for name, parameter in self.named_parameters():
            if name.startswith("weight_hh") and self.orthogonal:
                nn.init.orthogonal_(parameter)
            elif name.startswith("weight_ih") and isinstance(self, nn.GRU):
                nn.init.xavier_uniform_(parameter)
            elif name.startswith("bias") and not isinstance(self, nn.RNN):
                parameter.zero_()


class _Lstm(_Layer, nn.LSTM):
    pass


class _Gru(_Layer, nn.GRU):
    pass


class _Rnn(_Layer, nn.RNN):
    pass


_KINDS = {"lstm_cudnn": _Lstm, "gru_cudnn": _Gru, "rnn_cudnn": _Rnn}


class Cudnn(Network):
    """A module per layer and direction, on padded utterances.

    Per layer, because cuDNN's dropout draws on a generator that no seed restores. Per direction,
    so that padding always comes last: torch's `PackedSequence` would serve too, but on a CPU its
    backward pass takes time quadratic in the length.
    """

    takes_padding = True

    def __init__(self, options: CudnnOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        extra = {"nonlinearity": options.activation} if isinstance(options, RnnCudnnOptions) else {}
        self.forwards, self.backwards = nn.ModuleList(), nn.ModuleList()
        directions = [self.forwards, self.backwards] if options.bidirectional else [self.forwards]
        for size in options.each("size"):
            for layers in directions:
                layer = _KINDS[options.type](
                    in_dim, size, bias=options.bias, batch_first=True, **extra
                )
                layer.orthogonal = options.orthogonal
                layers.append(layer)
            in_dim = size * len(directions)
        self.out_dim = in_dim
        self.register_state_dict_post_hook(unshare_state)  # cuDNN keeps weights in one buffer

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        packing = packing_of(lengths, x.device)
        for index, rate in enumerate([*self.dropout[:-1], 0.0]):
            out = _run(self.forwards[index], x, packing)
            if self.backwards:
                backwards = _run(self.backwards[index], packing.reverse(x), packing)
                out = torch.cat([out, packing.reverse(backwards)], dim=1)
            x = dropout(out, rate, self.training)
        return x


def _run(layer: nn.Module, x: Tensor, packing: Packing) -> Tensor:
    # cuDNN has no backward pass in evaluation mode, which a frozen network is in.
    layer.train(torch.is_grad_enabled())
    # Autocast would run cuDNN in float16 whatever type is asked for, and gradients would underflow.
    # On a CPU without bf16, oneDNN's LSTM fails under it.
    with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
        return packing.unpad(layer(packing.pad(x.to(next(layer.parameters()).dtype)))[0])
