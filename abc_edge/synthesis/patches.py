"""The output of a style: a flat color image with labeled lines, and operations to draw one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.camera import sample_noise
from abc_edge.synthesis.typesetting import Box, LineMask, paste_mask, translate_box

Color = Sequence[float]
"""Blue, green and red, from 0 to 255."""

_RAMP = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]


@dataclass(frozen=True)
class TextLine:
    words: Sequence[tuple[str, Box]]
    """Each word, in reading order, with its box (left, top, right, bottom) in patch pixels."""
    is_vertical: bool = False
    """Whether upright characters are stacked from top to bottom."""
    panel: Box | None = None
    """The box of the object that has this line as its value, such as a plate."""

    @property
    def text(self) -> str:
        return " ".join(text for text, _ in self.words)

    @cached_property
    def box(self) -> Box:
        lefts, tops, rights, bottoms = zip(*(box for _, box in self.words), strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)

    @property
    def thickness(self) -> int:
        """The size in pixels across the reading direction."""
        left, top, right, bottom = self.box
        return right - left if self.is_vertical else bottom - top

    @property
    def corners(self) -> np.ndarray:
        """The (4, 2) corners, clockwise. The first edge runs in the reading direction."""
        left, top, right, bottom = self.box
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        return np.array(corners[1:] + corners[:1] if self.is_vertical else corners, np.float32)

    def split_words(self) -> list["TextLine"]:
        """Return one line for each word."""
        return [TextLine([word], self.is_vertical) for word in self.words]


@dataclass(frozen=True)
class Patch:
    image: np.ndarray
    """uint8 BGR of shape (H, W, 3), without perspective or camera degradation."""
    lines: list[TextLine]
    """All text in `image`. There is at least one line."""


class Layout:
    """Collects line masks at their positions, and merges them into one mask."""

    def __init__(self) -> None:
        self.lines: list[TextLine] = []
        self._masks: list[tuple[np.ndarray, int, int]] = []

    def add_line(self, line: LineMask, x: int, y: int) -> None:
        """Add `line` with its top left at (x, y)."""
        self.lines.append(locate_line(line, x, y))
        self.add_graphic(line.mask, x, y)

    def add_graphic(self, mask: np.ndarray, x: int, y: int) -> None:
        """Add a mask that is not text."""
        self._masks.append((mask, x, y))

    def render_mask(self, right_margin: int, bottom_margin: int) -> np.ndarray:
        """Return the uint8 mask, which extends beyond the content by the two margins."""
        width = max(x + mask.shape[1] for mask, x, _ in self._masks) + right_margin
        height = max(y + len(mask) for mask, _, y in self._masks) + bottom_margin
        canvas = np.zeros((height, width), np.uint8)
        for item in self._masks:
            paste_mask(canvas, *item)
        return canvas


def locate_line(line: LineMask, x: int, y: int) -> TextLine:
    """Return the label of `line` when its top left is at (x, y)."""
    return TextLine([(text, translate_box(box, x, y)) for text, box in line.words])


def draw_mask(
    image: np.ndarray, mask: np.ndarray, x: int, y: int, color: Color, opacity: float = 1
) -> None:
    """Blend `color` into the BGR `image` through `mask` at (x, y), clipped to `image`."""
    mask = mask[max(-y, 0) :, max(-x, 0) :]
    region = image[max(y, 0) :, max(x, 0) :][: mask.shape[0], : mask.shape[1]]
    if region.size:
        alpha = mask[: region.shape[0], : region.shape[1]] * np.float32(opacity / 255)
        region[:] = cv2.blendLinear(
            fill_image(len(alpha), alpha.shape[1], color), region, alpha, 1 - alpha
        )


def draw_line(image: np.ndarray, line: LineMask, x: int, y: int, color: Color) -> TextLine:
    """Draw `line` into the BGR `image` with its top left at (x, y), and return its label."""
    draw_mask(image, line.mask, x, y, color)
    return locate_line(line, x, y)


def fill_image(height: int, width: int, color: Color) -> np.ndarray:
    """Return a uint8 BGR image of one color."""
    image = np.empty((height, width, 3), np.uint8)
    return cv2.rectangle(image, (0, 0), (width, height), color, -1)


def colorize_mask(mask: np.ndarray, background_color: Color, text_color: Color) -> np.ndarray:
    """Return a BGR image that interpolates between the two colors by `mask`."""
    table = _RAMP * np.subtract(text_color, background_color) + background_color
    return cv2.LUT(cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR), table.clip(0, 255).astype(np.uint8))


def perturb_color(color: Color, amount: float, random: Random) -> Color:
    """Return `color` with each channel changed by at most `amount`."""
    return [min(max(value + random.uniform(-amount, amount), 0), 255) for value in color]


def fade_mask(
    mask: np.ndarray, cell_size: tuple[int, int], depth: float, random: Random
) -> np.ndarray:
    """Attenuate `mask` by smooth noise, by at most the fraction `depth`.

    `cell_size` is the (width, height) of a noise cell in pixels. Elongated cells give stripes.
    """
    shape = len(mask) // cell_size[1] + 2, mask.shape[1] // cell_size[0] + 2
    gain = 255 - 255 * depth * (0.6 * sample_noise(shape, random)).clip(0, 1)
    return cv2.multiply(mask, cv2.resize(gain.astype(np.uint8), mask.shape[::-1]), scale=1 / 255)


def add_texture(
    image: np.ndarray, textures: np.ndarray, amount: float, random: Random
) -> np.ndarray:
    """Add one of the BGR `textures` to `image`, with a deviation of at most `amount` levels."""
    texture = textures[random.randrange(len(textures))]
    mean, deviation = cv2.meanStdDev(texture)
    gain = min(amount / (float(deviation.mean()) + 1), 1)
    centered = cv2.transform(texture, np.column_stack([np.eye(3), 128 - mean]))
    return cv2.addWeighted(image, 1, cv2.resize(centered, image.shape[1::-1]), gain, -128 * gain)
