"""Nodes without learned weights: sampling, pooling, resizing and combination."""

from dataclasses import replace
from typing import ClassVar, Literal

from msgspec import field

from abc_edge.graph.nodes.base import (
    Network,
    Node,
    Pair,
    TensorType,
    infer_output_size,
    require_floats,
    validate_qmax,
)
from abc_edge.utils.schema import FiniteFloat, require


class BezierAlign(Node, frozen=True, tag="bezier_align"):
    """Rectifies an outline of the image to a crop. The caller chooses the crop size."""

    sampling: Literal["pyramid"]
    channel_weights: tuple[FiniteFloat, ...] = field(name="mix")
    """The weight of each image channel in a gray crop. If empty, the crop keeps all channels."""

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require(self.inputs == (0,), f"the input must be tensor 0, got {self.inputs}")
        require(
            len(self.channel_weights) in (0, x.channels),
            f"expected 0 or {x.channels} channel weights, got {len(self.channel_weights)}",
        )
        return TensorType("float32", x.height, x.width, 1 if self.channel_weights else x.channels)


class FeatureAlign(Node, frozen=True, tag="feature_align"):
    """AdelaiDet's BezierAlign on a feature map of the detector, with one sample per cell."""

    sources: tuple[int, ...]
    strides: tuple[int, ...]
    heights: tuple[FiniteFloat, ...]
    """An outline whose first edge is at least the i-th of these, in pixels, reads source i + 1."""

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        counts = {len(self.sources), len(self.strides), len(self.heights) + 1}
        require(
            len(counts) == 1 and min(self.strides) >= 1,
            f"{len(self.sources)} sources need as many positive strides and one height fewer, "
            f"got {self.strides} and {self.heights}",
        )
        require(
            list(self.heights) == sorted(self.heights),
            f"heights must be ascending, got {self.heights}",
        )
        require_floats(x)
        return x


def get_input_index(network: Network) -> int:
    """Return the tensor that an executor takes as input: 1 after an alignment node, else 0."""
    return int(isinstance(network[0], BezierAlign | FeatureAlign))


class Add(Node, frozen=True, tag="add"):
    """A weighted sum of float32 tensors, or of 8-bit tensors requantized to `[0, qmax]`."""

    weights: tuple[FiniteFloat, FiniteFloat]
    qmax: int = field(default=0, name="highest")
    arity: ClassVar[int] = 2

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require(x.shape == others[0].shape, f"shapes {x.shape} and {others[0].shape} differ")
        if x.dtype == others[0].dtype == "float32":
            return x
        terms_fit = all(term.is_quantized or term.dtype == "int8" for term in (x, *others))
        require(
            terms_fit,
            f"expected two float32 or two quantized inputs, got {x.dtype} and {others[0].dtype}",
        )
        return replace(x, dtype="uint8", qmax=validate_qmax(self.qmax))


class MaxPool(Node, frozen=True, tag="max_pool"):
    kernel: Pair
    stride: Pair
    padding: int

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require(
            x.is_quantized or x.dtype == "float32",
            f"expected a quantized or float32 input, got {x.dtype}",
        )
        require(
            x.is_quantized or self.padding < min(self.kernel),
            f"padding must be smaller than the kernel {self.kernel}, got {self.padding}",
        )
        height, width = infer_output_size(x, self.kernel, self.stride, self.padding)
        return replace(x, height=height, width=width)


class Upsample(Node, frozen=True, tag="enlarge"):
    """Nearest-neighbor upsampling by an integer factor."""

    factor: int

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require(1 <= self.factor <= 64, f"factor must be from 1 to 64, got {self.factor}")
        return replace(x, height=x.height * self.factor, width=x.width * self.factor)


class UpsampleTo(Node, frozen=True, tag="enlarge_to"):
    """Nearest-neighbor resizing of the second input to the size of the first."""

    arity: ClassVar[int] = 2

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x, *others)
        return replace(x, channels=others[0].channels)


class Concatenate(Node, frozen=True, tag="concatenate"):
    arity: ClassVar[int] = 2

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x, *others)
        require(
            x.shape[:2] == others[0].shape[:2],
            f"input sizes {x.shape[:2]} and {others[0].shape[:2]} differ",
        )
        return replace(x, channels=x.channels + others[0].channels)


class Coordinates(Node, frozen=True, tag="coordinates"):
    """Two channels of x and y coordinates, each from -1 to 1 across the input."""

    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        return TensorType("float32", x.height, x.width, 2)


class ColumnMean(Node, frozen=True, tag="column_mean"):
    def infer_type(self, x: TensorType, *others: TensorType) -> TensorType:
        require_floats(x)
        return replace(x, height=1)
