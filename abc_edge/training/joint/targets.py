"""The targets of the FCOS head and of the recognizer, as AdelaiDet computes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from abc_edge.graph.config import AbcNetDetectionConfig
from abc_edge.runtime.backends.base import select_candidates
from abc_edge.runtime.pipelines.abcnet.detection import decode_detections
from abc_edge.training.data.matching import find_nearest_labels

_CENTER_RADIUS_STRIDES = 1.5
# Level i gets the boxes whose farthest side is from the i-th of these to the next, in pixels.
_LEVEL_BOUNDS = (0, 64, 128, 256, 512, np.inf)
_ADAPTIVE_SCORE_THRESHOLD = 0.7


@dataclass(frozen=True)
class GroundTruth:
    """The words of one image, in its pixels."""

    boxes: np.ndarray
    """(words, 4): left, top, right and bottom."""
    outlines: np.ndarray
    class_ids: np.ndarray
    """(words, max text length), padded with the end-of-text class."""
    illegible_boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    """Areas that are neither words nor background."""


@dataclass(frozen=True)
class FcosTargets:
    """Cells are indexed by image, level, row and column, flattened. Distances are in strides."""

    positive_indices: np.ndarray
    boxes: np.ndarray
    """(positives, 4): the distances to the sides of the box."""
    curves: np.ndarray
    """(positives, 2 * control points): the offsets of the control points."""
    is_scored: np.ndarray
    """(cells,): whether the cell contributes to the score loss."""


def assign_targets(
    truths: Sequence[GroundTruth], map_sizes: Sequence[Sequence[int]], strides: Sequence[int]
) -> FcosTargets:
    """Assign each cell the smallest word that suits it. `map_sizes` are (rows, columns)."""
    grids = [np.mgrid[:rows, :columns][::-1].reshape(2, -1).T for rows, columns in map_sizes]
    levels = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
    cell_strides = np.array(strides)[levels, None]
    centers = (np.concatenate(grids) + 0.5) * cell_strides
    min_distance, max_distance = np.array(_LEVEL_BOUNDS)[[levels, levels + 1], None]

    def compute_side_distances(boxes: np.ndarray) -> np.ndarray:
        return (np.tile(centers, 2)[:, None] - boxes) * (1, 1, -1, -1)

    image_targets = []
    for image_index, truth in enumerate(truths):
        distances, (low, high) = compute_side_distances(truth.boxes), np.hsplit(truth.boxes, 2)
        center_distances = np.abs(centers[:, None] - (low + high) / 2).max(2)
        is_central = center_distances < _CENTER_RADIUS_STRIDES * cell_strides
        is_in_range = (distances.max(2) >= min_distance) & (distances.max(2) <= max_distance)
        is_match = is_central & (distances.min(2) > 0) & is_in_range
        cells = np.flatnonzero(is_match.any(1))
        words = np.where(is_match[cells], (high - low).prod(1), np.inf).argmin(1)
        curves = (truth.outlines[words] - centers[cells, None]).reshape(-1, truth.outlines[0].size)
        is_illegible = (compute_side_distances(truth.illegible_boxes).min(2) > 0).any(1)
        scaled = distances[cells, words] / cell_strides[cells], curves / cell_strides[cells]
        is_scored = is_match.any(1) | ~is_illegible
        image_targets.append((cells + image_index * len(centers), *scaled, is_scored))
    return FcosTargets(*map(np.concatenate, zip(*image_targets, strict=True)))


def add_detected_words(
    truths: Sequence[GroundTruth], maps: Sequence[Tensor], config: AbcNetDetectionConfig
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each image's outlines and class ids: its labels, then its detections in `maps`."""
    config, words = config.replace(cell_threshold=_ADAPTIVE_SCORE_THRESHOLD), []
    # One copy of all levels waits for the device once.
    cells = torch.cat([level.detach().flatten(2) for level in maps], 2).float().cpu()
    parts = cells.split([level.shape[2:].numel() for level in maps], 2)
    arrays = [
        part.reshape(level.shape).permute(0, 2, 3, 1).contiguous().numpy()
        for part, level in zip(parts, maps, strict=True)
    ]
    for truth, *levels in zip(truths, *arrays, strict=True):
        candidates = [select_candidates(level, config.cell_threshold) for level in levels]
        outlines = decode_detections(candidates, config).outlines
        ids = truth.class_ids[find_nearest_labels(outlines, truth.outlines)]
        words.append(
            (np.concatenate([truth.outlines, outlines]), np.concatenate([truth.class_ids, ids]))
        )
    return words
