"""Tensor types, the node base class, and type inference."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from abc_edge.utils.schema import Record, require

DType = Literal["uint8", "int8", "int32", "float32"]
Pair = tuple[int, int]

INT8_LIMIT = 127
MAX_CHANNELS = 2**14
MAX_WINDOW_SIZE = 2**16


def get_qmax(bits: int) -> int:
    """Return the largest quantized magnitude. At 8 bits it is 127, which all int8 kernels take."""
    return min(2**bits - 1, INT8_LIMIT)


@dataclass(frozen=True)
class TensorType:
    dtype: DType
    height: int
    width: int
    channels: int
    qmax: int = 0
    """The largest magnitude of a uint8 or int8 tensor."""

    @property
    def is_quantized(self) -> bool:
        """Whether it holds activations that an integer convolution accepts."""
        return self.dtype == "uint8" and self.qmax <= INT8_LIMIT

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels


class Node(Record, frozen=True, eq=False, tag_field="op"):
    """An operator of a network. A subclass's `tag` is its name in model files."""

    name: str
    inputs: tuple[int, ...]
    arity: ClassVar[int] = 1

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        """Return the output type. Raises ValueError if the node or its inputs are invalid."""
        raise NotImplementedError

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that hold arrays, by Python name."""
        fields = ((name, getattr(self, name)) for name in self.__struct_fields__)
        return {name: value for name, value in fields if isinstance(value, np.ndarray)}

    def check_values(self) -> None:
        """Raise ValueError for an invalid array element.

        It scans whole arrays, so it is separate from `infer_type`, which runs for each input size.
        """
        for name, array in self.arrays.items():
            is_finite = array.dtype != np.float32 or bool(np.isfinite(array).all())
            require(is_finite, f"{name} must be finite, got NaN or infinity")


Network = tuple[Node, ...]


def infer_types(network: Network, input_type: TensorType) -> list[TensorType]:
    """Return the type of every tensor. Raises ValueError, naming the first invalid node."""
    types = [input_type]
    for node in network:
        with _prefix_errors(node):
            require(
                len(node.inputs) == node.arity,
                f"expected {node.arity} inputs, got {len(node.inputs)}",
            )
            require(
                all(0 <= index < len(types) for index in node.inputs),
                f"inputs must be tensors 0 to {len(types) - 1}, got {node.inputs}",
            )
            types.append(node.infer_type(*(types[index] for index in node.inputs)))
            channels = types[-1].channels
            require(
                1 <= channels <= MAX_CHANNELS,
                f"expected 1 to {MAX_CHANNELS} output channels, got {channels}",
            )
    return types


def check_values(network: Network) -> None:
    """Raise ValueError, naming the first node that has an invalid array element."""
    for node in network:
        with _prefix_errors(node):
            node.check_values()


@contextmanager
def _prefix_errors(node: Node) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{type(node).__name__} {node.name[:60]!r}: {error}") from error


def validate_qmax(qmax: int) -> int:
    require(1 <= qmax <= INT8_LIMIT, f"qmax must be from 1 to {INT8_LIMIT}, got {qmax}")
    return qmax


def check_array(name: str, array: np.ndarray, dtype: str, shape: tuple[int, ...]) -> None:
    actual = f"{array.dtype} {array.shape}"
    require(actual == f"{dtype} {shape}", f"{name} must be {dtype} {shape}, got {actual}")


def require_floats(*tensors: TensorType) -> None:
    for tensor in tensors:
        require(tensor.dtype == "float32", f"expected a float32 input, got {tensor.dtype}")


def infer_convolution_type(
    x: TensorType, weights: np.ndarray, dtype: str, stride: Pair, padding: int
) -> TensorType:
    """Validate a convolution's weights, and return its output type as float32."""
    require(
        weights.ndim == 4,
        f"weights must have the axes (outputs, rows, columns, inputs), got {weights.shape}",
    )
    output_channels, rows, columns, _ = weights.shape
    check_array("weights", weights, dtype, (output_channels, rows, columns, x.channels))
    window_size = rows * columns * x.channels
    require(
        window_size <= MAX_WINDOW_SIZE,
        f"a window may have {MAX_WINDOW_SIZE} values, got {window_size}",
    )
    size = infer_output_size(x, (rows, columns), stride, padding)
    return TensorType("float32", *size, output_channels)


def infer_output_size(x: TensorType, kernel: Pair, stride: Pair, padding: int) -> Pair:
    """Return the (height, width) that a sliding window produces."""
    require(
        all(1 <= size <= 64 for size in kernel + stride),
        f"kernel and stride must be from 1 to 64, got {kernel} and {stride}",
    )
    require(0 <= padding <= 32, f"padding must be from 0 to 32, got {padding}")
    last_y, last_x = x.height + 2 * padding - kernel[0], x.width + 2 * padding - kernel[1]
    require(
        min(last_y, last_x) >= 0,
        f"the input of {x.height}x{x.width} is smaller than the kernel {kernel}",
    )
    return last_y // stride[0] + 1, last_x // stride[1] + 1
