"""Generate labeled color images of single lines, for training a recognizer."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.bending import bend_around_circle, interpolate_corners
from abc_edge.synthesis.camera import apply_lighting, degrade_image, sample_log_uniform
from abc_edge.synthesis.patches import Patch, TextLine
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.styles import DEFAULT_STYLE_WEIGHTS, Style, get_style
from abc_edge.synthesis.typesetting import Box
from abc_edge.text.bidi import is_right_to_left
from abc_edge.text.charsets import UNKNOWN_CHARACTER
from abc_edge.utils.schema import require

# The context around a line, in line heights.
_HORIZONTAL_MARGIN, _VERTICAL_MARGIN = 0.8, 0.45
_SINGLE_WORD_PROBABILITY = 0.12
# A box around a whole plate includes its emblems and its frame, which are not text.
_PANEL_PROBABILITY = 0.35
_CURVE_PROBABILITY = 0.15


@dataclass(frozen=True)
class LineCrop:
    image: np.ndarray
    """uint8 BGR of shape (H, W, 3): the line and some context."""
    outline: np.ndarray
    """The Bezier control points of the line in `image`, of shape (2 * order + 2, 2)."""
    text: str
    style: str
    is_vertical: bool = False
    """Whether the characters are stacked, so that they appear rotated in `image`."""


def generate_line_crops(
    resources: StyleResources,
    random: Random,
    style_weights: Mapping[str, float] | None = None,
    *,
    alphabet: str | None = None,
    max_length: int = 48,
    order: int = 3,
) -> Iterator[LineCrop]:
    """Yield an endless sequence of crops, which depends only on the arguments.

    `style_weights` are the relative frequencies of the styles, by default each `Style.weight`.
    Characters outside `alphabet` are labeled U+FFFD. A line of more than `max_length` characters
    is cut between words. One patch supplies several crops, each with its own camera.
    """
    weights = style_weights or DEFAULT_STYLE_WEIGHTS
    require(max_length > 0, f"max_length must be positive, got {max_length}")
    styles = {name: get_style(name) for name in weights}
    pending: dict[str, list[tuple[Patch, TextLine]]] = {name: [] for name in weights}
    while True:
        (name,) = random.choices(list(weights), list(weights.values()))
        style = styles[name]
        while not pending[name]:
            pending[name] = _sample_lines(
                style.render_patch(resources, random), style, max_length, random
            )
        patch, line = pending[name].pop()
        image, outline = capture_line(patch, line, style, order, random)
        # The words of a line are listed from left to right.
        words = line.text.split()
        text = " ".join(words[::-1] if is_right_to_left(line.text) else words)
        if alphabet is not None:
            text = "".join(c if c in alphabet else UNKNOWN_CHARACTER for c in text)
        yield LineCrop(image, outline, text, name, line.is_vertical)


def _sample_lines(
    patch: Patch, style: Style, max_length: int, random: Random
) -> list[tuple[Patch, TextLine]]:
    """Return up to `style.crop_count` lines or runs of words, preferring the larger text."""
    weights = [
        line.thickness**2.0 * min(len(line.text), 6) * (line.thickness >= 8) for line in patch.lines
    ]
    if not any(weights):
        return []
    samples = []
    for _ in range(min(style.crop_count, len(weights) + 1)):
        (index,) = random.choices(range(len(weights)), weights)
        weights[index] *= 0.1  # A line is repeated mainly if the others are much smaller.
        line = patch.lines[index]
        words = list(line.words)
        if line.panel and random.random() < _PANEL_PROBABILITY:
            words = [(line.text, _extend_box(line.box, line.panel, random))]
        elif random.random() < _SINGLE_WORD_PROBABILITY:
            words = [random.choice(words)]
        while sum(len(text) + 1 for text, _ in words) > max_length + 1:
            words.pop(random.choice((0, -1)))
        if words:
            samples.append((patch, TextLine(words, line.is_vertical)))
    return samples


def _extend_box(box: Box, panel: Box, random: Random) -> Box:
    """Move the ends of `box` most of the way to those of `panel`, and its sides part of it."""
    fractions = [random.uniform(0.5, 1), random.uniform(0, 0.4)] * 2
    left, top, right, bottom = (
        round(a + fraction * (b - a)) for a, b, fraction in zip(box, panel, fractions, strict=True)
    )
    return left, top, right, bottom


def capture_line(
    patch: Patch, line: TextLine, style: Style, order: int, random: Random
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate a photo of `line`, which runs left to right. Return the BGR image and outline."""
    left, top, right, bottom = line.box
    margin = line.thickness * 3 // 2
    x, y = max(left - margin, 0), max(top - margin, 0)
    region, corners = (
        patch.image[y : bottom + margin, x : right + margin],
        line.corners - np.array((x, y), np.float32),
    )

    height = min(
        sample_log_uniform(random, style.min_line_height, style.max_line_height),
        1.4 * line.thickness,
    )
    scale = height / line.thickness
    if scale < 0.6:
        region = cv2.GaussianBlur(
            region, (3 if scale > 0.35 else 5,) * 2, 0.3 / scale
        )  # Antialiasing
    length = (bottom - top if line.is_vertical else right - left) * scale * random.uniform(0.8, 1.2)
    is_curved = style.is_flexible and length > 2.5 * height and random.random() < _CURVE_PROBABILITY
    slope = 0 if is_curved else random.gauss(0, 0.05) * min(length, 5 * height)
    shear = 0 if is_curved else random.gauss(0, 0.1) * height
    taper = 0 if is_curved else random.uniform(-0.07, 0.07) * height
    target = np.array(
        [
            (shear, -taper),
            (length + shear, slope + taper),
            (length, slope + height - taper),
            (0, height + taper),
        ],
        np.float32,
    )
    margins = np.array((_HORIZONTAL_MARGIN * height, _VERTICAL_MARGIN * height), np.float32)
    target += margins - target.min(0)
    size = [math.ceil(side) for side in target.max(0) + margins]
    # OpenCV's coordinates refer to pixel centers, and outlines to pixel edges.
    matrix = cv2.getPerspectiveTransform(corners - 0.5, target - 0.5)
    image = cv2.warpPerspective(region, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    outline = interpolate_corners(target, order)
    if is_curved:
        radius = (
            max(length / 2.2, 2 * height)
            * sample_log_uniform(random, 1, 3)
            * random.choice((1, 1, -1))
        )
        image, (outline,) = bend_around_circle(image, outline[None], radius)
    # Fine detail, such as a decimal point, tolerates less blur.
    blur = height / (14 + style.min_line_height)
    return degrade_image(apply_lighting(image, random), random, blur, 1), outline
