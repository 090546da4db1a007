"""PyTorch's own recurrent layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from werflow.config.networks import CudnnOptions, RnnCudnnOptions
from werflow.models.layers import dropout
from werflow.models.network import Deferred, Network, unshare_state
from werflow.models.packing import Packing, Steps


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
    """A module per layer, because cuDNN's dropout draws on a generator that no seed restores."""

    def __init__(self, options: CudnnOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        extra = {"nonlinearity": options.activation} if isinstance(options, RnnCudnnOptions) else {}
        self.layers = nn.ModuleList()
        for size in options.each("size"):
            layer = _KINDS[options.type](
                in_dim, size, bias=options.bias, bidirectional=options.bidirectional, **extra
            )
            layer.orthogonal = options.orthogonal
            self.layers.append(layer)
            in_dim = size * (2 if options.bidirectional else 1)
        self.out_dim = in_dim
        self.register_state_dict_post_hook(unshare_state)  # cuDNN keeps weights in one buffer

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        steps = Steps(Packing(lengths, x.device))
        rows, sizes = x.index_select(0, steps.frame), torch.tensor(steps.sizes)
        for layer, rate in zip(self.layers, [*self.dropout[:-1], 0.0], strict=True):
            # cuDNN has no backward pass in evaluation mode, which a frozen network is in.
            layer.train(torch.is_grad_enabled())
            rows = dropout(layer(PackedSequence(rows, sizes))[0].data, rate, self.training)
        return steps.to_frames(rows)
