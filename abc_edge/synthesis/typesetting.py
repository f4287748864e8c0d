"""Typeset a line of text as a coverage mask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.fonts import CAP_HEIGHT, GlyphSource

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class LineMask:
    mask: np.ndarray
    words: list[tuple[str, Box]]
    """Each word with the box (left, top, right, bottom) of its glyphs."""
    origin: tuple[int, int] = (0, 0)
    """The (x, y) in `mask` at which the baseline starts."""

    @property
    def width(self) -> int:
        return int(self.mask.shape[1])

    @property
    def height(self) -> int:
        return len(self.mask)


def typeset_line(
    texts: Sequence[str], font: GlyphSource, random: Random, is_plain: bool = False
) -> LineMask | None:
    """Typeset the words `texts`, with random letter spacing unless `is_plain`.

    Return None if `font` lacks a character.
    """
    spacing = random.uniform(2, 16) if random.random() < 0.12 else random.uniform(-1.2, 2)
    gap = random.uniform(8, 20) + 1.6 * max(spacing, 0)
    if is_plain and (space := font.get_glyph(" ")):
        spacing, gap = 0, max(space.advance * CAP_HEIGHT / font.cap_height, 6)
    spacing, gap = (length * font.cap_height / CAP_HEIGHT for length in (spacing, gap))
    baseline_jitter = 1.5 if random.random() < 0.06 and not is_plain else 0
    return arrange_words(
        texts,
        font,
        spacing,
        gap,
        partial(random.gauss, 0, baseline_jitter) if baseline_jitter else None,
    )


def arrange_words(
    texts: Sequence[str],
    font: GlyphSource,
    spacing: float,
    gap: float,
    sample_offset: Callable[[], float] | None = None,
) -> LineMask | None:
    """Typeset the words `texts` with `spacing` pixels after each glyph and `gap` after each word.

    `sample_offset` gives each glyph's vertical offset. Return None if `font` lacks a character.
    """
    positioned_glyphs: list[tuple[np.ndarray, int, int]] = []
    words = []
    cursor_x = 0.0
    for text in map(font.apply_case, texts):
        glyphs, corners = font.get_glyphs(text), []
        if glyphs is None:
            return None
        for glyph in glyphs:
            x = round(cursor_x) + glyph.left
            y = glyph.top + (round(sample_offset()) if sample_offset else 0)
            positioned_glyphs.append((glyph.mask, x, y))
            corners += [(x, y), (x + glyph.mask.shape[1], y + glyph.mask.shape[0])]
            cursor_x += glyph.advance + spacing
        xs, ys = zip(*corners, strict=True)
        # A box spans at least the x-height, also for a word such as "-".
        words.append((text, (min(xs), min(*ys, -font.cap_height * 2 // 3), max(xs), max(*ys, 0))))
        cursor_x += gap
    boxes = np.array([box for _, box in words])
    (left, top), (right, bottom) = boxes[:, :2].min(0).tolist(), boxes[:, 2:].max(0).tolist()
    mask = np.zeros((bottom - top, right - left), np.uint8)
    for glyph_mask, x, y in positioned_glyphs:
        # No glyph needs clipping, so this is faster than paste_mask.
        row_count, column_count = glyph_mask.shape
        destination = mask[y - top : y - top + row_count, x - left : x - left + column_count]
        np.maximum(destination, glyph_mask, out=destination)
    words = [(text, translate_box(box, -left, -top)) for text, box in words]
    return LineMask(mask, words, (-left, -top))


def resize_line(line: LineMask, scale_x: float, scale_y: float) -> LineMask:
    """Return `line` resized by the two factors. Its boxes are rounded outward."""
    width, height = max(round(line.width * scale_x), 1), max(round(line.height * scale_y), 1)
    interpolation = cv2.INTER_AREA if max(scale_x, scale_y) < 0.6 else cv2.INTER_LINEAR
    mask = cv2.resize(line.mask, (width, height), interpolation=interpolation)
    words = [
        (
            text,
            (
                left * width // line.width,
                top * height // line.height,
                -(-right * width // line.width),
                -(-bottom * height // line.height),
            ),
        )
        for text, (left, top, right, bottom) in line.words
    ]
    origin = line.origin[0] * width // line.width, line.origin[1] * height // line.height
    return LineMask(mask, words, origin)


def fit_line(line: LineMask, max_width: float, height: float) -> LineMask:
    """Return `line` resized to `height` pixels, and condensed or shrunk to fit `max_width`."""
    scale_x = min(height / line.height, max_width / line.width)
    return resize_line(line, scale_x, min(height / line.height, 2 * scale_x))


def translate_box(box: Box, x: int, y: int) -> Box:
    return box[0] + x, box[1] + y, box[2] + x, box[3] + y


def typeset_stack(
    text: str, font: GlyphSource, random: Random, min_pitch: float = 1.1
) -> LineMask | None:
    """Typeset `text` as a column of upright letters, rotated so that it runs left to right.

    `min_pitch` is in cap heights. Return None if `font` lacks a character or `text` needs shaping.
    """
    text = font.apply_case(text)
    glyphs = font.get_glyphs(text)
    if glyphs is None or len(glyphs) < len(text):
        return None
    pitch = round(font.cap_height * random.uniform(min_pitch, min_pitch + 0.5))
    width = max(glyph.mask.shape[1] for glyph in glyphs)
    mask = np.zeros((pitch * (len(glyphs) + 2), width), np.uint8)
    for row, glyph in enumerate(glyphs, 2):
        paste_mask(mask, glyph.mask, (width - glyph.mask.shape[1]) // 2, row * pitch + glyph.top)
    rows = np.flatnonzero(mask.any(1))
    mask = np.rot90(mask[rows[0] : rows[-1] + 1]).copy()
    return LineMask(mask, [(text, (0, 0, mask.shape[1], len(mask)))])


def paste_mask(canvas: np.ndarray, mask: np.ndarray, x: int, y: int) -> None:
    """Merge `mask` into `canvas` by maximum, with its top left at (x, y), clipped to `canvas`."""
    mask = mask[max(-y, 0) :, max(-x, 0) :]
    destination = canvas[max(y, 0) :, max(x, 0) :][: mask.shape[0], : mask.shape[1]]
    np.maximum(destination, mask[: destination.shape[0], : destination.shape[1]], out=destination)
