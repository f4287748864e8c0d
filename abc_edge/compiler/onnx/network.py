"""Translation of a network to an ONNX graph, with NHWC inputs and outputs of dynamic size."""

import json
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from abc_edge.compiler.onnx import recurrent
from abc_edge.compiler.onnx.builder import (
    FLOAT,
    NCHW_TO_NHWC,
    NHWC_TO_NCHW,
    GraphBuilder,
    make_value_info,
)
from abc_edge.compiler.onnx.quantization import (
    Dialect,
    Tensor,
    UnsignedDialect,
    avoid_rounding_ties,
)
from abc_edge.errors import BackendError
from abc_edge.graph import nodes

_TENSORS_KEY = "abc_edge_tensors"
_NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


def to_onnx(
    network: nodes.Network,
    input_type: nodes.TensorType,
    outputs: Sequence[int],
    dialect_type: type[Dialect] = UnsignedDialect,
) -> onnx.ModelProto:
    """Return a graph that computes the tensors `outputs` as float32.

    If the network starts with an alignment node, the graph's input is its crops, of any width.
    Otherwise, if the width of `input_type` is a multiple of 4, the width of every input must be.
    """
    graph, types = GraphBuilder(), nodes.infer_types(network, input_type)
    dialect, input_index = dialect_type(graph), nodes.get_input_index(network)
    tensors = {input_index: dialect.convert_input("input", types[input_index].dtype)}
    for index, node in enumerate(network[input_index:], input_index + 1):
        graph.name_prefix, inputs = node.name, [tensors[i] for i in node.inputs]
        if isinstance(node, nodes.Lstm):
            producer = network[node.inputs[0] - 1] if node.inputs[0] else None
            gates, projection = types[node.inputs[0]].channels, recurrent.get_projection(producer)
            x = tensors[producer.inputs[0]] if producer and projection else inputs[0]
            matrix, bias = projection or (np.eye(gates), np.zeros(gates))
            tensors[index] = Tensor(
                recurrent.add_lstm(graph, node, matrix, bias, dialect.dequantize_to_float(x))
            )
        elif (
            isinstance(node, nodes.Convolution)
            and not input_index
            and _is_stem(node, types[node.inputs[0]], types[index])
        ):
            tensors[index] = dialect.convolve_stem(node, inputs[0], types[index])
        else:
            if isinstance(node, nodes.Add) and types[index].dtype != "float32":
                node = avoid_rounding_ties(node, *(types[i] for i in node.inputs))
            tensors[index] = _translate_node(dialect, node, types[index], *inputs)
    results = [
        graph.add_op("Transpose", dialect.dequantize_to_float(tensors[i]), perm=NCHW_TO_NHWC)
        for i in outputs
    ]
    shape: list[str | int] = ["batch", input_type.height if input_index else "rows", "columns"]
    onnx_model = graph.build_model(
        [make_value_info("input", types[input_index].dtype, [*shape, types[input_index].channels])],
        [(name, "float32") for name in results],
    )
    helper.set_model_props(onnx_model, {_TENSORS_KEY: json.dumps(tensors)})
    return onnx_model


def expose_intermediate_tensors(onnx_bytes: bytes) -> tuple[bytes, list[int]]:
    """Return a graph that outputs each node's tensor as float32, and the tensors' indices."""
    onnx_model = onnx.load_model_from_string(onnx_bytes)
    output_names = {name for node in onnx_model.graph.node for name in node.output}
    metadata = {entry.key: entry.value for entry in onnx_model.metadata_props}
    recorded = {int(i): Tensor(*t) for i, t in json.loads(metadata.get(_TENSORS_KEY, "{}")).items()}
    tensors = {index: tensor for index, tensor in recorded.items() if tensor.name in output_names}
    graph = GraphBuilder(first_index=10**9)
    names = [
        graph.add_op("Transpose", Dialect(graph).dequantize_to_float(t), perm=NCHW_TO_NHWC)
        for t in tensors.values()
    ]
    del onnx_model.graph.output[:]
    onnx_model.graph.MergeFrom(
        graph.build_graph([], [make_value_info(n, "float32", [None] * 4) for n in names])
    )
    return onnx_model.SerializeToString(), list(tensors)


