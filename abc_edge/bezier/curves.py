"""Evaluation and transformation of outlines (..., control points, 2), with any batch axes."""

from functools import lru_cache
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from abc_edge import _native


def compute_bernstein_basis(order: int, t: ArrayLike) -> np.ndarray:
    """Return the Bernstein basis at each `t` (the paper's Eq. 2), as (..., order + 1)."""
    parameters = np.asarray(t, np.float64)[..., None]
    index = np.arange(order + 1)
    return (
        np.array([comb(order, i) for i in index])
        * parameters**index
        * (1 - parameters) ** (order - index)
    )


@lru_cache(maxsize=64)
def _get_uniform_basis(order: int, count: int) -> np.ndarray:
    return compute_bernstein_basis(order, np.linspace(0, 1, count))


def split_sides(outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the control points of the top and the bottom curve, both in reading direction."""
    half = outlines.shape[-2] // 2
    return outlines[..., :half, :], outlines[..., : half - 1 : -1, :]


def join_sides(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Invert `split_sides`."""
    return np.concatenate([top, bottom[..., ::-1, :]], axis=-2)


def sample_sides(outlines: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the top and the bottom curve at `count` uniform values of t, each (..., count, 2)."""
    top, bottom = split_sides(outlines)
    basis = _get_uniform_basis(top.shape[-2] - 1, count)
    return basis @ top, basis @ bottom


@lru_cache(maxsize=64)
def _get_polygon_matrix(point_count: int, count: int) -> np.ndarray:
    return join_sides(*sample_sides(np.eye(point_count), count))


def to_polygon(outlines: np.ndarray, count: int = 10) -> np.ndarray:
    """Return a polygon (..., 2 * count, 2) whose points are in the order of the control points."""
    return _get_polygon_matrix(outlines.shape[-2], count) @ outlines


def rotate_180(outlines: np.ndarray) -> np.ndarray:
    """Return the same shapes for upside-down text: the bottom curve becomes the top curve."""
    half = outlines.shape[-2] // 2
    return np.concatenate([outlines[..., half:, :], outlines[..., :half, :]], axis=-2)


def compute_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the Euclidean distances between points (..., 2)."""
    vectors = np.subtract(a, b, dtype=np.float64, order="C")
    # NumPy's complex magnitude is vectorized, and its hypot is not.
    return np.abs(vectors.view(np.complex128)[..., 0])


def compute_dimensions(outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the length of the center line and the mean height, each of shape (...)."""
    lengths, heights = _native.compute_dimensions(outlines)
    return lengths[()], heights[()]


def extract_section(outlines: np.ndarray, start: ArrayLike, stop: ArrayLike) -> np.ndarray:
    """Return the part from t = `start` to t = `stop`. Values outside [0, 1] extrapolate."""
    starts, stops, _ = np.broadcast_arrays(start, stop, outlines[..., 0, 0])
    outlines = np.broadcast_to(outlines, starts.shape + outlines.shape[-2:])
    return _native.extract_sections(outlines, starts, stops)


def change_order(outlines: np.ndarray, order: int) -> np.ndarray:
    """Return the outlines at `order`: exactly if it is higher, else by least squares."""
    source_order = outlines.shape[-2] // 2 - 1
    if source_order == order:
        return outlines
    basis, source_basis = _get_uniform_basis(order, 33), _get_uniform_basis(source_order, 33)
    transform = np.zeros((order + 1, source_order + 1))
    transform[0, 0] = transform[-1, -1] = 1
    transform[1:-1] = np.linalg.lstsq(basis[:, 1:-1], source_basis - basis @ transform, rcond=None)[
        0
    ]
    top, bottom = split_sides(outlines)
    return join_sides(transform @ top, transform @ bottom)


def add_margins(outlines: np.ndarray, along: float, across: float) -> np.ndarray:
    """Add a margin at both ends (`along`) and above and below (`across`), in word heights.

    Each end extends by at most half the word's length.
    """
    return _native.add_margins(outlines, along, across)
