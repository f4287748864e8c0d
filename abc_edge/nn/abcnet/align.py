"""BezierAlign on feature maps, as in AdelaiDet. It is differentiable in the maps only."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from abc_edge.bezier.curves import split_sides
from abc_edge.bezier.sampling import compute_grid_points, select_levels
from abc_edge.nn.precision import copy_like, copy_to_device

STRIDES = (4, 8, 16)
MIN_HEIGHTS = (96.0, 192.0)
"""The word heights, in pixels, from which the second and the third level are sampled."""


def align_levels(
    levels: Sequence[Tensor], outlines: Sequence[np.ndarray], height: int, width: int
) -> Tensor:
    """Return crops (words, C, height, width) in the order of `outlines`, one array per image.

    `levels` are (images, C, H, W) at `STRIDES`. A word's height selects its level.
    """
    crops, word_indices, offset = [], [], 0
    for image_index, image_outlines in enumerate(outlines):
        level_indices = select_levels(image_outlines, MIN_HEIGHTS)
        # A level without words is sampled too, so that all processes use the same parameters.
        for index, (level, stride) in enumerate(zip(levels, STRIDES, strict=True)):
            selected = np.flatnonzero(level_indices == index)
            features = level[image_index]
            crops.append(
                bezier_align(features, image_outlines[selected], height, width, 1 / stride)
            )
            word_indices.append(offset + selected)
        offset += len(image_outlines)
    return torch.cat(crops)[
        copy_to_device(np.concatenate(word_indices).argsort(), levels[0].device)
    ]


def bezier_align(
    features: Tensor,
    outlines: np.ndarray,
    height: int,
    width: int,
    scale: float,
    sampling_ratio: int = 1,
    aligned: bool = True,
) -> Tensor:
    """Sample crops (words, C, height, width) from `features` (C, H, W) at `outlines * scale`."""
    points, weights = _compute_samples(outlines * scale, height, width, sampling_ratio, aligned)
    size = np.array(features.shape[:0:-1])
    weights = weights * ((points >= -1) & (points <= size)).all(-1)
    features = features.to(torch.promote_types(features.dtype, torch.float32))
    grid = copy_like((2 * points + 1) / size - 1, features)
    samples = F.grid_sample(features[None], grid.flatten(0, 2)[None], "bilinear", "border", False)
    weighted = samples.reshape(len(features), *weights.shape) * copy_like(weights, grid)
    return weighted.sum(-1).transpose(0, 1)


def _compute_samples(
    outlines: np.ndarray, height: int, width: int, sampling_ratio: int, aligned: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return points (words, height, width, samples, 2) and their weights, 0 for padding."""
    centers = compute_grid_points(outlines, np.arange(width) / width, np.arange(height) / height)
    spans = np.maximum(*(np.abs(side[:, -1] - side[:, 0]) for side in split_sides(outlines)))
    bin_sizes = (spans if aligned else np.maximum(spans, 1)) / (width, height)
    counts = np.full_like(bin_sizes, sampling_ratio) if sampling_ratio else np.ceil(bin_sizes)
    counts = counts[:, None]
    max_counts = counts.max((0, 1), initial=1).astype(int)
    indices = np.mgrid[: max_counts[0], : max_counts[1]].reshape(2, -1).T
    is_used, counts = (indices < counts).all(2), np.maximum(counts, 1)
    offsets = ((indices + 0.5) / counts - 0.5) * bin_sizes[:, None] - 0.5 * aligned
    weights = is_used / counts.prod(2)
    return centers[..., None, :] + offsets[:, None, None], weights[:, None, None]
