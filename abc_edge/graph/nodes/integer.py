"""Quantization and integer convolution."""

from dataclasses import replace

import numpy as np
from msgspec import field

from abc_edge.graph.nodes.base import (
    INT8_LIMIT,
    DType,
    Node,
    Pair,
    TensorType,
    check_array,
    get_qmax,
    infer_convolution_type,
    validate_qmax,
)
from abc_edge.utils.schema import FiniteFloat, require

MAX_BIAS = 2**30
BIT_WIDTHS = (1, 2, 3, 4, 8)


class Quantize(Node, frozen=True, tag="quantise"):
    """Computes `clamp(round((x + offset) * multiplier), 0, qmax)` as uint8."""

    offset: FiniteFloat
    multiplier: FiniteFloat
    qmax: int = field(name="highest")

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require(
            x.dtype in ("uint8", "float32"), f"expected a uint8 or float32 input, got {x.dtype}"
        )
        return replace(x, dtype="uint8", qmax=validate_qmax(self.qmax))


class Convolution(Node, frozen=True, tag="convolution"):
    """An int32 convolution of quantized activations, then requantization to `output`."""

    weights: np.ndarray
    """int8 (outputs, rows, columns, inputs). Below 8 bits every weight is odd."""
    bias: np.ndarray
    multipliers: np.ndarray
    bits: int
    stride: Pair
    padding: int
    output: DType
    qmax: int = field(default=0, name="highest")
    offsets: np.ndarray | None = None
    """Added to a float32 output, for which the int32 bias is too coarse."""

    @property
    def is_pointwise(self) -> bool:
        return self.weights.shape[1:3] == self.stride == (1, 1) and not self.padding

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require(
            x.is_quantized,
            f"expected a uint8 input with qmax <= {INT8_LIMIT}, got {x.dtype} with qmax {x.qmax}",
        )
        require(self.bits in BIT_WIDTHS, f"bits must be one of {BIT_WIDTHS}, got {self.bits}")
        float_type = infer_convolution_type(x, self.weights, "int8", self.stride, self.padding)
        check_array("bias", self.bias, "int32", (float_type.channels,))
        check_array("multipliers", self.multipliers, "float32", (float_type.channels,))
        if self.offsets is not None:
            require(self.output == "float32", f"offsets need a float32 output, got {self.output}")
            check_array("offsets", self.offsets, "float32", (float_type.channels,))
        if self.output in ("uint8", "int8"):
            return replace(float_type, dtype=self.output, qmax=validate_qmax(self.qmax))
        require(self.qmax == 0, f"qmax must be 0 for {self.output}, got {self.qmax}")
        return replace(float_type, dtype=self.output)

    def check_values(self) -> None:
        super().check_values()
        limit = get_qmax(self.bits)
        _check_magnitude("weights", self.weights, limit)
        require(
            self.bits == 8 or bool((self.weights & 1).all()),
            f"{self.bits}-bit weights must be odd, got an even one",
        )
        _check_magnitude("bias", self.bias, MAX_BIAS)


def _check_magnitude(name: str, array: np.ndarray, limit: int) -> None:
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    require(
        -limit <= low and high <= limit,
        f"{name} must be from {-limit} to {limit}, got {low} to {high}",
    )
