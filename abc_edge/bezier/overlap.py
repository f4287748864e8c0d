"""Overlap and NMS on the polygons of curved outlines."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from abc_edge import _native
from abc_edge.bezier.curves import to_polygon
from abc_edge.bezier.fit import compute_signed_area


def compute_intersection_areas(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the intersection areas (first, second) of polygons with any point counts."""
    return _native.compute_intersection_areas(list(first), list(second))


def compute_outline_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the IoU matrix (first, second) of outlines (words, control points, 2)."""
    return compute_polygon_iou(
        *(
            list(to_polygon(outlines, _native.OVERLAP_POINTS_PER_SIDE))
            for outlines in (first, second)
        )
    )


def compute_polygon_iou(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """Return the IoU matrix (first, second) of polygons with any point counts."""
    return compute_iou(
        compute_intersection_areas(first, second), compute_areas(first), compute_areas(second)
    )


def compute_areas(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """Return the unsigned area of each polygon (points, 2)."""
    return np.array([abs(compute_signed_area(polygon)) for polygon in polygons])


def compute_iou(
    intersections: np.ndarray, first_areas: np.ndarray, second_areas: np.ndarray
) -> np.ndarray:
    """Return the IoU matrix, from the intersection areas and the areas of both sets."""
    return intersections / np.maximum(first_areas[:, None] + second_areas - intersections, 1e-9)


def group_by_overlap(
    outlines: np.ndarray, threshold: float, of_smaller: bool = False, ranks: ArrayLike | None = None
) -> np.ndarray:
    """Return the index of each outline's group leader. They are taken by `ranks`, or in order.

    An outline that overlaps no earlier leader by more than `threshold` is a leader itself. Overlap
    is the IoU, or with `of_smaller` the shared fraction of the smaller outline.
    """
    return _native.group_by_overlap(outlines, ranks, threshold, of_smaller)


def suppress(
    outlines: np.ndarray, scores: ArrayLike, threshold: float, of_smaller: bool = False
) -> np.ndarray:
    """Apply NMS to outlines, and return the indices of the survivors by descending score."""
    return _native.suppress(outlines, scores, threshold, of_smaller)
