"""Vertical CJK text. A line's crop shows its letters rotated, so each is read from its own crop."""

import numpy as np

from abc_edge.bezier import change_order, rotate_180
from abc_edge.bezier.curves import compute_bernstein_basis, split_sides
from abc_edge.runtime.pipelines.records import Detections

# A letter's center is within this many steps of its cell's.
_MAX_CENTER_OFFSET = 2
_MIN_COLUMN_SLOPE = 2.5
_IMPOSSIBLE_LOGIT = -1e4


def orient_downward(detections: Detections) -> Detections:
    """Reverse the outlines that run upward. The detector predicts a column in that direction."""
    outlines = detections.outlines
    top, _ = split_sides(outlines)
    dx, dy = (top[:, -1] - top[:, 0]).T
    is_upward = -dy > _MIN_COLUMN_SLOPE * np.abs(dx)
    reversed_outlines = np.where(is_upward[:, None, None], rotate_180(outlines), outlines)
    return Detections(reversed_outlines, detections.scores)


def find_stacked_runs(logits: np.ndarray, stacked_class: int, blank: int) -> np.ndarray:
    """Return (letters, 2): the start and stop of each run of steps of `stacked_class`."""
    is_stacked = logits[:, : blank + 1].argmax(1) == stacked_class
    return np.flatnonzero(np.diff(is_stacked, prepend=False, append=False)).reshape(-1, 2)


def make_cells(outline: np.ndarray, parameters: np.ndarray, margin_across: float) -> np.ndarray:
    """Return the upright outlines of the letters at the curve `parameters` of a line's crop.

    The top of the crop is the right side of its letters.
    """
    order = len(outline) // 2 - 1
    basis = compute_bernstein_basis(order, parameters)
    top, bottom = (basis @ side @ [1, 1j] for side in split_sides(outline))
    centers, rightward = (top + bottom) / 2, (top - bottom) / (2 + 4 * margin_across)
    downward = rightward * 1j
    if len(centers) > 1:
        pitch = np.median(np.abs(np.diff(centers)))
        downward *= np.minimum(pitch / np.maximum(2 * np.abs(downward), 1e-6), 1)
    corners = centers + np.outer((-1, 1, 1, -1), rightward) + np.outer((-1, -1, 1, 1), downward)
    return change_order(np.stack([corners.T.real, corners.T.imag], 2), order)


def insert_letters(
    logits: np.ndarray, runs: np.ndarray, cells: list[np.ndarray], stacked_class: int, blank: int
) -> np.ndarray:
    """Return `logits` with each of `runs` replaced by the letter in the logits of its cell."""
    logits = logits.copy()
    for (start, stop), cell in zip(runs.tolist(), cells, strict=True):
        first = max(len(cell) // 2 - _MAX_CENTER_OFFSET, 0)
        central = cell[first : len(cell) - first]
        margins = central[:, :blank].max(1) - central[:, blank]
        logits[start:stop] = central[margins.argmax()]
        logits[start:stop, blank] = _IMPOSSIBLE_LOGIT
    logits[:, stacked_class] = _IMPOSSIBLE_LOGIT
    return logits
