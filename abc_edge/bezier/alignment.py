"""BezierAlign on the native kernels. `sampling` has the NumPy definition."""

import numpy as np
from numpy.typing import ArrayLike

from abc_edge import _native
from abc_edge.errors import ImageError, OptionError


def bezier_align(image: np.ndarray, outlines: ArrayLike, height: int, width: int) -> np.ndarray:
    """Rectify each outline (words, control points, 2) of a uint8 image, without aliasing.

    Returns float32 (words, height, width), with a last axis of channels if the image has one.
    """
    validate_array(image, "uint8", (2, 3))
    points = _validate_outlines(outlines)
    crops = _native.align_pyramid(np.atleast_3d(image), points, height, width, [])
    return crops if image.ndim == 3 else crops[..., 0]


def bezier_align_features(
    features: np.ndarray,
    outlines: ArrayLike,
    height: int,
    width: int,
    scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
) -> np.ndarray:
    """Apply AdelaiDet's BezierAlign to a float32 feature map (rows, columns, channels).

    `scale` converts the coordinates of `outlines` to cells of the map. Returns float32
    (words, height, width, channels).
    """
    validate_array(features, "float32", (3,))
    points = _validate_outlines(outlines)
    return _native.align_features(features, points, height, width, scale, sampling_ratio, aligned)


def validate_array(array: np.ndarray, dtype: str, axis_counts: tuple[int, ...]) -> None:
    """Raise ImageError unless `array` is non-empty, of `dtype`, and has one of `axis_counts`."""
    expected = f"expected a {dtype} array with {' or '.join(map(str, axis_counts))} axes"
    if not isinstance(array, np.ndarray):
        raise ImageError(f"{expected}, got {type(array).__name__}")
    if array.dtype != dtype or array.ndim not in axis_counts or not array.size:
        raise ImageError(f"{expected}, got {array.dtype} of shape {array.shape}")


def _validate_outlines(outlines: ArrayLike) -> np.ndarray:
    points = np.asarray(outlines, np.float64)
    if points.shape == (0,):
        return points.reshape(0, 8, 2)
    if points.ndim != 3 or points.shape[1] not in (4, 6, 8, 10, 12) or points.shape[2] != 2:
        raise OptionError(
            f"expected outlines of shape (words, 8, 2) for cubic curves, got {points.shape}"
        )
    if not np.isfinite(points).all():
        raise OptionError("outlines must be finite, got NaN or infinity")
    return points
