"""A trained model's forward pass over one utterance, written as an ONNX graph.

The graph is built by hand, since torch's exporter takes tens of seconds and cannot follow packed
batches. `export.portable` checks it against torch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from werflow.common.errors import WerflowError
from werflow.config.model import Node
from werflow.models.activations import LEAK
from werflow.models.frequency_cnn import FrequencyCnn, FrequencyLayer
from werflow.models.frontends import Subsample
from werflow.models.graph import Model
from werflow.models.layers import BATCH_NORM_EPS, BatchNorm
from werflow.models.mix import Mix
from werflow.models.mlp import Mlp
from werflow.models.tdnnf import Tdnnf, TdnnfLayer

OPSET, IR_VERSION = 17, 8
ACTIVATIONS = {
    "linear": "Identity",
    "relu": "Relu",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "leaky_relu": "LeakyRelu",
    "elu": "Elu",
    "selu": "Selu",
    "softmax": "LogSoftmax",
}
TO_THE_END = 2**62


def _affine(norm: BatchNorm) -> tuple[Tensor, Tensor]:
    """The scale and the offset that a trained batch norm amounts to."""
    scale = norm.weight * (norm.running_var + BATCH_NORM_EPS).rsqrt()
    return scale, norm.bias - scale * norm.running_mean


class OnnxGraph:
    """Collects nodes. A method takes and returns the names of values, with a row for each frame."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value.detach() if isinstance(value, Tensor) else value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """The output of a new node, whose inputs are names or constants."""
        names, output = list(map(self._named, inputs)), f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _around(self, x: str, offsets: range, step: int = 1) -> str:
        """For every `step`th frame, those at `offsets` side by side. The edge frames repeat."""
        count = self.add("Squeeze", self.add("Shape", x, end=1))
        times = self.add("Unsqueeze", self.add("Range", 0, count, step), [1])
        rows = self.add("Clip", self.add("Add", times, offsets), 0, self.add("Sub", count, 1))
        return self.add("Flatten", self.add("Gather", x, rows))

    def _shifted(self, x: str, frames: int) -> str:
        """Each frame replaced by the one `frames` later, or by zeros."""
        padded = self.add("Pad", x, [max(-frames, 0), 0, max(frames, 0), 0])
        return self.add("Slice", padded, [max(frames, 0)], [min(frames, 0) or TO_THE_END])

    def _layers(self, x: str, *layers: nn.Module) -> str:
        for layer in layers:
            if isinstance(layer, nn.Linear):
                x = self.add("MatMul", x, layer.weight.T)
                x = x if layer.bias is None else self.add("Add", x, layer.bias)
            elif isinstance(layer, BatchNorm):
                scale, offset = _affine(layer)
                x = self.add("Add", self.add("Mul", x, scale), offset)
            elif isinstance(layer, nn.LayerNorm):
                x = self.add("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)
            else:
                assert isinstance(layer, nn.ReLU)
                x = self.add("Relu", x)
        return x

    def _mlp(self, x: str, network: Mlp) -> str:
        x = self._layers(x, *network.input_norms)
        for layer, name in zip(network.layers, network.activations, strict=True):
            x = self._layers(x, *layer.children())
            if name == "hardtanh":
                x = self.add("Clip", x, -1.0, 1.0)
            else:
                slope = {"alpha": LEAK} if name == "leaky_relu" else {}
                x = self.add(ACTIVATIONS[name], x, **slope)
        return x

    def _frequency_cnn(self, x: str, network: FrequencyCnn, width: int) -> str:
        x = self.add("Reshape", x, [1, -1, network.frames, width // network.frames])
        x = self.add("Transpose", x, perm=[0, 2, 1, 3])
        for layer in network.layers:
            assert isinstance(layer, FrequencyLayer)
            scale, offset = _affine(layer.norm)
            kernels = layer.kernels * scale[:, None, None, None]
            x = self.add("Conv", x, kernels, offset, strides=layer.stride, pads=2 * layer.padding)
            x = self.add("Relu", x)
        return self.add("Flatten", self.add("Transpose", x, perm=[0, 2, 3, 1]), axis=2)

    def _tdnnf_layer(self, x: str, layer: TdnnfLayer) -> str:
        if layer.dilation:
            now, earlier = (self.add("MatMul", x, w.T) for w in layer.narrow.weight.chunk(2, 1))
            x = self.add("Add", now, self._shifted(earlier, -layer.dilation))
            x = self.add("Concat", x, self._shifted(x, layer.dilation), axis=1)
        else:
            x = self._layers(x, layer.narrow)
        return self._layers(x, layer.widen, nn.ReLU(), layer.norm)

    def _tdnnf(self, x: str, network: Tdnnf) -> str:
        x, width = self._layers(x, *network.entry), len(next(network.entry.parameters()))
        for layer in network.layers:
            assert isinstance(layer, TdnnfLayer)
            out = self._tdnnf_layer(x, layer)
            if layer.widen.out_features == width:
                out = self.add("Add", out, self.add("Mul", x, float(network.bypass)))
            x, width = out, layer.widen.out_features
        return x

    def _network(self, x: str, model: Model, node: Node) -> str:
        name, source = node.arguments
        match network := model.networks[name]:
            case Mlp():
                return self._mlp(x, network)
            case Tdnnf():
                return self._tdnnf(x, network)
            case FrequencyCnn():
                return self._frequency_cnn(x, network, model.widths[source] or 0)
            case Mix():
                parts = self.add("Reshape", x, [0, -1, network.out_dim])
                weighted = self.add("Mul", parts, network.shares[:, None])
                return self.add("ReduceSum", weighted, [1], keepdims=0)
            case Subsample(subsampling=step):
                return self._around(x, range(step // 2, step // 2 + 1), step)
        raise WerflowError(
            f"its network {name!r} is of type {model.config.networks[name].type}, and only mlp, "
            "tdnnf, frequency_cnn, mix and subsample are written in ONNX"
        )

    def _node(self, model: Model, node: Node, values: Mapping[str, str]) -> str:
        first, second = node.arguments
        match node.operation:
            case "compute":
                return self._network(values[second], model, node)
            case "concatenate":
                return self.add("Concat", values[first], values[second], axis=1)
            case "sum" | "mult" | "avg":
                operator = {"sum": "Add", "mult": "Mul", "avg": "Mean"}[node.operation]
                return self.add(operator, values[first], values[second])
            case "sum_constant" | "mult_constant":
                operator = "Add" if node.operation == "sum_constant" else "Mul"
                return self.add(operator, values[first], float(second))
        raise WerflowError(f"its decoded output depends on a cost, {node.operation}")

    def forward(self, model: Model, streams: Mapping[str, int], output: str) -> str:
        """A node of the model, from the normalised features of streams with these widths."""
        values = {}
        for name in streams:
            left, right = model.config.context.get(name, (0, 0))
            values[name] = self._around(f"features.{name}", range(-left, right + 1))
        for node in model.plan((output,)):
            values[node.name] = self._node(model, node, values)
        return values[output]

    def finished(self, streams: Mapping[str, int], output: str) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(f"features.{name}", TensorProto.FLOAT, ["frames", width])
            for name, width in streams.items()
        ]
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, [None, None])
        graph = helper.make_graph(self._nodes, "acoustic", inputs, [result], self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
