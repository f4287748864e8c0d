"""BezierAlign and the low-bit convolution, for programs that embed only these operators."""

import operator

import numpy as np
from numpy.typing import ArrayLike

from abc_edge import _native
from abc_edge.bezier.alignment import bezier_align, bezier_align_features, validate_array
from abc_edge.errors import ImageError, OptionError
from abc_edge.graph import nodes
from abc_edge.runtime.backends.native import build_program, select_kernel

__all__ = ["LowBitConvolution", "bezier_align", "bezier_align_features"]


class LowBitConvolution:
    """An exact integer convolution on this machine's fastest kernel. Weights are packed once.

    Args:
        weights: Integers (outputs, rows, columns, inputs). Below 8 bits they are odd, with a
            magnitude of at most 2^bits - 1; at 8 bits, any with a magnitude of at most 127.
        bits: 1, 2, 3, 4 or 8, for both weights and activations.
        stride: The stride along both axes.
        padding: The zero padding on each edge.
        bias: One integer per output channel, added to its accumulators.
        multipliers: One per output channel. If given, the accumulators are multiplied by them,
            rounded half to even and clamped to uint8 activations. Otherwise the result is int32.
        threads: The number of threads.
    """

    def __init__(
        self,
        weights: ArrayLike,
        bits: int = 4,
        stride: int = 1,
        padding: int = 0,
        bias: ArrayLike | None = None,
        multipliers: ArrayLike | None = None,
        threads: int = 1,
    ) -> None:
        try:
            filters = np.atleast_1d(_cast_exactly("weights", weights, np.int8))
            output_channels, self._input_channels = filters.shape[0], filters.shape[-1]
            self._qmax = nodes.get_qmax(bits)
            scales = np.ones(output_channels) if multipliers is None else multipliers
            node = nodes.Convolution(
                "low-bit",
                (0,),
                filters,
                _cast_exactly(
                    "bias", np.zeros(output_channels) if bias is None else bias, np.int32
                ),
                np.asarray(scales, np.float32),
                bits,
                (operator.index(stride),) * 2,
                operator.index(padding),
                "int32" if multipliers is None else "uint8",
                0 if multipliers is None else self._qmax,
            )
            input_type = nodes.TensorType("uint8", 64, 64, self._input_channels, self._qmax)
            nodes.infer_types((node,), input_type)
            nodes.check_values((node,))
            self._program = build_program((node,), input_type, select_kernel())
            self._pool = _native.ThreadPool(threads)
        except (TypeError, ValueError) as error:
            raise OptionError(str(error)) from error

    def __call__(self, activations: np.ndarray, /) -> np.ndarray:
        """Convolve uint8 activations (rows, columns, inputs) of at most min(2^bits - 1, 127)."""
        validate_array(activations, "uint8", (3,))
        if activations.shape[2] != self._input_channels or activations.max() > self._qmax:
            raise ImageError(
                f"expected {self._input_channels} channels of values up to {self._qmax}, "
                f"got {activations.shape[2]} of values up to {activations.max()}"
            )
        return self._program.run(self._pool, [np.ascontiguousarray(activations)])[0]


def _cast_exactly(name: str, values: ArrayLike, dtype: type[np.integer]) -> np.ndarray:
    converted = np.asarray(values).astype(dtype)
    if not np.array_equal(converted, values):
        invalid = np.asarray(values)[converted != values].flat[0]
        raise ValueError(f"{name} must be integers that fit {converted.dtype}, got {invalid}")
    return converted
