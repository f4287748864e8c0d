"""Signs and labels: a few lines in any font, with strokes, shadows and textures."""

from random import Random

import numpy as np

from abc_edge.synthesis.painting import paint_text
from abc_edge.synthesis.patches import Layout, Patch, TextLine
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.typesetting import resize_line, typeset_stack

_STACK_PROBABILITY = 0.04


def render_patch(resources: StyleResources, random: Random) -> Patch:
    mask, lines = lay_out_sign(resources, random)
    return Patch(
        paint_text(mask, resources.textures, random, is_plain=random.random() < 0.3), lines
    )


def lay_out_sign(resources: StyleResources, random: Random) -> tuple[np.ndarray, list[TextLine]]:
    """Return the uint8 mask and the lines of a sign."""
    font, margin = random.choice(resources.fonts), random.randint(8, 24)
    if random.random() < _STACK_PROBABILITY:
        text = resources.phrases.sample_words(random, 1)[0].upper()
        if 3 <= len(text) <= 10 and text.isascii() and (stack := typeset_stack(text, font, random)):
            box = margin, margin, margin + stack.height, margin + stack.width
            return np.pad(np.rot90(stack.mask, -1), margin), [TextLine([(text, box)], True)]
    rows = []
    for _ in range(random.randint(1, 4)):
        if random.random() < 0.5:
            font = random.choice(
                resources.print_fonts if random.random() < 0.3 else resources.fonts
            )
        line = resources.typeset_sample(
            lambda: resources.phrases.sample_phrase(random), font, random, random.random() < 0.35
        )
        if random.random() < 0.25:
            scale = random.uniform(0.7, 1.3)
            line = resize_line(line, scale * random.uniform(0.8, 1.2), scale)
        rows.append(line)
    layout, y = Layout(), margin
    width, alignment = (
        max(line.width for line in rows),
        random.choice((0, 0.5, 0.5, random.random())),
    )
    for line in rows:
        layout.add_line(line, margin + int(alignment * (width - line.width)), y)
        y += line.height + random.randint(2, 14)
        if random.random() < 0.1:
            layout.add_graphic(np.full((random.randint(1, 3), width), 255, np.uint8), margin, y)
            y += random.randint(5, 10)
    return layout.render_mask(margin, margin), layout.lines
