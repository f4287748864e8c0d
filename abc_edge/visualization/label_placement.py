"""Placement of labels where they cover neither a word nor another label."""

from collections.abc import Iterable

import cv2
import numpy as np

Position = tuple[int, int]
"""The (left, top) of a label, in pixels."""


class LabelLayout:
    """The occupied pixels of an image of `shape` (height, width). At first they are `polygons`."""

    def __init__(self, shape: tuple[int, ...], polygons: Iterable[np.ndarray]) -> None:
        self._is_occupied = np.zeros(shape, np.uint8)
        for polygon in polygons:
            cv2.fillPoly(self._is_occupied, [np.rint(polygon - 0.5).astype(np.int32)], (1,))

    def reserve_adjacent(
        self, polygon: np.ndarray, shape: tuple[int, ...], padding: float, prefers_below: bool
    ) -> Position | None:
        """Reserve `shape` (height, width) above or below `polygon`, if either position is free."""
        height, width = shape
        (_, top), (_, bottom) = polygon.min(0).tolist(), polygon.max(0).tolist()
        x, y = polygon[len(polygon) // 4].tolist()
        center = float(polygon[:, 0].mean())
        above = [(x, y - height - padding), (center, top - height - padding)]
        below = [(center, bottom + padding)]
        for x, y in below + above if prefers_below else above + below:
            position = self._clamp_position(x - width / 2, y, shape)
            if not self._get_region(position, shape).any():
                return self._reserve_region(position, shape)
        return None

    def reserve_in_row(
        self, polygon: np.ndarray, shape: tuple[int, ...], padding: float
    ) -> Position | None:
        """Reserve the first free position right of `polygon`, or else from the left border.

        The words of a row, taken from left to right, therefore keep their order.
        """
        height, width = shape
        top = self._clamp_position(0, polygon[:, 1].mean() - height / 2, shape)[1]
        occupied_counts = np.cumsum(np.r_[0, self._is_occupied[top : top + height].any(0)])
        span = width + 2 * round(padding)
        lefts = np.flatnonzero(occupied_counts[span:] == occupied_counts[:-span])
        if not len(lefts):
            return None
        left = lefts[np.argmax(lefts >= polygon[:, 0].max())] + round(padding)
        return self._reserve_region((int(left), top), shape)

    def _clamp_position(self, left: float, top: float, shape: tuple[int, ...]) -> Position:
        image_height, image_width = self._is_occupied.shape
        return (
            int(max(min(left, image_width - shape[1]), 0)),
            int(max(min(top, image_height - shape[0]), 0)),
        )

    def _get_region(self, position: Position, shape: tuple[int, ...]) -> np.ndarray:
        left, top = position
        return self._is_occupied[top : top + shape[0], left : left + shape[1]]

    def _reserve_region(self, position: Position, shape: tuple[int, ...]) -> Position:
        self._get_region(position, shape)[...] = 1
        return position
