"""Integer nodes as Q/DQ operators. Scales of 1 keep activations and biases integers.

The two dialects differ in where they clamp, because each target fuses only its own pattern.
"""

from typing import NamedTuple

import numpy as np

from abc_edge.compiler.onnx.builder import FLOAT, NCHW_TO_NHWC, NHWC_TO_NCHW, GraphBuilder
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import evaluate_node

_MIN_SCALE = 1e-30


class Tensor(NamedTuple):
    """An NCHW tensor. A quantized one stores each value plus `zero_point`."""

    name: str
    dtype: str = "float32"
    zero_point: int = 0


class Dialect:
    def __init__(self, graph: GraphBuilder) -> None:
        self.graph, self.add_op = graph, graph.add_op

    def convert_input(self, name: str, dtype: str) -> Tensor:
        """Convert the graph's NHWC input to NCHW."""
        raise NotImplementedError

    def requantize(self, floats: str, output_type: nodes.TensorType) -> Tensor:
        """Round and clamp a float tensor to `output_type`."""
        raise NotImplementedError

    def dequantize_to_float(self, x: Tensor, scale: float = 1) -> str:
        """Return `x` as float32, multiplied by `scale`."""
        name = self._add_dequantize(x, 1) if x.dtype != "float32" else x.name
        return name if scale == 1 else self.add_op("Mul", name, scale)

    def quantize(self, node: nodes.Quantize, x: Tensor, output_type: nodes.TensorType) -> Tensor:
        shifted = (
            self.add_op("Add", self.dequantize_to_float(x), node.offset)
            if node.offset
            else self.dequantize_to_float(x)
        )
        return self.requantize(self.add_op("Mul", shifted, node.multiplier), output_type)

    def apply_selection(
        self, x: Tensor, op_type: str, *others: object, **attributes: object
    ) -> Tensor:
        """Apply an operator that only selects or rearranges values."""
        raise NotImplementedError

    def convolve(self, node: nodes.Convolution, x: Tensor, output_type: nodes.TensorType) -> Tensor:
        raise NotImplementedError

    def convolve_stem(
        self, node: nodes.Convolution, x: Tensor, output_type: nodes.TensorType
    ) -> Tensor:
        """Convolve 3 channels with a horizontal stride of 2 or 4. The width is a multiple of 4."""
        return self.convolve(node, x, output_type)

    def _add_dequantize(self, x: Tensor, scale: float) -> str:
        return self.add_op(
            "DequantizeLinear", x.name, scale, self.graph.add_constant(x.zero_point, x.dtype)
        )

    def _add_weights(self, node: nodes.Convolution) -> str:
        zeros = self.graph.add_constant(np.zeros(len(node.weights)), "int8")
        filters = self.graph.add_filters(node.weights)
        return self.add_op("DequantizeLinear", filters, node.multipliers, zeros, axis=0)

    def _add_offsets(self, node: nodes.Convolution, floats: str) -> Tensor:
        offsets = node.offsets
        return Tensor(
            floats if offsets is None else self.add_op("Add", floats, offsets[:, None, None])
        )


