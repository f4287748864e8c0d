"""Row layout and print simulation, shared by the receipt, page and form styles."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.camera import sample_noise
from abc_edge.synthesis.fonts import GlyphSource
from abc_edge.synthesis.patches import Layout, Patch, colorize_mask, fade_mask, perturb_color
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.typesetting import LineMask, resize_line

MARGIN = 20
CAP_HEIGHT = 19
_MIN_CELL_GAP = 2 * CAP_HEIGHT


class Document:
    """Rows of cells from top to bottom. Each cell is one labeled line."""

    def __init__(
        self,
        resources: StyleResources,
        font: GlyphSource,
        width: int,
        aspect: float,
        random: Random,
    ) -> None:
        """`width` is that of the text area in pixels. `aspect` scales the width of the glyphs."""
        self.layout, self.font, self.width, self.y = Layout(), font, width, MARGIN
        self._resources, self._aspect, self._random = resources, aspect, random
        self._pitch = round(CAP_HEIGHT * random.uniform(1.35, 2))
        self.layout.add_graphic(np.zeros((1, width), np.uint8), MARGIN, MARGIN)

    def typeset_cell(self, text: str, scale: float = 1) -> LineMask:
        """Return `text` at `scale` times the body size."""
        line = self._resources.typeset_text(text, self.font, self._random)
        scale *= CAP_HEIGHT / self.font.cap_height
        return resize_line(line, scale * self._aspect, scale)

    def add_row(self, cells: Sequence[tuple[str, float, float]], scale: float = 1) -> None:
        """Add cells (text, position, alignment) on one baseline, from left to right.

        `position` is a fraction of the width. `alignment` is 0 for left, 0.5 for centered and 1
        for right. A cell moves to the right if it would otherwise touch the previous one.
        """
        lines = [self.typeset_cell(text, scale) for text, _, _ in cells]
        baseline = self.y + max(round(CAP_HEIGHT * scale), *(line.origin[1] for line in lines))
        min_x = MARGIN
        for line, (_, position, alignment) in zip(lines, cells, strict=True):
            x = max(MARGIN + round(position * self.width - alignment * line.width), min_x)
            self.layout.add_line(line, x, baseline - line.origin[1])
            min_x = x + line.width + _MIN_CELL_GAP
        descent = max(line.height - line.origin[1] for line in lines)
        self.y = baseline + max(self._pitch - CAP_HEIGHT, descent + 1)

    def add_rule(self, dash_length: int = 0) -> None:
        """Add a horizontal rule, which is solid if `dash_length` is 0."""
        rule = np.full((self._random.randint(1, 2), self.width), 255, np.uint8)
        if dash_length:
            rule[:, np.arange(self.width) % (dash_length + 4) >= dash_length] = 0
        self.layout.add_graphic(rule, MARGIN, self.y)
        self.y += self._random.randint(6, 14)

    def render_patch(self, is_thermal: bool = False) -> Patch:
        """Simulate printing, and in some cases photocopying or a fax."""
        random, mask = self._random, self.layout.render_mask(MARGIN, MARGIN)
        kind = random.random()
        if kind < 0.3:
            # Thresholding noisy low-resolution print gives the ragged edges of a scan.
            scale = random.uniform(0.65, 0.95)
            small = cv2.resize(mask, None, fx=scale, fy=scale)
            small = cv2.addWeighted(
                small,
                1,
                sample_noise(small.shape, random),
                random.uniform(5, 26),
                0,
                dtype=cv2.CV_8U,
            )
            mask = cv2.resize(
                cv2.threshold(small, random.randint(65, 110), 255, cv2.THRESH_BINARY)[1],
                mask.shape[::-1],
            )
        elif kind < 0.45:
            mask = cv2.convertScaleAbs(cv2.blur(mask, (2, 2)), alpha=random.uniform(1.2, 2))
        if is_thermal and random.random() < 0.5:
            mask = fade_mask(mask, random.choice(((2, 2000), (6, 2000), (2000, 2))), 0.75, random)
        if random.random() < 0.35:
            mask = fade_mask(mask, random.choice(((3, 3), (90, 90))), 0.55, random)
        for _ in range(random.choice((0, 0, 0, 1, 2))):  # Creases and pen strokes
            start, end = (
                (random.randrange(mask.shape[1]), random.randrange(len(mask))) for _ in range(2)
            )
            cv2.line(mask, start, end, random.randint(40, 160), 1, cv2.LINE_AA)
        paper = perturb_color(
            (random.choice((255, random.uniform(195, 255))),) * 3, random.choice((0, 5, 22)), random
        )
        ink = perturb_color((110 * random.random() ** 2,) * 3, random.choice((0, 8, 8, 45)), random)
        if not is_thermal and random.random() < 0.08:
            paper, ink = ink, paper
        return Patch(colorize_mask(mask, paper, ink), self.layout.lines)
