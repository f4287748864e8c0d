"""Builds a model's Relax module, with one function for each graph and the function `align`."""

import hashlib
from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np
import tvm
from tvm import relax, te, tirx

from abc_edge.errors import BackendError
from abc_edge.export.tvm.partitioning import Region, find_regions
from abc_edge.graph import nodes
from abc_edge.graph.model import Model
from abc_edge.graph.samplers import ImageSampler

# A symbolic scalar or a Python number.
_Scalar: TypeAlias = tvm.ir.Expr | int | float


def build_relax_module(model: Model) -> tvm.IRModule:
    """Return a module whose integer and matrix operations call `native/tvm/functions.cpp`."""
    builder = relax.BlockBuilder()
    for name, (network, input_type, outputs) in model.graphs.items():
        _FunctionBuilder(builder, network, input_type).add_function(name, outputs)
    _add_align(builder, model)
    return builder.get()


def _make_dimensions(*names: str) -> list[tirx.Var]:
    return [tirx.Var(name, "int64") for name in names]


def _add_align(builder: relax.BlockBuilder, model: Model) -> None:
    word_count, rows, columns, width = _make_dimensions("words", "rows", "columns", "width")
    source_type = model.crop_type
    source = relax.Var(
        "source", relax.TensorType((1, rows, columns, source_type.channels), source_type.dtype)
    )
    outlines = relax.Var(
        "outlines", relax.TensorType((word_count, 2 * model.order + 2, 2), "float64")
    )
    parameters, arguments = [source, outlines], [source, outlines]
    if isinstance(sampler := model.sampler, ImageSampler):
        parameters.append(relax.Var("width", relax.ShapeType([width])))
        arguments.append(relax.const(np.array(sampler.node.channel_weights, np.float32)))
        function, crop = "abc_edge_align_image", (source_type.height, width, sampler.channel_count)
    else:
        function, crop = "abc_edge_align_features", source_type.shape
    with builder.function("align", parameters):
        crops = relax.TensorType((word_count, *crop), "float32")
        call = relax.call_dps_packed(function, arguments, crops)
        builder.emit_func_output(relax.Tuple([builder.emit(call)]))


class _FunctionBuilder:
    """Tensors are (batch, rows, columns, channels), and only the channels are static."""

    def __init__(
        self, builder: relax.BlockBuilder, network: nodes.Network, input_type: nodes.TensorType
    ) -> None:
        self._builder, self._network = builder, network
        self._types, self._input_index = (
            nodes.infer_types(network, input_type),
            nodes.get_input_index(network),
        )
        self._batch, rows, columns = _make_dimensions("batch", "rows", "columns")
        self._sizes = {self._input_index: (rows, columns)}
        for index, node in enumerate(network[self._input_index :], self._input_index + 1):
            self._sizes[index] = _infer_size(node, *self._sizes[node.inputs[0]])
        self._tensors = {self._input_index: relax.Var("input", self._get_type(self._input_index))}
        self._constants: dict[int, tvm.ir.Expr] = {}

    def add_function(self, name: str, outputs: Sequence[int]) -> None:
        builder, tensors = self._builder, self._tensors
        regions = find_regions(self._network, self._types, outputs)
        with builder.function(name, [tensors[self._input_index]]):
            with builder.dataflow():
                for index, node in enumerate(
                    self._network[self._input_index :], self._input_index + 1
                ):
                    if index not in regions:
                        tensors[index] = self._emit_tensor_expression(node, index)
                    elif index == regions[index].node_indices[0] and regions[index].output_indices:
                        self._emit_native_call(regions[index])
                results = builder.emit_output(relax.Tuple([tensors[i] for i in outputs]))
            builder.emit_func_output(results)

    def _get_shape(self, index: int) -> tuple[_Scalar, ...]:
        return self._batch, *self._sizes[index], self._types[index].channels

    def _get_type(self, index: int) -> relax.TensorType:
        return relax.TensorType(self._get_shape(index), self._types[index].dtype)

    def _emit_native_call(self, region: Region) -> None:
        bytecode = region.compile_bytecode(self._network, self._types)
        key = int(hashlib.sha256(bytecode).hexdigest()[:15], 16)
        # The pyramid levels of a detection head share their weights.
        if key not in self._constants:
            self._constants[key] = relax.const(np.frombuffer(bytecode, np.uint8))
        arguments = [relax.prim_value(key), self._constants[key], self._tensors[region.input_index]]
        output_types = [self._get_type(index) for index in region.output_indices]
        results = self._builder.emit(relax.call_dps_packed("abc_edge_run", arguments, output_types))
        for slot, index in enumerate(region.output_indices):
            self._tensors[index] = (
                results if len(output_types) == 1 else self._builder.emit(results[slot])
            )

    def _emit_tensor_expression(self, node: nodes.Node, index: int) -> relax.Var:
        def define_tensor(*inputs: te.Tensor) -> te.Tensor:
            def compute_element(n: _Scalar, y: _Scalar, x: _Scalar, c: _Scalar) -> _Scalar:
                return _make_element_expression(node, inputs, n, y, x, c)

            return te.compute(infer_shape(inputs), compute_element, name="result")

        def infer_shape(inputs: Sequence[te.Tensor]) -> tuple[_Scalar, ...]:
            batch, rows, columns, _ = inputs[0].shape
            return batch, *_infer_size(node, rows, columns), self._types[index].channels

        inputs = (self._tensors[i] for i in node.inputs)
        return self._builder.emit_te(define_tensor, *inputs, primfunc_name_hint=type(node).__name__)