class UnsignedDialect(Dialect):
    """For ONNX Runtime: uint8, clamped after rounding, so that no tensor is float."""

    def convert_input(self, name: str, dtype: str) -> Tensor:
        return Tensor(self.add_op("Transpose", name, perm=NHWC_TO_NCHW), dtype)

    def requantize(self, floats: str, output_type: nodes.TensorType) -> Tensor:
        zero_point = 128 * (output_type.dtype == "int8")
        rounded = self.add_op(
            "QuantizeLinear", floats, 1, self.graph.add_constant(zero_point, "uint8")
        )
        return self._add_clip(
            rounded,
            max(zero_point - output_type.qmax, 0),
            zero_point + output_type.qmax,
            zero_point,
        )

    def _add_clip(self, name: str, low: int, high: int, zero_point: int) -> Tensor:
        limits = (self.graph.add_constant(limit, "uint8") for limit in (low, high))
        return Tensor(self.add_op("Clip", name, *limits), "uint8", zero_point)

    def dequantize_to_float(self, x: Tensor, scale: float = 1) -> str:
        needs_multiply = x.dtype == "float32" or scale <= 0
        return (
            super().dequantize_to_float(x, scale)
            if needs_multiply
            else self._add_dequantize(x, scale)
        )

    def quantize(self, node: nodes.Quantize, x: Tensor, output_type: nodes.TensorType) -> Tensor:
        if x.dtype == "float32" or node.offset or node.multiplier <= 0:
            return super().quantize(node, x, output_type)
        zeros = x.zero_point + int((evaluate_node(node, np.arange(256, dtype=np.uint8)) == 0).sum())
        if node.qmax == 1 and zeros < 256:
            return self._add_clip(x.name, zeros - 1, zeros, zeros - 1)
        # ONNX Runtime fuses a sum with zero into QLinearAdd, which rescales without float tensors.
        zero_tensor = self.dequantize_to_float(Tensor(self.graph.add_constant(0, "uint8"), "uint8"))
        return self.requantize(
            self.add_op("Add", self.dequantize_to_float(x, node.multiplier), zero_tensor),
            output_type,
        )

    def apply_selection(
        self, x: Tensor, op_type: str, *others: object, **attributes: object
    ) -> Tensor:
        return x._replace(name=self.add_op(op_type, x.name, *others, **attributes))

    def convolve(self, node: nodes.Convolution, x: Tensor, output_type: nodes.TensorType) -> Tensor:
        op, constant = self.add_op, self.graph.add_constant
        window = {"strides": node.stride, "pads": [node.padding] * 4}
        if node.output in ("uint8", "int8"):
            return self._convolve_to_quantized(node, x, output_type, **window)
        # A Q/DQ convolution that no Q follows would run in float32.
        zero_point = constant(x.zero_point, "uint8")
        if node.is_pointwise:
            pixels = op("Transpose", x.name, perm=NCHW_TO_NHWC)
            sums = op(
                "MatMulInteger", pixels, constant(node.weights[:, 0, 0].T, "int8"), zero_point
            )
            sums = op("Transpose", sums, perm=NHWC_TO_NCHW)
        else:
            # ONNX Runtime 1.23, the last for Python 3.10, has ConvInteger only for uint8 weights.
            filters = self.graph.add_filters(node.weights, 128)
            sums = op("ConvInteger", x.name, filters, zero_point, constant(128, "uint8"), **window)
        if node.bias.any():
            sums = op("Add", sums, constant(node.bias[:, None, None], "int32"))
        scaled = op("Mul", op("Cast", sums, to=FLOAT), node.multipliers[:, None, None])
        return self._add_offsets(node, scaled)

    def _convolve_to_quantized(
        self, node: nodes.Convolution, x: Tensor, output_type: nodes.TensorType, **window: object
    ) -> Tensor:
        node, op, constant = _make_scales_positive(node), self.add_op, self.graph.add_constant
        zeros = constant(np.zeros(len(node.bias)), "int32")
        bias = op("DequantizeLinear", constant(node.bias, "int32"), node.multipliers, zeros, axis=0)
        return self.requantize(
            op("Conv", self.dequantize_to_float(x), self._add_weights(node), bias, **window),
            output_type,
        )

    def convolve_stem(
        self, node: nodes.Convolution, x: Tensor, output_type: nodes.TensorType
    ) -> Tensor:
        """The fast kernel needs a multiple of 4 channels, so 4 input pixels are packed into one."""
        outputs, rows, columns, inputs = node.weights.shape
        stride, phase_count = node.stride[1], 4 // node.stride[1]
        left, right = -(-node.padding // 4), (columns + 3 - stride - node.padding) // 4
        shape = phase_count, outputs, rows, 4 * (left + 1 + right), inputs
        widened_weights = np.zeros(shape, np.int8)
        for phase in range(phase_count):
            start = 4 * left + stride * phase - node.padding
            widened_weights[phase, :, :, start : start + columns] = node.weights
        widened_node = node.replace(
            weights=widened_weights.reshape(phase_count * outputs, rows, -1, 4 * inputs),
            bias=np.tile(node.bias, phase_count),
            multipliers=np.tile(node.multipliers, phase_count),
        )

        def regroup_channels(tensor: Tensor, channels: int) -> Tensor:
            pixels = self.apply_selection(tensor, "Transpose", perm=NCHW_TO_NHWC)
            pixels = self.apply_selection(pixels, "Reshape", [0, 0, -1, channels])
            return self.apply_selection(pixels, "Transpose", perm=NHWC_TO_NCHW)

        window = {"strides": [node.stride[0], 1], "pads": [node.padding, left, node.padding, right]}
        return regroup_channels(
            self._convolve_to_quantized(
                widened_node, regroup_channels(x, 4 * inputs), output_type, **window
            ),
            outputs,
        )


class SymmetricDialect(Dialect):
    """For TensorRT: int8 with a zero point of 0, read and written only by Q and DQ operators."""

    def convert_input(self, name: str, dtype: str) -> Tensor:
        return Tensor(
            self.add_op("Transpose", self.add_op("Cast", name, to=FLOAT), perm=NHWC_TO_NCHW)
        )

    def requantize(self, floats: str, output_type: nodes.TensorType) -> Tensor:
        qmin = -output_type.qmax if output_type.dtype == "int8" else 0
        return self._add_quantize(self.add_op("Clip", floats, qmin, output_type.qmax))

    def _add_quantize(self, floats: str) -> Tensor:
        return Tensor(
            self.add_op("QuantizeLinear", floats, 1, self.graph.add_constant(0, "int8")), "int8"
        )

    def apply_selection(
        self, x: Tensor, op_type: str, *others: object, **attributes: object
    ) -> Tensor:
        result = self.add_op(op_type, self.dequantize_to_float(x), *others, **attributes)
        return Tensor(result) if x.dtype == "float32" else self._add_quantize(result)

    def convolve(self, node: nodes.Convolution, x: Tensor, output_type: nodes.TensorType) -> Tensor:
        node = _make_scales_positive(node)
        arrays = self._add_weights(node), node.bias * node.multipliers
        sums = self.add_op(
            "Conv",
            self.dequantize_to_float(x),
            *arrays,
            strides=node.stride,
            pads=[node.padding] * 4,
        )
        return (
            self._add_offsets(node, sums)
            if node.output == "float32"
            else self.requantize(sums, output_type)
        )


def avoid_rounding_ties(node: nodes.Add, *terms: nodes.TensorType) -> nodes.Add:
    """Return an equivalent `Add` whose sums are as far from a rounding tie as possible.

    Targets add in different orders, and a value that flips at a tie propagates through the network.
    """
    ranges = (np.arange(-t.qmax * (t.dtype == "int8"), t.qmax + 1) for t in terms)
    pairs = np.reshape(np.meshgrid(*ranges), (2, -1))
    expected, sums = evaluate_node(node, *pairs), node.weights @ pairs
    is_near_tie = np.abs(np.abs(sums - expected) - 0.5) < 0.01
    perturbations = np.reshape(np.meshgrid(*[np.linspace(-4e-6, 4e-6, 17)] * 2), (2, -1)).T
    candidates = (np.array(node.weights) * (1 + perturbations)).astype(np.float32)
    errors = np.abs(candidates.astype(float) @ pairs[:, is_near_tie] - expected[is_near_tie]).max(
        1, initial=0
    )
    # Exact ties, as from weights of 0.5, cannot be avoided, but all targets round them equally.
    first, second = candidates[errors.argmin()].tolist()
    return node.replace(weights=(first, second)) if errors.min() < 0.5 else node


def _make_scales_positive(node: nodes.Convolution) -> nodes.Convolution:
    if (node.multipliers >= _MIN_SCALE).all():
        return node
    signs = np.where(node.multipliers < 0, -1, 1).astype(np.int8)
    return node.replace(
        weights=node.weights * signs[:, None, None, None],
        bias=node.bias * signs,
        multipliers=np.maximum(np.abs(node.multipliers), _MIN_SCALE),
    )
