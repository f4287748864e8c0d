"""ISO 6346 container codes on corrugated steel, in rows or stacked in a column."""

import string
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.fonts import GlyphSource
from abc_edge.synthesis.patches import (
    Layout,
    Patch,
    TextLine,
    add_texture,
    colorize_mask,
    fade_mask,
    perturb_color,
)
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.stroke_fonts import sample_stroke_font
from abc_edge.synthesis.typesetting import Box, arrange_words
from abc_edge.synthesis.values import fill_pattern

_MARGIN = 24
_SIZE_TYPE_CODES = ("22G1", "42G1", "45G1", "45R1", "22T6", "L5G1", "22U1", "42P3")
_DARK_PAINTS = (
    (40, 45, 140), (130, 70, 25), (60, 95, 35), (30, 95, 205), (75, 75, 75), (45, 50, 95),
)  # fmt: skip
_LIGHT_PAINTS = ((225, 225, 225), (175, 175, 170), (50, 190, 225))
# The standard numbers the letters from 10 and skips the multiples of 11.
_CHARACTER_VALUES = dict(
    zip(
        string.digits + string.ascii_uppercase,
        (n for n in range(39) if n == 0 or n % 11),
        strict=True,
    )
)


def compute_check_digit(code: str) -> str:
    """Return the ISO 6346 check digit of four capitals and six digits."""
    return str(sum(_CHARACTER_VALUES[c] << index for index, c in enumerate(code)) % 11 % 10)


def render_patch(resources: StyleResources, random: Random) -> Patch:
    owner, serial = fill_pattern("AAAU 999999", random).split()
    groups = [owner, serial, compute_check_digit(owner + serial)]
    size_type = random.choice(_SIZE_TYPE_CODES)
    font: GlyphSource = random.choice(resources.sans_fonts)
    if random.random() < 0.5 or not font.get_glyphs("".join(groups) + size_type):
        font = sample_stroke_font(random)
    layout = Layout()
    if random.random() < 0.55:
        right = _add_column(layout, groups, font, _MARGIN, random)
        if random.random() < 0.5:
            _add_column(layout, [size_type], font, right + random.randint(18, 40), random)
        check_box = layout.lines[0].words[-1][1]
    else:
        rows = (
            [groups, [size_type]]
            if random.random() < 0.7
            else [groups[:1], groups[1:], [size_type]]
        )
        y, spacing, gap = _MARGIN, random.uniform(3, 7), random.uniform(14, 32)
        for row in rows:
            line = arrange_words(row, font, spacing, gap)
            assert line is not None
            layout.add_line(line, _MARGIN, y)
            y += line.height + random.randint(10, 18)
        check_box = layout.lines[-2].words[-1][1]
    mask = layout.render_mask(_MARGIN, _MARGIN)
    if random.random() < 0.85:
        left, top, right, bottom = check_box
        cv2.rectangle(mask, (left - 5, top - 5), (right + 4, bottom + 4), 255, random.randint(1, 2))
    mask = fade_mask(mask, (5, 7), random.uniform(0, 0.6), random)

    paint, text_color = random.choice(_DARK_PAINTS), (235, 235, 235)
    if random.random() < 0.25:
        paint, text_color = random.choice(_LIGHT_PAINTS), (30, 30, 30)
    image = colorize_mask(mask, perturb_color(paint, 20, random), text_color)
    phase = np.arange(mask.shape[1]) / random.uniform(7, 20) + random.uniform(0, 7)
    corrugation = 1 - random.uniform(0.03, 0.2) * (1 + (2.5 * np.sin(phase)).clip(-1, 1))
    image = (image * corrugation.astype(np.float32)[:, None]).astype(np.uint8)
    return Patch(
        add_texture(image, resources.textures, random.uniform(2, 14), random), layout.lines
    )


def _add_column(
    layout: Layout, groups: list[str], font: GlyphSource, left: int, random: Random
) -> int:
    """Add `groups` as one vertical line of upright characters, and return its right edge."""
    glyph_groups = [font.get_glyphs(group) or [] for group in groups]
    width = max(glyph.mask.shape[1] for glyphs in glyph_groups for glyph in glyphs)
    leading, gap, y = random.randint(3, 10), random.randint(10, 26), _MARGIN
    words: list[tuple[str, Box]] = []
    for group, glyphs in zip(groups, glyph_groups, strict=True):
        top = y
        for glyph in glyphs:
            layout.add_graphic(glyph.mask, left + (width - glyph.mask.shape[1]) // 2, y)
            y += len(glyph.mask) + leading
        words.append((group, (left, top, left + width, y - leading)))
        y += gap
    layout.lines.append(TextLine(words, is_vertical=True))
    return left + width
