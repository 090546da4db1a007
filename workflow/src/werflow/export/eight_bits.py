"""An ONNX model's matrices stored in 8 bits, for a file a quarter of the size."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LARGEST = 127


def write_in_8_bits(source: Path, target: Path) -> None:
    """Write a copy in which each column of a product's weights is 8-bit integers and a scale.

    ONNX Runtime multiplies them out as it loads the model, so products stay in fp32.
    """
    model, widening = onnx.load(source), []
    graph = model.graph
    matrices = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
    for tensor in [t for t in graph.initializer if t.name in matrices and len(t.dims) == 2]:
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        scales = np.maximum(np.abs(weights).max(axis=0), np.float32(1e-12)) / LARGEST
        steps = np.rint(weights / scales).astype(np.int8)
        tensor.CopyFrom(numpy_helper.from_array(steps, f"{name}.steps"))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
        widening += [
            helper.make_node("Cast", [f"{name}.steps"], [f"{name}.wide"], to=TensorProto.FLOAT),
            helper.make_node("Mul", [f"{name}.wide", f"{name}.scales"], [name]),
        ]
    for position, node in enumerate(widening):
        graph.node.insert(position, node)
    onnx.save(model, target)
