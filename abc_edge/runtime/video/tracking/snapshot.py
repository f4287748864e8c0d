"""The pixels around a recognized word, and whether a later frame has them, possibly translated."""

import math
from functools import cached_property

import cv2
import numpy as np

from abc_edge.bezier import compute_dimensions, sample_sides
from abc_edge.bezier.alignment import bezier_align
from abc_edge.image.resizing import halve_image
from abc_edge.runtime.video.tracking.motion import compute_flow

# A decimal point covers one cell of this size, in word heights.
_CELL_SIZE = 1 / 12
# The largest difference of an identical cell: relative to the word's standard deviation, and in
# gray levels.
_CELL_TOLERANCE, _MAX_CELL_DIFFERENCE = 0.7, 40
_PATCH_SHAPE = (24, 96)
# The context beyond the bounds, as a multiple of their shorter side and at most in pixels.
_CONTEXT_RATIO, _MAX_CONTEXT = 1.25, 128
_FLOW_POINT_COUNT = 5
# Per pixel. An axis along which a word has not moved then needs no interpolation.
_SHIFT_STEPS = 8


class Snapshot:
    """The pixels within `bounds` (left, top, right, bottom) around a word, and their context.

    A shift is the translation (x, y) of the word since the snapshot, in pixels.
    """

    def __init__(self, frame: np.ndarray, word_outline: np.ndarray, bounds: np.ndarray) -> None:
        self._frame_size = np.array(frame.shape[1::-1] * 2)
        self._bounds = self.bounds = np.clip(bounds, 0, self._frame_size).astype(int)
        self._is_clipped = bool(np.abs(self._bounds - bounds).max() >= 1)
        self.shift = np.zeros(2)
        """The shift at which `bounds` lies."""
        self._word_outline = word_outline
        margin = min(int(_CONTEXT_RATIO * (bounds[2:] - bounds[:2]).min()), _MAX_CONTEXT)
        extended = self._bounds + np.array([-margin, -margin, margin, margin])
        self.context_bounds = np.clip(extended, 0, self._frame_size)
        self.context = _crop_box(frame, self.context_bounds).copy()
        """uint8 BGR: the pixels within `context_bounds`, which are not shifted."""
        self._pixels = _crop_box(self.context, self._bounds - np.tile(self.context_bounds[:2], 2))

    def is_identical(self, frame: np.ndarray, shift: np.ndarray | None = None) -> bool:
        """Return whether `frame` differs only by noise that is far below the word's contrast."""
        if not self._pixels.size:
            return False
        pixels = sample_box(frame, self._bounds, self.shift if shift is None else shift)
        # Each test implies the next, and is much faster.
        if cv2.norm(pixels, self._pixels, cv2.NORM_INF) < self._tolerance:
            return True
        size, expected = self._cell_size, self._pixels
        if size >= 4:
            size, pixels, expected = size // 2, halve_image(pixels), self._halved_pixels
            if cv2.norm(pixels, expected, cv2.NORM_INF) < self._tolerance:
                return True
        cells = cv2.blur(cv2.addWeighted(pixels, 0.5, expected, -0.5, 128), (size, size))
        return 2 * max(int(cells.max()) - 128, 128 - int(cells.min())) < self._tolerance

    def find_shift(self, frame: np.ndarray, predicted_shift: np.ndarray) -> np.ndarray | None:
        """Return a shift near `predicted_shift` at which `frame` is identical, or None.

        The bounds must lie within both frames, because a border can hide a part of the text.
        """
        if self._is_clipped or not self._pixels.size:
            return None
        offset = np.rint(predicted_shift)
        search_area = cv2.cvtColor(
            sample_box(frame, self.context_bounds, offset), cv2.COLOR_BGR2GRAY
        )
        gray, points = self._flow_source
        moved_points, is_valid = compute_flow(gray, search_area, points)
        if not is_valid.any():
            return None
        flows = np.sort((moved_points - points)[is_valid], 0)
        shift = offset + np.rint(flows[len(flows) // 2] * _SHIFT_STEPS) / _SHIFT_STEPS
        bounds = self.compute_bounds(shift)
        is_inside = ((bounds >= 0) & (bounds <= self._frame_size)).all()
        return shift if is_inside and self.is_identical(frame, shift) else None

    def compute_bounds(self, shift: np.ndarray | None) -> np.ndarray:
        """Return the bounds at `shift`, or else `bounds`."""
        return self.bounds if shift is None else self._bounds + np.concatenate([shift, shift])

    def set_shift(self, shift: np.ndarray) -> None:
        self.shift, self.bounds = shift, self.compute_bounds(shift)

    @cached_property
    def _flow_source(self) -> tuple[np.ndarray, np.ndarray]:
        """The gray context, and points in it along the word's center line."""
        outline = self._word_outline - self.context_bounds[:2]
        top, bottom = sample_sides(outline, 2 * _FLOW_POINT_COUNT + 1)
        points = ((top + bottom) / 2)[1::2].astype(np.float32)
        return cv2.cvtColor(self.context, cv2.COLOR_BGR2GRAY), points

    @cached_property
    def _halved_pixels(self) -> np.ndarray:
        return halve_image(self._pixels)

    @cached_property
    def _cell_size(self) -> int:
        cell_size = round(_CELL_SIZE * float(compute_dimensions(self._word_outline)[1]))
        return min(max(cell_size, 1), *self._pixels.shape[:2])

    @cached_property
    def _tolerance(self) -> float:
        outline = self._word_outline - self.context_bounds[:2]
        patch = bezier_align(self.context, outline[None], *_PATCH_SHAPE)[0]
        # The outline's edge can include a border with more contrast than the text.
        deviation = float(patch[3:-3, 3:-3].std((0, 1)).max())
        return min(_CELL_TOLERANCE * deviation, _MAX_CELL_DIFFERENCE)


def sample_box(image: np.ndarray, box: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Return the pixels of the integer `box` + `shift`, with a replicated border."""
    (left, top, right, bottom), (x, y) = box.tolist(), shift.tolist()
    left, right = left + math.floor(x), right + math.ceil(x)
    top, bottom = top + math.floor(y), bottom + math.ceil(y)
    height, width = image.shape[:2]
    if left >= 0 and top >= 0 and right <= width and bottom <= height:
        pixels = image[top:bottom, left:right]
    else:
        translation = np.array([[1, 0, -left], [0, 1, -top]], float)
        size, border = (right - left, bottom - top), cv2.BORDER_REPLICATE
        pixels = cv2.warpAffine(image, translation, size, None, cv2.INTER_NEAREST, border)
    # These are several times faster than `cv2.getRectSubPix`.
    if fraction := x % 1:
        pixels = cv2.addWeighted(pixels[:, :-1], 1 - fraction, pixels[:, 1:], fraction, 0)
    if fraction := y % 1:
        pixels = cv2.addWeighted(pixels[:-1], 1 - fraction, pixels[1:], fraction, 0)
    return pixels


def _crop_box(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top, right, bottom = box.tolist()
    return image[top:bottom, left:right]
