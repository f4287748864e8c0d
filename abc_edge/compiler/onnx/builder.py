"""A builder of ONNX graphs in the standard operators of opset 17."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
NHWC_TO_NCHW, NCHW_TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]
_OPSET, _IR_VERSION = 17, 8


def make_value_info(
    name: str, dtype: str, shape: Sequence[str | int | None]
) -> onnx.ValueInfoProto:
    """Return the declaration of a graph input or output. A string or None is a dynamic axis."""
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)


class GraphBuilder:
    def __init__(self, first_index: int = 0) -> None:
        self._indices = count(first_index)
        self.name_prefix = ""
        """The prefix of new operator names, so that a target's tools show the layer."""
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, np.ndarray] = {}
        self._filters: dict[tuple[int, int], tuple[str, np.ndarray]] = {}

    def add_op(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        """Append an operator and return its output's name.

        An input is a tensor's name, or a constant: int64 for a list, and otherwise float32.
        """
        return self._add_node(op_type, inputs, 1, **attributes)[0]

    def _add_node(
        self, op_type: str, inputs: Sequence[Any], output_count: int, **attributes: Any
    ) -> list[str]:
        names = [
            value
            if isinstance(value, str)
            else self.add_constant(value, "int64" if isinstance(value, list) else "float32")
            for value in inputs
        ]
        outputs = [self._make_name(op_type) for _ in range(output_count)]
        self._nodes.append(helper.make_node(op_type, names, outputs, outputs[0], **attributes))
        return outputs

    def _make_name(self, stem: str) -> str:
        return f"{self.name_prefix}/{stem}{next(self._indices)}"

    def add_loop(
        self, condition: str, add_body: Callable[..., list[str]], *state: Any
    ) -> list[str]:
        """Append a while loop, and return its final state. Conditions are bool (1,).

        `add_body(iteration, *state)` appends the body, and returns the next condition and state.
        """
        outer_scope, self._nodes, self._constants = (self._nodes, self._constants), [], {}
        iteration, unused, *variables = (self._make_name("state") for _ in range(len(state) + 2))
        results = [self.add_op("Identity", name) for name in add_body(iteration, *variables)]
        inputs = [make_value_info(iteration, "int64", []), make_value_info(unused, "bool", [1])]
        body = self.build_graph(
            inputs + [helper.make_empty_tensor_value_info(name) for name in variables],
            [helper.make_empty_tensor_value_info(name) for name in results],
        )
        self._nodes, self._constants = outer_scope
        return self._add_node("Loop", ["", condition, *state], len(state), body=body)

    def add_model(self, model: onnx.ModelProto, *inputs: str) -> list[str]:
        """Inline another builder's model, and return its outputs."""
        graph = compose.add_prefix_graph(model.graph, self._make_name("model") + "/")
        for declaration, name in zip(graph.input, inputs, strict=True):
            self._nodes.append(helper.make_node("Identity", [name], [declaration.name]))
        self._nodes += graph.node
        self._constants |= {x.name: numpy_helper.to_array(x) for x in graph.initializer}
        return [output.name for output in graph.output]

    def add_range(self, length: str, dtype: str = "int64") -> str:
        """Return 0 to `length` - 1, for a tensor `length` of one element."""
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        limit = self.add_op("Cast", self.add_op("Squeeze", length), to=element_type)
        return self.add_op("Range", self.add_constant(0, dtype), limit, self.add_constant(1, dtype))

    def add_indices(self, tensor: str) -> str:
        """Return the indices of the first axis of `tensor`."""
        return self.add_range(self.add_op("Shape", tensor, end=1))

    def add_count(self, mask: str) -> str:
        """Return the number of true elements of a vector, as int64 (1,)."""
        return self.add_op("Shape", self.add_op("NonZero", mask), start=1)

    def add_filtering(self, mask: str, *tensors: str) -> tuple[str, ...]:
        """Return the rows of each tensor at which `mask` is true."""
        return tuple(self.add_op("Compress", tensor, mask, axis=0) for tensor in tensors)

    def add_sorting(self, keys: str, *tensors: str) -> tuple[str, ...]:
        """Return the rows of each tensor by descending `keys`."""
        _, order = self._add_node("TopK", [keys, self.add_op("Shape", keys)], 2)
        return tuple(self.add_op("Gather", tensor, order) for tensor in tensors)

    def add_filters(self, weights: np.ndarray, zero_point: int = 0) -> str:
        """Add weights (outputs, rows, columns, inputs) as a constant, once per array.

        With a `zero_point`, int8 weights are stored as uint8.
        """
        if (key := (id(weights), zero_point)) not in self._filters:
            stored = (weights.astype(int) + zero_point).astype(np.uint8) if zero_point else weights
            name = self.add_constant(stored.transpose(NHWC_TO_NCHW), stored.dtype)
            self._filters[key] = name, weights  # The reference keeps the id unique.
        return self._filters[key][0]

    def add_constant(self, value: Any, dtype: Any) -> str:
        name = f"constant{next(self._indices)}"
        self._constants[name] = np.asarray(value, dtype)
        return name

    def build_graph(self, inputs: list[Any], outputs: list[Any]) -> onnx.GraphProto:
        """Return the graph, without the operators and constants that no output needs."""
        required_names, required_nodes = {output.name for output in outputs}, []
        for node in reversed(self._nodes):
            if required_names.intersection(node.output):
                required_nodes.append(node)
                required_names.update(_iterate_inputs(node))
        arrays = [
            numpy_helper.from_array(v, k) for k, v in self._constants.items() if k in required_names
        ]
        return helper.make_graph(required_nodes[::-1], "abc_edge", inputs, outputs, arrays)

    def build_model(self, inputs: list[Any], results: Sequence[tuple[str, str]]) -> onnx.ModelProto:
        """Return the model. Each result is a 4-axis tensor without readers, and its dtype."""
        outputs = {
            tensor: make_value_info(f"output{index}", dtype, [None] * 4)
            for index, (tensor, dtype) in enumerate(results)
        }
        return self.build_named_model(inputs, outputs)

    def build_named_model(
        self, inputs: list[Any], outputs: dict[str, onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        """Return the model. `outputs` has the declaration for each tensor without readers."""
        for tensor, declaration in outputs.items():
            next(n for n in self._nodes if n.output[0] == tensor).output[0] = declaration.name
        graph = self.build_graph(inputs, list(outputs.values()))
        opset = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(graph, opset_imports=opset, ir_version=_IR_VERSION)


def _iterate_inputs(node: onnx.NodeProto) -> Iterator[str]:
    """Yield the names that `node` reads, including those that its loop body reads."""
    yield from node.input
    for attribute in node.attribute:
        for inner_node in attribute.g.node:
            yield from _iterate_inputs(inner_node)
