"""FCOS decoding: candidate cells to detections, as AdelaiDet computes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abc_edge.graph.config import AbcNetDetectionConfig
from abc_edge.graph.interpreter import sigmoid
from abc_edge.runtime.backends.base import Candidates
from abc_edge.runtime.pipelines.records import Detections

SCORE, CENTERNESS, BOX, CURVES = 0, 1, slice(2, 6), slice(6, None)
"""The channels of a prediction. Distances are from the cell's center, in strides."""


@dataclass(frozen=True, eq=False)
class BoxDetections(Detections):
    boxes: np.ndarray
    """(words, 4): left, top, right and bottom."""


def decode_detections(
    candidates: Sequence[Candidates], config: AbcNetDetectionConfig
) -> BoxDetections:
    """Decode each level and apply box NMS. Returns input pixels, by descending score."""
    levels = [_decode_level(*pair, config) for pair in zip(candidates, config.strides, strict=True)]
    outlines, scores, boxes = (np.concatenate(arrays) for arrays in zip(*levels, strict=True))
    kept: list[int] = []
    pending = np.argsort(-scores, kind="stable")
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    # Beyond `max_words`, only a tie with the last word is kept.
    while len(pending) and (len(kept) < config.max_words or scores[pending[0]] == scores[kept[-1]]):
        best, others = pending[0], pending[1:]
        kept.append(best)
        ends = np.minimum(boxes[best, 2:], boxes[others, 2:])
        intersections = (ends - np.maximum(boxes[best, :2], boxes[others, :2])).clip(0).prod(1)
        unions = areas[best] + areas[others] - intersections
        pending = others[intersections <= config.max_overlap * unions]
    return BoxDetections(outlines[kept], scores[kept], boxes[kept])


def select_visible(detections: BoxDetections, image_size: tuple[int, ...]) -> Detections:
    """Drop the detections whose box lies entirely in the padding or outside the image."""
    corners = np.clip(detections.boxes.reshape(-1, 2, 2), 0, image_size)
    return detections.select((corners[:, 1] > corners[:, 0]).all(1))


def _decode_level(
    candidates: Candidates, stride: int, config: AbcNetDetectionConfig
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the outlines, scores and boxes of the level's best cells."""
    is_candidate = sigmoid(candidates.predictions[:, SCORE]) > config.cell_threshold
    predictions = candidates.predictions[is_candidate].astype(np.float64)
    quality = sigmoid(predictions[:, SCORE]) * sigmoid(predictions[:, CENTERNESS])
    finite = np.flatnonzero(np.isfinite(predictions).all(1))
    best = finite[np.argsort(-quality[finite], kind="stable")[: config.max_cells_per_level]]
    centers, predictions = candidates.cells[is_candidate][best] + 0.5, predictions[best]
    boxes = np.tile(centers, 2) + predictions[:, BOX].clip(0) * (-1, -1, 1, 1)
    point_count = (predictions.shape[1] - CURVES.start) // 2
    offsets = predictions[:, CURVES].reshape(len(best), point_count, 2)
    return (centers[:, None] + offsets) * stride, np.sqrt(quality[best]), boxes * stride
