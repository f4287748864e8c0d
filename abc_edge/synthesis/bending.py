"""Warp a straight strip of text onto a Bezier outline: the inverse of BezierAlign."""

import math
from random import Random

import cv2
import numpy as np

from abc_edge.bezier import compute_bernstein_basis, sample_sides
from abc_edge.bezier.curves import extract_section, join_sides, split_sides

_SAMPLE_COUNT = 33
_GRID_STEP = 3
_NEWTON_STEPS = 3


def sample_band(
    length: float,
    height: float,
    order: int,
    is_curved: bool,
    random: Random,
    max_taper: float = 0.25,
) -> np.ndarray:
    """Return a random outline (2 * order + 2, 2) of `length` by `height` pixels.

    It is centered on the origin, rotated and tapered, and is an arc or a wave if `is_curved`.
    `max_taper` limits the relative change in height from one end to the other.
    """
    t = np.linspace(0, 1, _SAMPLE_COUNT)
    heading = np.full(_SAMPLE_COUNT, math.radians(random.gauss(0, random.choice((2, 2, 14)))))
    if is_curved:
        # A larger turn would compress the letters index the inner side too much.
        max_turn = min(0.6 * length / height, 2.6)
        turn = random.choice((-1, 1)) * random.uniform(0.3, 1) * max_turn
        is_wave = random.random() < 0.25
        heading += turn * (np.cos(2 * np.pi * t) / (2 * np.pi) if is_wave else t - 0.5)
    forward = np.stack([np.cos(heading), np.sin(heading)], 1)
    center = np.cumsum(np.vstack([[0, 0], forward[1:] + forward[:-1]]), 0) / (
        2 * (_SAMPLE_COUNT - 1)
    )
    center = (center - center.mean(0)) * length
    up = forward[:, ::-1] * (1, -1) + forward * random.gauss(0, 0.07)
    up *= height / 2 * (1 + random.uniform(-max_taper, max_taper) * (t[:, None] - 0.5))
    fit_matrix = np.linalg.pinv(compute_bernstein_basis(order, t))
    return join_sides(fit_matrix @ (center + up), fit_matrix @ (center - up))


def extract_box_outline(
    band: np.ndarray, left: float, top: float, right: float, bottom: float
) -> np.ndarray:
    """Return the exact outline of a box in strip coordinates, which range from 0 to 1."""
    upper, lower = split_sides(extract_section(band, left, right))
    return join_sides(upper + top * (lower - upper), upper + bottom * (lower - upper))


def map_strip_to_scene(band: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return the scene (x, y) of each strip pixel: a (height, width, 2) map for `cv2.remap`."""
    basis = compute_bernstein_basis(len(band) // 2 - 1, (np.arange(width) + 0.5) / width)
    top, bottom = ((basis @ side - 0.5).astype(np.float32) for side in split_sides(band))
    down = (np.arange(height, dtype=np.float32)[:, None, None] + 0.5) / height
    return top + down * (bottom - top)


def map_scene_to_strip(
    band: np.ndarray, scene_shape: tuple[int, int], strip_shape: tuple[int, int]
) -> np.ndarray:
    """Return the strip (x, y) of each scene pixel: a (*scene_shape, 2) map for `cv2.remap`.

    Newton's method runs on a coarse grid. The result is valid only inside `band`.
    """
    rows, columns = (-(-side // _GRID_STEP) + 2 for side in scene_shape)
    points = (np.mgrid[:rows, :columns][::-1].reshape(2, -1).T - 0.5) * _GRID_STEP
    count = 8 * _SAMPLE_COUNT
    top, bottom = sample_sides(band, count)
    centers = ((top + bottom) / 2)[::8]
    u = 8.0 * ((centers**2).sum(1) - 2 * points @ centers.T).argmin(1)
    v = np.full(len(u), 0.5)
    for _ in range(_NEWTON_STEPS):
        index = np.clip(u, 0, count - 2).astype(int)
        a, b = top[index + 1] - top[index], bottom[index + 1] - bottom[index]
        upper, lower = (
            top[index] + (u - index)[:, None] * a,
            bottom[index] + (u - index)[:, None] * b,
        )
        along, across = a + v[:, None] * (b - a), lower - upper
        residual = points - upper - v[:, None] * across
        determinant = np.maximum(_compute_cross_product(along, across), 1e-6)
        u = np.clip(u + _compute_cross_product(residual, across) / determinant, -count, 2 * count)
        v = np.clip(v + _compute_cross_product(along, residual) / determinant, -1, 2)
    coarse = (
        np.stack([u / (count - 1) * strip_shape[1], v * strip_shape[0]], 1).reshape(
            rows, columns, 2
        )
        - 0.5
    )
    fine = cv2.resize(coarse.astype(np.float32), None, fx=_GRID_STEP, fy=_GRID_STEP)
    return fine[_GRID_STEP:, _GRID_STEP:][: scene_shape[0], : scene_shape[1]]


def bend_around_circle(
    image: np.ndarray, outlines: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Bend `image` and its `outlines` (N, points, 2) along a circle of `radius` pixels.

    With a negative `radius` the tops of the letters face the center.
    """
    height, width = image.shape[:2]

    def bend_points(points: np.ndarray) -> np.ndarray:
        angle = (points[..., :1] - width / 2) / radius
        distance = radius + height / 2 - points[..., 1:]
        return distance * np.concatenate([np.sin(angle), -np.cos(angle)], -1)

    border = bend_points(
        np.linspace([(0, 0), (0, height)], [(width, 0), (width, height)], _SAMPLE_COUNT)
    )
    minimum, maximum = border.min((0, 1)), border.max((0, 1))
    x, y = np.meshgrid(
        *(
            np.arange(*limits, dtype=np.float32) + 0.5
            for limits in zip(minimum, maximum, strict=True)
        )
    )
    direction = math.copysign(1, radius)
    across = np.arctan2(direction * x, -direction * y) * radius + (width - 1) / 2
    down = radius + (height - 1) / 2 - direction * cv2.magnitude(x, y)
    fit_matrix = np.linalg.pinv(
        compute_bernstein_basis(outlines.shape[1] // 2 - 1, np.linspace(0, 1, _SAMPLE_COUNT))
    )
    curves = join_sides(
        *(fit_matrix @ bend_points(side) for side in sample_sides(outlines, _SAMPLE_COUNT))
    )
    return cv2.remap(image, across, down, cv2.INTER_LINEAR), curves - minimum


def _compute_cross_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def interpolate_corners(corners: np.ndarray, order: int) -> np.ndarray:
    """Return the straight outline (2 * order + 2, 2) through four clockwise `corners` (4, 2)."""
    t = np.arange(order + 1)[:, None] / order
    return np.concatenate([corners[i] + t * (corners[i + 1] - corners[i]) for i in (0, 2)])
