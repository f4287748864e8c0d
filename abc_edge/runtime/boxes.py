"""Validation of the boxes that `Spotter.recognize` takes, and their conversion to outlines."""

from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from abc_edge.bezier import change_order, fit_box, fit_polygon
from abc_edge.errors import OptionError
from abc_edge.runtime.results import Detection, Line, Word

Box = ArrayLike | Word | Detection | Line
MAX_BOXES = 10_000
MAX_POLYGON_POINTS = 10_000
_MAX_COORDINATE = 1e7
_EXPECTED_BOX = "(left, top, right, bottom), points (count, 2), a Word, a Detection or a Line"


def convert_boxes(boxes: Iterable[Box], order: int) -> np.ndarray:
    """Return float64 outlines (boxes, 2 * order + 2, 2). Raises OptionError, naming the box.

    2 * order + 2 points are taken as control points if they run clockwise from a corner of the
    text, and any other points as a polygon.
    """
    if isinstance(boxes, str | bytes) or not isinstance(boxes, Iterable):
        raise OptionError(f"boxes must be a list of boxes, got {type(boxes).__name__}")
    items: Sequence[Box] = list(islice(boxes, MAX_BOXES + 1))
    if len(items) > MAX_BOXES:
        raise OptionError(f"boxes exceeds the limit of {MAX_BOXES:,}")
    if items and isinstance(items[0], Real):
        raise OptionError("boxes must be a list of boxes, got numbers: pass one box as [box]")
    outlines = [_convert_box(box, order, f"boxes[{index}]") for index, box in enumerate(items)]
    return np.reshape(outlines, (len(items), 2 * order + 2, 2))


def _convert_box(box: Box, order: int, name: str) -> np.ndarray:
    if isinstance(box, Word | Detection | Line):
        return change_order(box.bezier, order)
    try:
        values = np.asarray(box, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise OptionError(f"{name} must be {_EXPECTED_BOX}, got {repr(box)[:60]}") from error
    if values.ndim == 3 and values.shape[1] == 1:  # An OpenCV contour.
        values = values[:, 0]
    is_polygon = values.shape[1:] == (2,) and 2 <= len(values) <= MAX_POLYGON_POINTS
    if not (is_polygon or values.shape == (4,)):
        raise OptionError(f"{name} must be {_EXPECTED_BOX}, got shape {values.shape}")
    if not (np.abs(values) < _MAX_COORDINATE).all():
        raise OptionError(f"{name} must have finite coordinates within {_MAX_COORDINATE:,.0f}")
    if is_polygon:
        outline = fit_polygon(values, order)
        corners = [0, order, order + 1, -1]
        is_bezier = values.shape == outline.shape and np.allclose(values[corners], outline[corners])
        return values if is_bezier else outline
    left, top, right, bottom = values.tolist()
    if right < left or bottom < top:
        raise OptionError(
            f"{name} must be (left, top, right, bottom), not a width and a height, "
            f"got ({left:g}, {top:g}, {right:g}, {bottom:g})"
        )
    return fit_box(left, top, right, bottom, order)
