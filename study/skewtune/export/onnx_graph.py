"""Builds an ONNX graph one operation at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

OPSET = 19
"""The first in which `Equal` compares text."""
IR_VERSION = 9
ROWS = "rows"

Operand = str | NDArray[Any] | np.generic
"""The name of a value in the graph, or a constant."""


class Graph:
    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="skewtune")

    def input(self, name: str, element: int, shape: Sequence[int]) -> str:
        """`[rows, *shape]`. Asking again gives the same input."""
        if all(declared.name != name for declared in self._graph.input):
            self._graph.input.append(helper.make_tensor_value_info(name, element, [ROWS, *shape]))
        return name

    def output(self, name: str, value: str, element: int, shape: Sequence[int]) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, element, [ROWS, *shape]))

    def add(self, operation: str, *operands: Operand, **attributes: Any) -> str:
        result = f"{operation}_{len(self._graph.node)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        self._graph.node.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def columns(self, value: str, positions: NDArray[Any]) -> str:
        return self.add("Gather", value, positions.astype(np.int64), axis=1)

    def as_float(self, value: str) -> str:
        return self.add("Cast", value, to=onnx.TensorProto.FLOAT)

    def include(self, other: onnx.GraphProto, value: str) -> str:
        """Feeds the value to a graph of one input, and gives that graph's output."""
        other = onnx.compose.add_prefix_graph(other, f"network_{len(self._graph.node)}/")
        self._graph.node.append(helper.make_node("Identity", [value], [other.input[0].name]))
        self._graph.node.extend(other.node)
        self._graph.initializer.extend(other.initializer)
        return str(other.output[0].name)

    def to_model(self, metadata: dict[str, str]) -> onnx.ModelProto:
        model = helper.make_model(
            self._graph,
            producer_name="skewtune",
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
        )
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, array: NDArray[Any] | np.generic) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name