def _is_stem(node: nodes.Convolution, x: nodes.TensorType, y: nodes.TensorType) -> bool:
    is_aligned = (
        node.stride[1] in (2, 4) and x.width % 4 == 0 and x.width == node.stride[1] * y.width
    )
    return is_aligned and x.channels == 3 and y.dtype == "uint8"


def _translate_node(
    dialect: Dialect, node: nodes.Node, output_type: nodes.TensorType, x: Tensor, *others: Tensor
) -> Tensor:
    match node:
        case nodes.Quantize():
            return dialect.quantize(node, x, output_type)
        case nodes.Convolution():
            return dialect.convolve(node, x, output_type)
        case nodes.Add():
            total = dialect.add_op(
                "Add", *map(dialect.dequantize_to_float, (x, *others), node.weights)
            )
            return (
                Tensor(total)
                if output_type.dtype == "float32"
                else dialect.requantize(total, output_type)
            )
        case nodes.MaxPool():
            pads = [node.padding] * 4
            return dialect.apply_selection(
                x, "MaxPool", kernel_shape=node.kernel, strides=node.stride, pads=pads
            )
        case nodes.Upsample():
            scales = np.array([1, 1, node.factor, node.factor])
            return dialect.apply_selection(x, "Resize", "", scales, **_NEAREST)
    return Tensor(
        _translate_float_node(dialect.graph, node, *map(dialect.dequantize_to_float, (x, *others)))
    )


def _translate_float_node(graph: GraphBuilder, node: nodes.Node, x: str, other: str = "") -> str:
    op = graph.add_op
    match node:
        case nodes.FloatConvolution():
            filters = graph.add_filters(node.weights)
            return op("Conv", x, filters, node.bias, strides=node.stride, pads=[node.padding] * 4)
        case nodes.Linear():
            products = op("MatMul", op("Transpose", x, perm=NCHW_TO_NHWC), node.weights.T)
            return op("Transpose", op("Add", products, node.bias), perm=NHWC_TO_NCHW)
        case nodes.Activation():
            return op("Relu", x) if node.function == "relu" else op("Mul", x, op("Sigmoid", x))
        case nodes.UpsampleTo():
            shape = op("Concat", op("Shape", other, end=2), op("Shape", x, start=2), axis=0)
            return op("Resize", other, "", "", shape, **_NEAREST)
        case nodes.Standardize():
            centered = op("Sub", x, op("ReduceMean", x, axes=[2, 3]))
            return _add_normalization(graph, centered, 1, node.epsilon)
        case nodes.GroupNorm():
            normalized = _add_normalization(graph, x, node.groups, node.epsilon)
            return op(
                "Add", op("Mul", normalized, node.gain[:, None, None]), node.shift[:, None, None]
            )
        case nodes.Concatenate():
            return op("Concat", x, other, axis=1)
        case nodes.Coordinates():
            return _add_coordinates(graph, x)
        case nodes.ColumnMean():
            return op("ReduceMean", x, axes=[2])
        case nodes.Attention():
            return recurrent.add_attention(graph, node, x)
    raise BackendError(f"{type(node).__name__} {node.name!r} has no ONNX form")


def _add_normalization(graph: GraphBuilder, x: str, groups: int, epsilon: float) -> str:
    op = graph.add_op
    rows = op("Reshape", x, [0, groups, -1])
    rows = op("InstanceNormalization", rows, np.ones(groups), np.zeros(groups), epsilon=epsilon)
    return op("Reshape", rows, op("Shape", x))


def _add_coordinates(graph: GraphBuilder, x: str) -> str:
    op = graph.add_op
    plane = op("Concat", op("Shape", x, end=1), [1], op("Shape", x, start=2), axis=0)
    ramps = []
    for axis, shape in ((3, [-1]), (2, [-1, 1])):
        length = op("Cast", op("Squeeze", op("Shape", x, start=axis, end=axis + 1)), to=FLOAT)
        half = op("Div", op("Max", op("Sub", length, 1), 1), 2)
        ramp = op("Sub", op("Div", op("Range", 0, length, 1), half), 1)
        ramps.append(op("Expand", op("Reshape", ramp, shape), plane))
    return op("Concat", *ramps, axis=1)
