"""Nodes that compute in float32."""

from dataclasses import replace
from typing import Literal

import numpy as np

from abc_edge.graph.nodes.base import (
    Node,
    Pair,
    TensorType,
    check_array,
    infer_convolution_type,
    require_floats,
)
from abc_edge.utils.schema import FiniteFloat, require

MAX_STEPS = 1024


class Standardize(Node, frozen=True, tag="standardise"):
    """Subtracts each channel's mean, then scales the whole tensor to unit variance."""

    epsilon: FiniteFloat

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x)
        require(self.epsilon > 0, f"epsilon must be positive, got {self.epsilon}")
        return x


class FloatConvolution(Node, frozen=True, tag="float_convolution"):
    weights: np.ndarray
    """float32 (outputs, rows, columns, inputs)."""
    bias: np.ndarray
    stride: Pair
    padding: int

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x)
        output = infer_convolution_type(x, self.weights, "float32", self.stride, self.padding)
        check_array("bias", self.bias, "float32", (output.channels,))
        return output


class GroupNorm(Node, frozen=True, tag="group_norm"):
    groups: int
    epsilon: FiniteFloat
    gain: np.ndarray
    shift: np.ndarray

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x)
        require(
            self.groups >= 1 and x.channels % self.groups == 0,
            f"groups must divide the {x.channels} channels, got {self.groups}",
        )
        require(self.epsilon > 0, f"epsilon must be positive, got {self.epsilon}")
        for name, array in self.arrays.items():
            check_array(name, array, "float32", (x.channels,))
        return x


class Activation(Node, frozen=True, tag="activation"):
    function: Literal["relu", "swish"]

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x)
        return x


class Lstm(Node, frozen=True, tag="lstm"):
    """A bidirectional LSTM along each row. The input is already projected onto the gates."""

    weights: np.ndarray
    """float32 (direction, 4 x units, units); gates are input, forget, candidate, output."""

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x)
        require(x.channels % 8 == 0, f"expected 8 input channels per unit, got {x.channels}")
        units = x.channels // 8
        check_array("weights", self.weights, "float32", (2, 4 * units, units))
        return replace(x, channels=2 * units)


class Linear(Node, frozen=True, tag="linear"):
    weights: np.ndarray
    bias: np.ndarray

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x)
        check_array("bias", self.bias, "float32", (self.bias.size,))
        check_array("weights", self.weights, "float32", (self.bias.size, x.channels))
        return replace(x, channels=self.bias.size)


class Attention(Node, frozen=True, tag="attention"):
    """A greedy attention decoder over one row. It outputs the logits of each time step."""

    steps: int
    scorer: np.ndarray
    embedding: np.ndarray
    combine: np.ndarray
    combine_bias: np.ndarray
    gru: np.ndarray
    """(input or state, 3 x units, units); gates are reset, update, candidate."""
    gru_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x)
        require(x.height == 1, f"expected an input of height 1, got {x.height}")
        require(
            1 <= self.steps <= MAX_STEPS, f"steps must be from 1 to {MAX_STEPS}, got {self.steps}"
        )
        units, classes = x.channels, self.output_bias.size
        shapes = {
            "scorer": (units,),
            "embedding": (classes, units),
            "combine": (units, 2 * units),
            "combine_bias": (units,),
            "gru": (2, 3 * units, units),
            "gru_bias": (2, 3 * units),
            "output": (classes, units),
            "output_bias": (classes,),
        }
        for name, array in self.arrays.items():
            check_array(name, array, "float32", shapes[name])
        return TensorType("float32", 1, self.steps, classes)
