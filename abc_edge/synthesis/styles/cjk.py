"""Signs and notices in Chinese, Japanese or Korean: rows, columns and paragraphs."""

from random import Random

import numpy as np

from abc_edge.errors import DataError
from abc_edge.synthesis.camera import sample_log_uniform
from abc_edge.synthesis.cjk_phrases import CjkPhraseSource
from abc_edge.synthesis.fonts import CAP_HEIGHT, Font
from abc_edge.synthesis.painting import paint_text
from abc_edge.synthesis.patches import Layout, Patch, TextLine
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.typesetting import LineMask, arrange_words, resize_line, typeset_stack

_COLUMN_PROBABILITY, _PARAGRAPH_PROBABILITY = 0.12, 0.14
_TEXT_ATTEMPTS, _FONT_ATTEMPTS = 50, 6


def render_patch(resources: StyleResources, random: Random) -> Patch:
    if not (resources.cjk_fonts and resources.cjk_phrases):
        raise DataError("the style cjk needs CJK fonts and word lists")
    typesetter = _Typesetter(resources.cjk_fonts, resources.cjk_phrases, random)
    layout, margin, kind = Layout(), random.randint(8, 24), random.random()
    if kind < _COLUMN_PROBABILITY:
        _add_columns(layout, typesetter, margin, random)
    elif kind < _COLUMN_PROBABILITY + _PARAGRAPH_PROBABILITY:
        length = random.randint(7, 18)
        rows = [typesetter.typeset_row(length, 0.2, 0) for _ in range(random.randint(2, 4))]
        _add_rows(layout, rows, margin, 0, random)
    else:
        rows = [_typeset_sign_row(typesetter, random) for _ in range(random.randint(2, 4))]
        _add_rows(layout, rows, margin, random.choice((0, 0.5, 0.5)), random)
    mask, is_plain = layout.render_mask(margin, margin), random.random() < 0.55
    return Patch(paint_text(mask, resources.textures, random, is_plain=is_plain), layout.lines)


class _Typesetter:
    """Samples texts, and typesets them in `font` or in another one that covers them."""

    def __init__(self, fonts: list[Font], phrases: CjkPhraseSource, random: Random) -> None:
        self._fonts, self._phrases, self._random = fonts, phrases, random
        self.font = random.choice(fonts)

    def change_font(self) -> None:
        self.font = self._random.choice(self._fonts)

    def typeset_row(self, length: int, mark_probability: float, spacing: float) -> LineMask:
        """Return one or two runs of about `length` characters, `spacing` pixels apart."""
        random = self._random
        lengths = [length]
        if length > 3 and random.random() < 0.1:
            lengths = [length // 2] * 2
        for _ in range(_TEXT_ATTEMPTS):
            runs = [self._phrases.sample_run(random, n, mark_probability) for n in lengths]
            if font := self._select_font("".join(runs)):
                gap = CAP_HEIGHT * random.uniform(0.7, 1.4) + spacing
                if line := arrange_words(runs, font, spacing, gap):
                    return line
        raise DataError(f"no CJK font has the characters of texts such as {runs[0]!r}")

    def typeset_column(self, length: int) -> LineMask:
        """Return upright letters from top to bottom, rotated so that they run left to right."""
        for _ in range(_TEXT_ATTEMPTS):
            text = self._phrases.sample_letters(self._random, length)
            if font := self._select_font(text):
                min_pitch = 0.95 * font.em_size / font.cap_height
                if column := typeset_stack(text, font, self._random, min_pitch):
                    return column
        raise DataError(f"no CJK font has the characters of texts such as {text!r}")

    def _select_font(self, text: str) -> Font | None:
        fonts = self.font, *self._random.choices(self._fonts, k=_FONT_ATTEMPTS)
        return next((font for font in fonts if font.get_glyphs(text)), None)


def _typeset_sign_row(typesetter: _Typesetter, random: Random) -> LineMask:
    if random.random() < 0.5:
        typesetter.change_font()
    spacing = random.uniform(3, 30) if random.random() < 0.2 else random.uniform(-2, 3)
    line = typesetter.typeset_row(round(sample_log_uniform(random, 1.3, 10)), 0.04, spacing)
    if random.random() < 0.35:
        scale = random.uniform(0.8, 1.3)
        line = resize_line(line, scale * sample_log_uniform(random, 0.65, 1.25), scale)
    return line


def _add_rows(
    layout: Layout, rows: list[LineMask], margin: int, alignment: float, random: Random
) -> None:
    width, y = max(line.width for line in rows), margin
    for line in rows:
        layout.add_line(line, margin + int(alignment * (width - line.width)), y)
        y += line.height + random.randint(4, 20)


def _add_columns(layout: Layout, typesetter: _Typesetter, margin: int, random: Random) -> None:
    x = margin
    for _ in range(random.randint(1, 4)):
        column = typesetter.typeset_column(random.randint(2, 8))
        layout.add_graphic(np.rot90(column.mask, -1), x, margin)
        box = x, margin, x + column.height, margin + column.width
        layout.lines.append(TextLine([(column.words[0][0], box)], is_vertical=True))
        x += column.height + random.randint(8, 30)
