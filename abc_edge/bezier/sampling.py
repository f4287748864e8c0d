"""The reference definitions of both kinds of BezierAlign, in NumPy."""

from collections.abc import Sequence

import numpy as np

from abc_edge.bezier.curves import (
    compute_bernstein_basis,
    compute_distances,
    sample_sides,
    split_sides,
)

SUBPIXEL_RESOLUTION = 1024
"""Sample positions per pixel. float32 is exact on this grid, so all backends agree on them."""
_MAX_PYRAMID_LEVEL = 11


def align_image(image: np.ndarray, outline: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return a float64 crop (height, width, channels) by the pyramid rule.

    Each cell averages 2x2 samples of the pyramid level at which it spans 1 to 2 pixels.
    """
    top, bottom = sample_sides(outline, 9)
    length = max(compute_distances(side[1:], side[:-1]).sum() for side in (top, bottom))
    cell_size = max(length / width, compute_distances(top, bottom).max() / height)
    block_size = 2 ** int(np.clip(np.ceil(np.log2(max(cell_size, 1))) - 1, 0, _MAX_PYRAMID_LEVEL))
    level = image.astype(np.float64)
    for axis in (0, 1):
        starts = np.arange(0, image.shape[axis], block_size)
        counts = np.diff(starts, append=image.shape[axis]).reshape(-1, *[1] * (2 - axis))
        level = np.add.reduceat(level, starts, axis) / counts

    u, v = ((np.arange(2 * n) + 0.5) / (2 * n) for n in (width, height))
    top, bottom = np.rint(
        compute_grid_points(outline * SUBPIXEL_RESOLUTION / block_size, u, np.arange(2))
    )
    offsets = np.rint(v[:, None, None].astype(np.float32) * (bottom - top).astype(np.float32))
    samples = _interpolate_bilinear(level, (top + offsets) / SUBPIXEL_RESOLUTION - 0.5)
    return samples.reshape(height, 2, width, 2, -1).mean((1, 3))


def align_features(
    features: np.ndarray, outline: np.ndarray, height: int, width: int
) -> np.ndarray:
    """Return a crop by AdelaiDet's rule, one sample per cell. `outline` is in feature cells."""
    points = (
        compute_grid_points(outline, np.arange(width) / width, np.arange(height) / height) - 0.5
    )
    is_inside = ((points >= -1) & (points <= features.shape[1::-1])).all(2, keepdims=True)
    return _interpolate_bilinear(features, points) * is_inside


def select_levels(outlines: np.ndarray, heights: Sequence[float]) -> np.ndarray:
    """Return the number of `heights` that the length of each outline's first edge reaches."""
    return np.searchsorted(
        heights, compute_distances(outlines[..., 0, :], outlines[..., -1, :]), "right"
    )


def compute_grid_points(outlines: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Return the points (..., len(v), len(u), 2) at `u` along the curves and `v` between them."""
    basis = compute_bernstein_basis(outlines.shape[-2] // 2 - 1, u)
    top, bottom = ((basis @ side)[..., None, :, :] for side in split_sides(outlines))
    return top + v[:, None, None] * (bottom - top)


def _interpolate_bilinear(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Pixel centers have integer coordinates, and the border is replicated."""
    last = np.array(image.shape[1::-1]) - 1
    points = np.clip(points, 0, last)
    low = points.astype(int)
    (x0, y0), (x1, y1) = low.transpose(2, 0, 1), np.minimum(low + 1, last).transpose(2, 0, 1)
    fx, fy = np.split(points - low, 2, axis=2)
    upper = image[y0, x0] * (1 - fx) + image[y0, x1] * fx
    lower = image[y1, x0] * (1 - fx) + image[y1, x1] * fx
    return upper * (1 - fy) + lower * fy