def _infer_size(node: nodes.Node, rows: _Scalar, columns: _Scalar) -> tuple[_Scalar, _Scalar]:
    match node:
        case nodes.Convolution() | nodes.FloatConvolution() | nodes.MaxPool():
            kernel = node.kernel if isinstance(node, nodes.MaxPool) else node.weights.shape[1:3]
            rows, columns = (
                tvm.sym.Analyzer().simplify((side + 2 * node.padding - window) // stride + 1)
                for side, window, stride in zip((rows, columns), kernel, node.stride, strict=True)
            )
        case nodes.Upsample():
            return rows * node.factor, columns * node.factor
        case nodes.ColumnMean():
            return 1, columns
        case nodes.Attention():
            return 1, node.steps
    return rows, columns


def _make_element_expression(
    node: nodes.Node, inputs: Sequence[te.Tensor], n: _Scalar, y: _Scalar, x: _Scalar, c: _Scalar
) -> _Scalar:
    a, b, (_, rows, columns, channels) = inputs[0], inputs[-1], inputs[0].shape

    def to_float(value: _Scalar) -> _Scalar:
        return (
            tirx.const(value, "float32")
            if isinstance(value, int | float)
            else value.astype("float32")
        )

    match node:
        case nodes.Add():
            term, other_term = (
                to_float(t[n, y, x, c]) * to_float(w)
                for t, w in zip(inputs, node.weights, strict=True)
            )
            if str(a.dtype) == "float32":
                return term + other_term
            return te.nearbyint(
                tirx.min(tirx.max(term + other_term, to_float(0)), to_float(node.qmax))
            ).astype("uint8")
        case nodes.Activation(function="relu"):
            return tirx.max(a[n, y, x, c], to_float(0))
        case nodes.Activation():
            return a[n, y, x, c] * te.sigmoid(a[n, y, x, c])
        case nodes.MaxPool():
            # Indices are clamped to the edge, whose values are in the window anyway.
            ys, xs = (
                [
                    tirx.min(tirx.max(position * stride + k - node.padding, 0), side - 1)
                    for k in range(window)
                ]
                for position, stride, window, side in zip(
                    (y, x), node.stride, node.kernel, (rows, columns), strict=True
                )
            )
            return reduce(tirx.max, (a[n, row, column, c] for row in ys for column in xs))
        case nodes.Upsample():
            return a[n, y // node.factor, x // node.factor, c]
        case nodes.UpsampleTo():
            return b[n, y * b.shape[1] // rows, x * b.shape[2] // columns, c]
        case nodes.Concatenate():
            return tirx.if_then_else(c < channels, a[n, y, x, c], b[n, y, x, c - channels])
        case nodes.Coordinates():
            x_coordinate, y_coordinate = (
                to_float(2 * position) / to_float(tirx.max(side - 1, 1)) - 1
                for position, side in ((x, columns), (y, rows))
            )
            return tirx.if_then_else(c < 1, x_coordinate, y_coordinate)
        case nodes.ColumnMean():
            row = te.reduce_axis((0, rows), "row")
            return te.sum(a[n, row, x, c] / to_float(rows), row)
    raise BackendError(f"{type(node).__name__} {node.name!r} has no Relax implementation")
