"""Drawing of word outlines and labels onto an image."""

import os
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.bezier.curves import compute_distances
from abc_edge.image.color import ImageLike, to_bgr
from abc_edge.visualization.label_placement import LabelLayout
from abc_edge.visualization.text_rendering import render_text

FontFile = str | os.PathLike[str] | None

GREEN, RED, BLUE, GRAY = (90, 240, 60), (90, 90, 255), (255, 200, 90), (170, 170, 170)
POINTS_PER_SIDE = 24

_BACKGROUND_COLOR = (30, 24, 20)
_SUBPIXEL_BITS = 4
# Line widths and font sizes are in pixels for an image with this long side, and scale with it.
_REFERENCE_SIDE = 900
_MIN_SCALE = 0.7
# In word heights. A wider outline would cover the characters on both of its sides.
_MAX_LINE_WIDTH = 0.1
_MIN_FONT_SIZE = 9


class WordLike(Protocol):
    """The attributes of `abc_edge.Word` that `draw` uses."""

    @property
    def text(self) -> str: ...

    @property
    def bezier(self) -> np.ndarray: ...


class Overlay(NamedTuple):
    """An outline with an optional label."""

    polygon: np.ndarray
    """Points (count, 2) in pixels: along the top, then back along the bottom."""
    text: str = ""
    color: tuple[int, int, int] = GREEN
    """Blue, green and red."""
    text_below: bool = False


def draw(
    frame: ImageLike, words: Iterable[WordLike], color: str = "bgr", font: FontFile = None
) -> np.ndarray:
    """Return a uint8 BGR copy of `frame` with the outline and text of each of `words`.

    No label covers a word or another label. One for which there is no room is omitted.

    Args:
        frame: The image in which the words were found.
        words: The words to draw.
        color: The format of `frame`: "bgr", "rgb" or "nv12".
        font: A font file. By default, fontconfig selects one for text beyond ASCII.
    """
    overlays = [Overlay(to_polygon(word.bezier, POINTS_PER_SIDE), word.text) for word in words]
    return draw_overlays(to_bgr(frame, color).copy(), overlays, font)


def draw_overlays(image: np.ndarray, overlays: list[Overlay], font: FontFile = None) -> np.ndarray:
    """Draw `overlays` in place on the uint8 BGR `image`, and return it."""
    scale = max(max(image.shape[:2]) / _REFERENCE_SIDE, _MIN_SCALE)
    for overlay in overlays:
        _draw_outline(image, overlay, scale)
    layout = LabelLayout(image.shape[:2], (overlay.polygon for overlay in overlays))
    for overlay in sorted(overlays, key=lambda overlay: overlay.polygon[0, 0]):
        if overlay.text:
            _draw_label(image, overlay, layout, scale, None if font is None else os.fspath(font))
    return image


def _compute_height(overlay: Overlay) -> float:
    return float(compute_distances(overlay.polygon[0], overlay.polygon[-1]))


def _draw_outline(image: np.ndarray, overlay: Overlay, scale: float) -> None:
    # OpenCV puts pixel centers at integers, and this package at half-integers.
    points = [np.rint((overlay.polygon - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)]
    border_width = min(3.5 * scale, _MAX_LINE_WIDTH * _compute_height(overlay))
    for color, width in ((_BACKGROUND_COLOR, border_width), (overlay.color, border_width / 1.9)):
        thickness = max(round(width), 1)
        cv2.polylines(image, points, True, color, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _draw_label(
    image: np.ndarray, overlay: Overlay, layout: LabelLayout, scale: float, font: str | None
) -> None:
    """Draw the text next to its outline, or in its row, at a smaller size if that is necessary."""
    polygon, word_height, padding = overlay.polygon, _compute_height(overlay), 3 * scale
    font_size = int(np.clip(0.6 * word_height, 14 * scale, 22 * scale))
    mask = render_text(overlay.text, font_size, font)
    position = layout.reserve_adjacent(polygon, mask.shape, padding, overlay.text_below)
    if position is None:
        # A label of this size is no higher than its row.
        font_size = int(np.clip(0.7 * word_height, _MIN_FONT_SIZE, font_size))
        mask = render_text(overlay.text, font_size, font)
        position = layout.reserve_in_row(polygon, mask.shape, 1)
    if position is None:
        return
    left, top = position
    region = image[top : top + mask.shape[0], left : left + mask.shape[1]]
    palette = np.linspace(_BACKGROUND_COLOR, overlay.color, 256).astype(np.uint8)
    region[...] = palette[mask[: region.shape[0], : region.shape[1]]]
