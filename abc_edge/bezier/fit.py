"""Outlines from boxes and polygons, by the least-squares fit of the paper's section 3.1.1."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from abc_edge.bezier.curves import compute_bernstein_basis, compute_distances, join_sides

# The label's own end edges are kept unless they cost this much more than the best pair.
_GIVEN_ORDER_COST_MARGIN = 1.2
_MAX_END_CANDIDATES = 16


def fit_curve(points: np.ndarray, order: int = 3) -> np.ndarray:
    """Return the control points (order + 1, 2) that fit a polyline (points, 2).

    The end points are fixed, and t follows the arc length (Eq. 4).
    """
    arc_lengths = np.concatenate([[0], np.cumsum(compute_distances(points[1:], points[:-1]))])
    control_points = np.linspace(points[0], points[-1], order + 1)
    if arc_lengths[-1] == 0 or len(points) == 2:
        return control_points
    t = arc_lengths / arc_lengths[-1]
    if len(points) <= order + 1:
        # The edges' midpoints regularize a fit that would have no residual.
        weights = np.concatenate([np.ones(len(t)), np.full(len(t) - 1, 0.1)])[:, None]
        points = np.concatenate([points, (points[1:] + points[:-1]) / 2])
        t = np.concatenate([t, (t[1:] + t[:-1]) / 2])
    else:
        weights = np.ones((len(t), 1))
    basis = compute_bernstein_basis(order, t)
    solution = np.linalg.lstsq(
        basis[:, 1:-1] * weights, (points - basis @ control_points) * weights, rcond=1e-3
    )
    control_points[1:-1] += solution[0]
    return control_points


def fit_sides(top: ArrayLike, bottom: ArrayLike, order: int = 3) -> np.ndarray:
    """Return the outline (2 * order + 2, 2) of two polylines, both in reading direction."""
    return join_sides(*(fit_curve(np.asarray(side, np.float64), order) for side in (top, bottom)))


def fit_box(left: float, top: float, right: float, bottom: float, order: int = 3) -> np.ndarray:
    """Return the outline (2 * order + 2, 2) of an axis-aligned box."""
    return fit_sides([(left, top), (right, top)], [(left, bottom), (right, bottom)], order)


def fit_polygon(polygon: ArrayLike, order: int = 3, characters: int = 0) -> np.ndarray:
    """Return the outline (2 * order + 2, 2) of a polygon (points, 2) of any winding and start.

    A polygon that runs clockwise from the word's top left keeps its reading direction. For any
    other, the word's ends are inferred from the shape, and it reads from left to right. Two points
    are the corners of a box. `characters`, the length of the text, distinguishes a box that starts
    at the wrong corner from the tall box of a short word.
    """
    points = np.asarray(polygon, np.float64)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) == 0:
        raise ValueError(f"expected a polygon of shape (points, 2), got {points.shape}")
    if len(points) > 4 and (points[0] == points[-1]).all():
        points = points[:-1]
    if len(points) <= 2:
        (left, top), (right, bottom) = points.min(0), points.max(0)
        return fit_box(left, top, right, bottom, order)
    if len(points) == 3:
        points = _complete_parallelogram(points)
    is_clockwise = bool(compute_signed_area(points) >= 0)
    if not is_clockwise:
        points = np.roll(points[::-1], 1, axis=0)
    count = len(points)
    given_ends = (count // 2 - 1, count - 1)
    ends = (
        _find_quadrilateral_ends(points, characters, is_clockwise)
        if count == 4
        else _find_ends(points, given_ends)
    )
    first = np.roll(points, -ends[1] - 1, axis=0)[: count - ends[1] + ends[0]]
    second = points[ends[0] + 1 : ends[1] + 1]
    keeps_given_order = is_clockwise and ends[1] == count - 1
    if not keeps_given_order and first[-1, 0] - first[0, 0] < second[-1, 0] - second[0, 0]:
        first, second = second, first
    return fit_sides(first, second[::-1], order)


def compute_signed_area(polygons: np.ndarray) -> np.ndarray:
    """Return the areas of polygons (..., points, 2): positive if clockwise with y downwards."""
    x, y = polygons[..., 0], polygons[..., 1]
    return (x * np.roll(y, -1, -1) - y * np.roll(x, -1, -1)).sum(-1) / 2


def _complete_parallelogram(points: np.ndarray) -> np.ndarray:
    longest = int(compute_distances(points, np.roll(points, -1, 0)).argmax())
    fourth_point = points[longest] + points[(longest + 1) % 3] - points[longest - 1]
    return np.insert(points, longest + 1, fourth_point, axis=0)


def _find_quadrilateral_ends(
    points: np.ndarray, characters: int, is_clockwise: bool
) -> tuple[int, int]:
    """Return the indices of the two end edges. Edge i joins points i and i + 1."""
    edges = np.roll(points, -1, 0) - points
    along, across = edges[0] - edges[2], edges[1] - edges[3]
    length, height = np.hypot(*along), np.hypot(*across)
    if characters >= 3 and max(length, height) > 1.5 * min(length, height):
        keeps_given_edges = length > height
    else:
        keeps_given_edges = is_clockwise or abs(along[0]) * height >= abs(across[0]) * length
    return (1, 3) if keeps_given_edges else (0, 2)


def _find_ends(points: np.ndarray, given_ends: tuple[int, int]) -> tuple[int, int]:
    """Return the two short edges at which the direction reverses, between sides of equal length."""
    count = len(points)
    edges = np.roll(points, -1, 0) - points
    lengths = np.hypot(edges[:, 0], edges[:, 1])
    directions = edges / np.maximum(lengths, 1e-9)[:, None]
    perimeter = max(lengths.sum(), 1e-9)
    direction_cost = 1 + (np.roll(directions, 1, 0) * np.roll(directions, -1, 0)).sum(1)
    edge_cost = direction_cost + 2 * lengths / perimeter

    def compute_cost(ends: tuple[int, int]) -> float:
        side = lengths[ends[0] + 1 : ends[1]].sum()
        other = perimeter - side - lengths[list(ends)].sum()
        point_imbalance = abs(2 * (ends[1] - ends[0]) - count) / count
        return float(edge_cost[list(ends)].sum() + abs(side - other) / perimeter + point_imbalance)

    candidates = sorted(int(edge) for edge in np.argsort(edge_cost)[:_MAX_END_CANDIDATES])
    pairs = [(a, b) for a, b in combinations(candidates, 2) if 1 < b - a < count - 1]
    best = min(pairs, key=compute_cost)
    keeps_given_ends = (
        count % 2 == 0 and compute_cost(given_ends) <= compute_cost(best) + _GIVEN_ORDER_COST_MARGIN
    )
    return given_ends if keeps_given_ends else best
