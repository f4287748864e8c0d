"""Seven-segment and fourteen-segment LCD and LED displays: meters, scales, clocks and pumps."""

import string
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.camera import add_glare
from abc_edge.synthesis.patches import (
    Color,
    Layout,
    Patch,
    add_texture,
    colorize_mask,
    fade_mask,
    perturb_color,
)
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.segment_fonts import ALL_SEGMENTS, SegmentFont, sample_segment_font
from abc_edge.synthesis.typesetting import (
    LineMask,
    arrange_words,
    fit_line,
    paste_mask,
    resize_line,
)
from abc_edge.synthesis.values import fill_pattern, sample_time

_LCD_COLORS = (
    (150, 170, 160), (125, 150, 140), (185, 190, 185), (100, 120, 110), (20, 200, 20),
    (15, 150, 10), (130, 235, 30), (50, 215, 160), (240, 170, 70), (30, 160, 245),
    (240, 230, 215),
)  # fmt: skip
_LED_COLORS = (
    (40, 40, 255), (40, 40, 255), (70, 250, 70), (30, 180, 255), (255, 150, 60), (230, 250, 110),
    (250, 250, 250),
)  # fmt: skip
_UNITS = (
    "kWh", "kWh", "kW", "kVAh", "kVA", "kvarh", "V", "A", "W", "Hz", "m³", "°C", "°F", "%", "kg",
    "g", "lb", "L", "bar", "psi", "rpm", "mA", "mV", "mmHg", "km/h", "€", "$",
)  # fmt: skip
_INDICATORS = [
    "MAX",
    "MIN",
    "HOLD",
    "AUTO",
    "TOTAL",
    "SET",
    "AC",
    "DC",
    "AM",
    "PM",
    "L1",
    "L2",
    "L3",
    "T1",
    "T2",
    "NET",
    "ZERO",
    "TARE",
    "MEM",
    "RATE",
]
_MESSAGES = (
    "Err", "Error", "E-9", "E99", "F9", "P9", "t9", "C9", "U9", "L9", "Lo", "Hot", "CAL", "End",
    "run", "PF", "CLr", "FULL", "door", "tArE", "CH9", "on", "bAt",
)  # fmt: skip


def render_patch(resources: StyleResources, random: Random) -> Patch:
    has_fourteen_segments = random.random() < 0.14
    font = sample_segment_font(random, has_fourteen_segments)
    caption_font = random.choice(resources.sans_fonts)
    bezel = random.randint(6, 14)
    margin = bezel + random.randint(4, 16)
    layout, unlit_layout, y = Layout(), [], margin
    for row_index in range(random.choice((1, 1, 1, 2, 2, 3))):
        words = _sample_reading(has_fourteen_segments, resources, random)
        row, unlit, x = _typeset_row(words, font, random)
        if row_index and random.random() < 0.6:
            scale = random.uniform(0.5, 0.8)
            row, unlit, x = (
                resize_line(row, scale, scale),
                resize_line(unlit, scale, scale),
                round(x * scale),
            )
        unlit_layout.append((unlit.mask, margin, y))
        left = max(margin + unlit.origin[0] + x - row.origin[0], bezel)
        layout.add_line(row, left, y + unlit.origin[1] - row.origin[1])
        right = max(margin + unlit.width, left + row.width) + random.randint(3, 12)
        layout.add_graphic(np.zeros((unlit.height, 1), np.uint8), right - 3, y)
        if random.random() < 0.55:
            unit = fit_line(
                resources.typeset_text(random.choice(_UNITS), caption_font, random),
                60,
                unlit.height * random.uniform(0.3, 0.5),
            )
            layout.add_line(
                unit, right, y + random.choice((0, 1, 1)) * (unlit.height - unit.height)
            )
        y += unlit.height + random.randint(4, 10)
    x = margin
    for _ in range(random.choice((0, 0, 1, 2, 3, 4))):
        x += random.randint(8, 30)
        if random.random() < 0.5:
            layout.add_graphic(_draw_icon(random), x, y)
            x += 16
        else:
            text = random.choice([*_INDICATORS, *_UNITS])
            caption = fit_line(
                resources.typeset_text(text, caption_font, random), 50, random.randint(10, 16)
            )
            layout.add_line(caption, x, y)
            x += caption.width + 6
    mask = layout.render_mask(margin, margin)
    if random.random() < 0.25:
        mask = fade_mask(mask, (14, 14), 0.4, random)
    if random.random() < 0.5:
        intensity = random.uniform(0.04, 0.22)
        for unlit_mask, x, y in unlit_layout:
            paste_mask(mask, cv2.convertScaleAbs(unlit_mask, alpha=intensity), x, y)

    image = _illuminate(mask, random)
    if random.random() < 0.4:
        image = add_texture(image, resources.textures, random.uniform(2, 9), random)
    for inset, shade in ((bezel, random.uniform(10, 90)), (bezel - 3, random.uniform(10, 235))):
        color = perturb_color((shade,) * 3, 10, random)
        image = cv2.copyMakeBorder(
            image[inset:-inset, inset:-inset], *(inset,) * 4, cv2.BORDER_CONSTANT, value=color
        )
    return Patch(add_glare(image, random) if random.random() < 0.4 else image, layout.lines)


def _sample_reading(
    has_fourteen_segments: bool, resources: StyleResources, random: Random
) -> list[str]:
    """Return the words of one row."""
    kind = random.random()
    if has_fourteen_segments and kind < 0.6:
        word = resources.phrases.sample_words(random, 1)[0].upper()[:9]
        if not set(word) <= set(string.ascii_uppercase):
            word = random.choice(_INDICATORS)
        return [word, fill_pattern("19.9", random)][: random.randint(1, 2)]
    if kind < 0.1:
        return [sample_time(random).rstrip(" APM")]
    if kind < 0.16:
        return [
            fill_pattern(
                random.choice(("99.99.99", "99-99-99", "99:99:99", "1.9.9", "99-99")), random
            )
        ]
    digit_count = random.choice((1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 6, 7, 8))
    zero_count = random.randint(1, digit_count) if random.random() < 0.35 else 0
    number = "0" * zero_count + fill_pattern("9" * (digit_count - zero_count), random)
    if digit_count > 1 and random.random() < 0.6:
        index = digit_count - random.randint(1, min(digit_count - 1, 3))
        number = f"{number[:index]}.{number[index:]}"
    if kind < 0.26 and not has_fourteen_segments:
        message = random.choice(_MESSAGES).replace("9", random.choice(string.digits))
        return [message, number[-4:].lstrip(".")][: random.randint(1, 2)]
    if kind > 0.96:
        return [number[:4].rstrip(".") + random.choice(("°C", "°F", "°"))]
    return ["-" + number if random.random() < 0.07 else number]


def _typeset_row(
    words: list[str], font: SegmentFont, random: Random
) -> tuple[LineMask, LineMask, int]:
    """Return the lit segments, all segments, and the offset in pixels between their origins."""
    blank_count = random.choice((0, 0, 0, 1, 2))
    cells = [
        ":" if c == ":" else ALL_SEGMENTS for c in " " * blank_count + " ".join(words) if c != "."
    ]
    row, unlit = (arrange_words(texts, font, 0, font.pitch) for texts in (words, ["".join(cells)]))
    assert row is not None and unlit is not None, words
    return row, unlit, blank_count * font.pitch


def _draw_icon(random: Random) -> np.ndarray:
    """Return the 14 by 16 mask of a battery, a signal indicator, an arrow or a random symbol."""
    icon, kind = np.zeros((14, 16), np.uint8), random.randrange(4)
    if kind == 0:
        cv2.rectangle(icon, (0, 3), (13, 11), 255)
        icon[5:10, 2 : random.randint(3, 12)] = icon[6:9, 14:] = 255
    elif kind == 1:
        for index in range(4):
            icon[11 - 3 * index :, 4 * index : 4 * index + 2] = 255
    elif kind == 2:
        start, end = random.sample([(0, 7), (15, 7)], 2)
        cv2.arrowedLine(icon, start, end, 255, 1, cv2.LINE_AA, tipLength=0.4)
    else:
        points = np.array(
            [(random.randrange(16), random.randrange(14)) for _ in range(6)], np.int32
        )
        cv2.polylines(icon, [points], True, 255, 1, cv2.LINE_AA)
    return icon


def _illuminate(mask: np.ndarray, random: Random) -> np.ndarray:
    """Return the BGR image of an LED display with glow, or of an LCD with segment shadows."""
    background_color: Color
    if random.random() < 0.3:
        text_color = perturb_color(random.choice(_LED_COLORS), 20, random)
        tint = random.uniform(0, 0.2)
        background_color = [tint * value + random.uniform(0, 25) for value in text_color]
        glow = cv2.blur(mask, (random.choice((3, 5, 9)),) * 2)
        mask = cv2.addWeighted(mask, 1, glow, random.uniform(0, 0.7), 0)
        image = colorize_mask(mask, background_color, text_color)
        # Overexposure whitens the core of a lit segment.
        core = cv2.cvtColor(np.maximum(mask, 170) - 170, cv2.COLOR_GRAY2BGR)
        return cv2.addWeighted(image, 1, core, random.choice((0, random.uniform(0, 2))), 0)
    background_color = perturb_color(random.choice(_LCD_COLORS), 18, random)
    if random.random() < 0.35:
        shadow = cv2.blur(
            np.roll(mask, (random.randint(1, 3), random.randint(-2, 2)), (0, 1)), (3, 3)
        )
        mask = cv2.max(mask, cv2.convertScaleAbs(shadow, alpha=random.uniform(0.15, 0.35)))
    transmittance = random.uniform(0.05, 0.62)
    return colorize_mask(
        mask, background_color, [transmittance * value for value in background_color]
    )
