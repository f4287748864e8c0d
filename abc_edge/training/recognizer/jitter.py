"""Random errors in outlines that imitate those of a detector."""

import numpy as np

from abc_edge.bezier import compute_dimensions
from abc_edge.bezier.curves import extract_section, join_sides, split_sides

_END_OUTLIER_PROBABILITY = 0.14
_SHEAR_STD = 0.13


def jitter_outlines(
    outlines: np.ndarray,
    is_jittered: np.ndarray,
    margin: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `outlines` (words, control points, 2) with noise where `is_jittered` (words,) is true.

    An end is shortened by at most `margin`, in text heights, which cropping adds back.
    """
    count, point_count = len(outlines), outlines.shape[1] // 2
    lengths, heights = compute_dimensions(outlines)
    strengths = rng.uniform(0.3, 1.35, count) * is_jittered

    def sample_noise(std: float | np.ndarray, size: int = 1) -> np.ndarray:
        return (rng.normal(size=(size, count)) * std * strengths).T[..., None]

    extensions = sample_noise(0.12, 2)[..., 0]
    is_outlier = (rng.random((count, 2)) < _END_OUTLIER_PROBABILITY) * is_jittered[:, None]
    extensions += is_outlier * rng.uniform(-margin, margin / 2, (count, 2))
    extensions = np.clip(extensions, -margin, 1) * np.minimum(heights / lengths, 1)[:, None]
    top, bottom = split_sides(extract_section(outlines, -extensions[:, 0], 1 + extensions[:, 1]))
    up = top - bottom
    forward = np.stack([-up[..., 1], up[..., 0]], -1)
    is_inner = np.pad(np.ones(point_count - 2), 1)[:, None]
    shift = up * (sample_noise(0.04) + sample_noise(0.05, point_count) * (1 + is_inner))
    shift += forward * is_inner * sample_noise(0.025 * lengths / heights, point_count)
    shear = forward * (sample_noise(_SHEAR_STD) + sample_noise(_SHEAR_STD / 2, point_count)) / 2
    # A line's outline covers its tallest word, and a user's box is looser still.
    looseness = (rng.exponential(0.04, count) * is_jittered)[:, None, None]
    growth = up * (looseness + sample_noise(0.04) + sample_noise(0.03, point_count))
    return join_sides(top + shift + shear + growth, bottom + shift - shear - growth)
