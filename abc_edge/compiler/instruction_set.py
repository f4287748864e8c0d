"""The instructions of a native program.

`native/executor/instructions.cpp` parses each one by its tag and field names.
"""

import numpy as np
from msgspec import Struct


class Instruction(Struct, frozen=True):
    name: str
    """The name of the graph node that it computes, for profiles."""
    inputs: tuple[int, ...]
    """Tensor indices. Tensor 0 is the program's input, and each instruction appends its outputs."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class ValueType(Struct, frozen=True):
    """A tensor type without a size: a program runs on inputs of any size."""

    dtype: str
    channels: int
    qmax: int


class Window(Struct, frozen=True):
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: int


class Addition(Struct, frozen=True):
    """A weighted sum of two tensors. An integer sum is rounded, and clamped to [0, qmax]."""

    weight: float
    other_weight: float
    qmax: int


class Input(Instruction, frozen=True, tag="input"):
    """The first instruction of every program."""

    input_type: ValueType


class Outputs(Instruction, frozen=True, tag="outputs"):
    """The last instruction of every program. Its inputs are returned to the caller."""


class Convolution(Instruction, frozen=True, tag="convolution"):
    window: Window
    output_type: ValueType
    weights: np.ndarray
    bias: np.ndarray
    multipliers: np.ndarray
    offsets: np.ndarray | None
    addition: Addition | None
    """A fused sum with the second input."""
    bit_threshold: int | None
    """If set, `output >= bit_threshold` is written as packed bits, to the preceding tensor."""
    bits_only: bool
    """Whether those bits are the only output."""


class FloatConvolution(Instruction, frozen=True, tag="float_convolution"):
    window: Window
    weights: np.ndarray
    bias: np.ndarray


class IntegerAdd(Instruction, frozen=True, tag="integer_add"):
    addition: Addition


class FloatAdd(Instruction, frozen=True, tag="float_add"):
    addition: Addition


class Quantize(Instruction, frozen=True, tag="quantize"):
    offset: float
    multiplier: float
    qmax: int


class PackBits(Instruction, frozen=True, tag="pack_bits"):
    threshold: int


class MaxPool(Instruction, frozen=True, tag="max_pool"):
    window: Window


class Upsample(Instruction, frozen=True, tag="upsample"):
    factor: int


class UpsampleTo(Instruction, frozen=True, tag="upsample_to"):
    pass


class Concatenate(Instruction, frozen=True, tag="concatenate"):
    pass


class Coordinates(Instruction, frozen=True, tag="coordinates"):
    pass


class ColumnMean(Instruction, frozen=True, tag="column_mean"):
    pass


class Standardize(Instruction, frozen=True, tag="standardize"):
    epsilon: float


class GroupNorm(Instruction, frozen=True, tag="group_norm"):
    groups: int
    epsilon: float
    gain: np.ndarray
    shift: np.ndarray


class Activation(Instruction, frozen=True, tag="activation"):
    is_swish: bool


class Lstm(Instruction, frozen=True, tag="lstm"):
    weights: np.ndarray


class Attention(Instruction, frozen=True, tag="attention"):
    step_count: int
    scorer: np.ndarray
    embedding: np.ndarray
    combine: np.ndarray
    combine_bias: np.ndarray
    gru: np.ndarray
    gru_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray
