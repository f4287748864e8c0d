"""Dot-matrix text: inkjet date and lot codes, impact print, and LED panels."""

from random import Random

import cv2

from abc_edge.synthesis.camera import add_glare
from abc_edge.synthesis.patches import (
    Layout,
    Patch,
    add_texture,
    colorize_mask,
    fade_mask,
    perturb_color,
)
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.stroke_fonts import sample_dot_matrix_font
from abc_edge.synthesis.typesetting import arrange_words
from abc_edge.synthesis.values import fill_pattern, sample_code, sample_date, sample_time

_DATE_PREFIXES = (
    "", "", "EXP ", "EXP:", "EXP.", "BB ", "BEST BY ", "USE BY ", "MFG ", "MFD:", "MHD ", "PROD ",
    "E:",
)  # fmt: skip
_LOT_PREFIXES = ("", "L", "L:", "LOT ", "LOT:", "LOT NO. ", "BATCH ", "B.NO:", "S/N ", "P/N:")
_LED_COLORS = ((20, 160, 255), (40, 40, 255), (70, 250, 70), (250, 250, 250), (40, 230, 250))


def render_patch(resources: StyleResources, random: Random) -> Patch:
    outline_font = random.choice(resources.sans_fonts) if random.random() < 0.3 else None
    font = sample_dot_matrix_font(random, outline_font)
    is_panel = random.random() < 0.2
    jitter = 0 if is_panel else random.choice((0, 0.4, 0.8))
    layout, margin = Layout(), random.randint(10, 22)
    y = margin
    for _ in range(random.randint(1, 3)):
        line = None
        if is_panel or (outline_font and random.random() < 0.6):
            line = arrange_words(resources.phrases.sample_phrase(random), font, 0, 18)
        for _ in range(10):
            line = line or arrange_words(
                _sample_marking(random).split(),
                font,
                0,
                random.uniform(14, 26),
                lambda: random.gauss(0, jitter),
            )
        line = line or resources.typeset_text(
            sample_date(random), sample_dot_matrix_font(random), random
        )
        layout.add_line(line, margin + random.choice((0, random.randrange(24))), y)
        y += line.height + random.randint(4, 14)
    mask = layout.render_mask(margin, margin)
    if is_panel:
        mask = cv2.addWeighted(mask, 1, cv2.blur(mask, (5, 5)), random.random(), 0)
        colors = (
            perturb_color((22,) * 3, 15, random),
            perturb_color(random.choice(_LED_COLORS), 20, random),
        )
        return Patch(colorize_mask(mask, *colors), layout.lines)
    if random.random() < 0.5:
        mask = fade_mask(mask, random.choice(((4, 4), (400, 3), (40, 30))), 0.7, random)
    if random.random() < 0.3:  # Ink bleed
        mask = cv2.convertScaleAbs(cv2.blur(mask, (3, 3)), alpha=random.uniform(1.2, 1.8))
    light = perturb_color((random.uniform(165, 245),) * 3, random.choice((8, 30, 60)), random)
    dark = perturb_color((random.uniform(10, 50),) * 3, random.choice((8, 8, 45)), random)
    image = (
        colorize_mask(mask, light, dark)
        if random.random() < 0.82
        else colorize_mask(mask, dark, light)
    )
    image = add_texture(image, resources.textures, random.uniform(0, 14), random)
    return Patch(add_glare(image, random) if random.random() < 0.2 else image, layout.lines)


def _sample_marking(random: Random) -> str:
    kind = random.random()
    if kind < 0.45:
        return random.choice(_DATE_PREFIXES) + sample_date(random)
    if kind < 0.8:
        lot = fill_pattern(
            random.choice(("9999", "A9999", "999999", "XXXXXX", "99A999", "AA 99")), random
        )
        return f"{random.choice(_LOT_PREFIXES)}{lot} {random.choice(('', sample_time(random)))}"
    return sample_code(random).upper()
