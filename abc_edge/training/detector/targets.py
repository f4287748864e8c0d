"""The assignment of the detector's cells to words."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from abc_edge.bezier import compute_dimensions, sample_sides
from abc_edge.bezier.curves import compute_distances, extract_section
from abc_edge.training.detector.data import MOSAIC_HEIGHT, MOSAIC_WIDTH, Mosaic

# In pixels. The target score falls to 0 over this range: a smaller level detects such words.
_FADE_HEIGHTS = (64, 112)
# A cell predicts a word only this far along each way: in pixels, or in heights if that is more.
# The pipeline links the sections of a longer word.
_MAX_REACH, _MAX_REACH_HEIGHTS = 150, 4
# In heights. CJK text has no word whose ends a cell could find.
_MAX_CJK_REACH = 2.5
_CENTER_LINE_SEGMENTS = 6
_CLIPPING_SAMPLE_COUNT = 33


@dataclass(frozen=True)
class Targets:
    """All arrays but the first have one entry per positive cell."""

    is_background: np.ndarray
    """bool (images, rows, columns): the cells whose target score is 0."""
    cells: np.ndarray
    """(positives, 3): the image, row and column of each cell on a word's center line."""
    outlines: np.ndarray
    heights: np.ndarray
    size_weights: np.ndarray
    """1 for a word whose size suits this level, falling to 0."""
    cell_weights: np.ndarray
    """Lower for a word with more cells."""


def assign_targets(mosaics: Sequence[Mosaic], stride: int, order: int = 3) -> Targets:
    row_count, column_count = MOSAIC_HEIGHT // stride, MOSAIC_WIDTH // stride
    is_scored = np.ones((len(mosaics), row_count, column_count), np.uint8)
    for mask, mosaic in zip(is_scored, mosaics, strict=True):
        for polygon in mosaic.ignored_polygons:
            points = np.round((polygon / stride - 0.5) * 16).astype(np.int32)
            cv2.fillPoly(mask, [points], 0, shift=4)
    image_indices = [index for index, mosaic in enumerate(mosaics) for _ in mosaic.outlines]
    outlines = np.array([outline for mosaic in mosaics for outline in mosaic.outlines])
    outlines = outlines.reshape(-1, 2 * order + 2, 2)
    lengths, heights = compute_dimensions(outlines)
    # The radius reaches a cell's center even if a thin word lies between two rows.
    radii = np.maximum(0.33 * np.minimum(heights, 1.5 * lengths), 0.6 * stride)
    inset = np.minimum(radii / lengths, 0.49)
    sections = extract_section(outlines, inset, 1 - inset)
    top, bottom = sample_sides(sections, _CENTER_LINE_SEGMENTS + 1)
    center_lines = (top + bottom) / 2

    word_map, min_distances = np.full(is_scored.shape, -1), np.ones(is_scored.shape)
    for word_index, (line, radius) in enumerate(zip(center_lines, radii, strict=True)):
        x0, y0 = np.maximum((line.min(0) - radius) // stride, 0).astype(int)
        stops = (line.max(0) + radius) // stride + 1
        x1, y1 = np.clip(stops, 0, (column_count, row_count)).astype(int)
        xs, ys = (np.arange(x0, x1) + 0.5) * stride, (np.arange(y0, y1) + 0.5) * stride
        distances = _compute_polyline_distances(xs, ys, line) / radius
        window = np.s_[image_indices[word_index], y0:y1, x0:x1]
        is_closer = distances < min_distances[window]
        min_distances[window][is_closer] = distances[is_closer]
        word_map[window][is_closer] = word_index

    is_positive = word_map >= 0
    word_indices = word_map[is_positive]
    size_weights = np.interp(heights, _FADE_HEIGHTS, (1, 0))
    cells = np.argwhere(is_positive)
    is_cjk = [i in mosaic.cjk_indices for mosaic in mosaics for i in range(len(mosaic.outlines))]
    reaches = np.maximum(_MAX_REACH, _MAX_REACH_HEIGHTS * heights)
    reaches = np.where(is_cjk, _MAX_CJK_REACH * heights, reaches) / lengths
    return Targets(
        is_scored.astype(bool) & ~is_positive,
        cells,
        _clip_outlines(
            outlines[word_indices], (cells[:, :0:-1] + 0.5) * stride, reaches[word_indices]
        ),
        heights[word_indices],
        size_weights[word_indices],
        np.minimum((np.bincount(word_indices)[word_indices] / 12) ** -0.5, 2),
    )


def _clip_outlines(outlines: np.ndarray, centers: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """Return the section of each outline whose parameter t is within `reaches` of its cell's."""
    if (is_long := reaches < 1).any():
        top, bottom = sample_sides(outlines[is_long], _CLIPPING_SAMPLE_COUNT)
        nearest = compute_distances((top + bottom) / 2, centers[is_long, None]).argmin(1)
        bounds = nearest / (_CLIPPING_SAMPLE_COUNT - 1) + np.outer((-1, 1), reaches[is_long])
        outlines = outlines.copy()
        outlines[is_long] = extract_section(outlines[is_long], *bounds.clip(0, 1))
    return outlines


def _compute_polyline_distances(xs: np.ndarray, ys: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Return (len(ys), len(xs)): the distance of each grid point from `line` (points, 2)."""
    dx, dy = np.diff(line, axis=0).T
    x, y = xs[None, :, None] - line[:-1, 0], ys[:, None, None] - line[:-1, 1]
    projections = np.clip((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0, 1)
    return np.hypot(x - projections * dx, y - projections * dy).min(2)
