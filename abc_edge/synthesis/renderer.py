"""Render signs, seals and paragraphs with curved outlines."""

import math
from collections.abc import Callable
from functools import partial
from random import Random

import cv2
import numpy as np

from abc_edge.bezier import compute_dimensions, fit_box
from abc_edge.errors import DataError
from abc_edge.synthesis.bending import bend_around_circle
from abc_edge.synthesis.camera import sample_log_uniform
from abc_edge.synthesis.fonts import Font
from abc_edge.synthesis.painting import paint_text
from abc_edge.synthesis.texts import TextSource
from abc_edge.synthesis.typesetting import Box, LineMask, paste_mask, typeset_line, typeset_stack

Sign = tuple[np.ndarray, np.ndarray]

_STACK_PROBABILITY = 0.03
_SINGLE_CHARACTER_PROBABILITY = 0.14


class Renderer:
    def __init__(
        self, fonts: list[Font], texts: TextSource, textures: np.ndarray, order: int = 3
    ) -> None:
        """`textures` are BGR patches without text, (N, H, W, 3)."""
        self._unit_box = fit_box(0, 0, 1, 1, order)
        self._fonts = fonts
        self._texts = texts
        self._textures = textures

    def render_sign(self, random: Random) -> Sign:
        """Return a BGR image of a sign, seal, paragraph or character, and its word outlines."""
        kind, font, is_plain = random.random(), random.choice(self._fonts), False
        if kind < 2 * _STACK_PROBABILITY and (stack := self._sample_stack(random)):
            mask, outlines = self._arrange_lines([(stack, 1)], random.randint(10, 50), 0, random)
            mask, outlines = (
                np.rot90(mask, -1).copy(),
                outlines[..., ::-1] * (-1, 1) + (len(mask), 0),
            )
        elif kind < 0.22:
            count, is_plain = random.randint(3, 5), True
            lines = [self._sample_prose(random, count, font) for _ in range(random.randint(3, 6))]
            mask, outlines = self._arrange_lines([(line, 0.6) for line in lines], 8, 9, random)
        elif kind > 1 - _SINGLE_CHARACTER_PROBABILITY:
            is_plain = random.random() < 0.5
            character = self._sample_line(random, 1, font, self._texts.sample_character, is_plain)
            mask, outlines = self._arrange_lines(
                [(character, 1)], random.randint(10, 110), 0, random
            )
        elif kind < 0.52:
            mask, outlines = self._arrange_lines(
                self._sample_rows(random, font, 2), random.randint(8, 24), 16, random
            )
            # A cubic curve approximates at most a third of a circle well.
            min_radius = max(
                mask.shape[1] / 5.5, compute_dimensions(outlines)[0].max() / 2.2, len(mask)
            )
            direction = 1 if random.random() < 0.65 else -1
            mask, outlines = bend_around_circle(
                mask, outlines, direction * float(min_radius) * sample_log_uniform(random, 1, 3.5)
            )
        else:
            mask, outlines = self._arrange_lines(
                self._sample_rows(random, font, 5), random.randint(6, 50), 22, random
            )
        return paint_text(mask, self._textures, random, is_plain=is_plain), outlines

    def _sample_rows(
        self, random: Random, font: Font, max_row_count: int
    ) -> list[tuple[LineMask, float]]:
        """Return lines and their scales. Long words and codes are oversampled: photos have few."""
        rows = []
        for _ in range(random.randint(1, max_row_count)):
            row_font = font if random.random() < 0.7 else None
            candidate_count, code_probability = random.choices(
                ((1, 0.1), (6, 0.1), (2, 1)), (5, 2, 3)
            )[0]
            sample_text = partial(self._sample_sign_word, candidate_count, code_probability)
            line = self._sample_line(
                random, random.randint(1, 3), row_font, sample_text, random.random() < 0.3
            )
            rows.append((line, 0.8 if random.random() < 0.6 else random.uniform(0.45, 1.4)))
        return rows

    def _arrange_lines(
        self, lines: list[tuple[LineMask, float]], margin: int, max_leading: int, random: Random
    ) -> Sign:
        rows, outlines, y = [], [], margin
        for line, scale in lines:
            mask = cv2.resize(line.mask, [math.ceil(n * scale) for n in line.mask.shape[::-1]])
            x = margin + random.choice((0, random.randrange(60)))
            rows.append((mask, x, y))
            scales = np.divide(mask.shape, line.mask.shape)[::-1]
            outlines += [self._make_outline(box, 0, 0) * scales + (x, y) for _, box in line.words]
            y += len(mask) + random.randint(max_leading // 6, max_leading)
        width = max(x + mask.shape[1] for mask, x, _ in rows)
        canvas = np.zeros((y + margin, width + margin), np.uint8)
        if random.random() < 0.3:
            rule = _sample_rule(canvas.shape[1], random)
            rows += [(rule, 0, margin - len(rule) - random.randint(2, 8)), (rule, 0, y + 2)]
        for row in rows:
            paste_mask(canvas, *row)
        return canvas, np.array(outlines)

    def _make_outline(self, box: Box, x: int, y: int) -> np.ndarray:
        left, top, right, bottom = box
        return self._unit_box * (right - left, bottom - top) + (left + x, top + y)

    def _sample_sign_word(
        self, candidate_count: int, code_probability: float, random: Random
    ) -> str:
        if random.random() < _SINGLE_CHARACTER_PROBABILITY / 2:
            return self._texts.sample_character(random)
        return max(
            (self._texts.sample_text(random, code_probability) for _ in range(candidate_count)),
            key=len,
        )

    def _sample_prose(self, random: Random, count: int, font: Font) -> LineMask:
        def sample_text(random: Random) -> str:
            text = self._texts.sample_text(random, 0.05)
            return text.lower() if random.random() < 0.8 else text

        return self._sample_line(random, count, font, sample_text, is_plain=True)

    def _sample_stack(self, random: Random) -> LineMask | None:
        text = self._texts.sample_text(random, 0.05).upper()
        is_stackable = 3 <= len(text) <= 10 and text.isalnum() and self._texts.is_in_alphabet(text)
        return typeset_stack(text, random.choice(self._fonts), random) if is_stackable else None

    def _sample_line(
        self,
        random: Random,
        count: int,
        font: Font | None = None,
        sample_text: Callable[[Random], str] | None = None,
        is_plain: bool = False,
    ) -> LineMask:
        for _ in range(1000):
            texts = [(sample_text or self._texts.sample_text)(random) for _ in range(count)]
            if line := typeset_line(texts, font or random.choice(self._fonts), random, is_plain):
                return line
            font = None
        raise DataError(f"no font has the characters of texts such as {texts!r}")


def _sample_rule(length: int, random: Random) -> np.ndarray:
    return np.full((random.randint(1, 4), length), 255, np.uint8)
