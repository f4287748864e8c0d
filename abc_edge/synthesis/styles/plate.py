"""License plates of many regions. Emblems, seals and dots between groups are labeled as spaces."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.camera import add_glare
from abc_edge.synthesis.fonts import GlyphSource
from abc_edge.synthesis.patches import (
    Color,
    Patch,
    TextLine,
    add_texture,
    draw_line,
    draw_mask,
    fade_mask,
    fill_image,
    perturb_color,
)
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.stroke_fonts import sample_stroke_font
from abc_edge.synthesis.typesetting import LineMask, arrange_words, fit_line, resize_line
from abc_edge.synthesis.values import fill_pattern

_CAP_HEIGHT = 36
_WHITE, _BLACK, _YELLOW = (235, 235, 235), (22, 22, 22), (30, 195, 240)
_BLUE, _RED, _GREEN, _GRAY = (160, 60, 15), (35, 30, 165), (50, 100, 20), (170, 170, 170)
_EUROPEAN_COUNTRIES = "A B BG CZ D DK E EST F FIN GB H HR I IRL L LT LV N NL P PL RO S SK SLO TR UA"
_AMERICAN_STATES = (
    "Alabama,Alaska,Arizona,California,Colorado,Florida,Georgia,Idaho,Illinois,Indiana,Iowa,Kansas,"
    "Maine,Maryland,Michigan,Minnesota,Missouri,Montana,Nevada,New Jersey,New York,Ohio,Oregon,"
    "Pennsylvania,Tennessee,Texas,Utah,Vermont,Virginia,Washington,Wisconsin,Ontario,Alberta"
)


@dataclass(frozen=True)
class _Region:
    name: str
    patterns: str
    """Patterns for `fill_pattern`, separated by "|". A space is a gap that may hold an emblem."""
    colors: tuple[tuple[Color, Color], ...]
    """Pairs of a background color and a text color."""
    glyph_aspect: tuple[float, float]
    """The range of a glyph's width divided by its height."""
    header_height: int
    footer_height: int


_REGIONS = (
    _Region(
        "europe",
        "L LL 1999|LL LL 199|LLL L 19|LL99 LLL|LL-999-LL|LL 999LL|LL 999LL|LL-999LL|9999 LLL|"
        "LL-99-LL|1-LLL-999|LL 99999|LLL 9X99|1L9 9999|1LL 9999|LLL 999|LLL-999|L 19999 L|"
        "99-LLL-9|LL 99 LLL|99 LL 9999|199-L-19999|LL 9999 LL|LL 199-LL|AA 999 AA",
        ((_WHITE, _BLACK),) * 9 + ((_YELLOW, _BLACK),) * 2 + ((_WHITE, _RED), (_BLACK, _WHITE)),
        (0.45, 0.7), 5, 5,
    ),
    _Region(
        "north-america",
        "1LLL999|LLL 9999|LLL-9999|LLL 999|999 LLL|999-LLL|LLL9999|LL 99999|199 9999|L99 LLL|"
        "LL9 L9L|1L 99999|XXXXXX|XXX XXX|AAAAAA|AAAAAAA|LLLL 999|199999|19999|LL-19999",
        ((_WHITE, _BLACK), (_WHITE, (90, 35, 20)), (_WHITE, _BLUE), (_WHITE, _RED)) * 2
        + ((_WHITE, _GREEN), (_YELLOW, _BLACK), (_BLUE, _WHITE), (_GREEN, _WHITE))
        + ((_BLACK, _YELLOW),),
        (0.36, 0.52), 21, 16,
    ),
    _Region(
        "brazil", "AAA 9999|AAA 9999|AAA-9999",
        ((_GRAY, _BLACK), (_WHITE, _BLACK)) * 3 + ((_RED, _WHITE),), (0.5, 0.75), 21, 9,
    ),
    _Region(
        "mercosur", "AAA9A99|AAA9A99|AA 999 AA|AAA 9999",
        ((_WHITE, _BLACK),) * 4 + ((_WHITE, _RED), (_WHITE, _BLUE)), (0.5, 0.7), 21, 8,
    ),
    _Region(
        "other",
        "LL 99 LL 9999|LL99LL9999|LLL 1999|99-999-99|19-99|L 19999|XXXXXXX|LLL 99L|19L-999.99",
        ((_WHITE, _BLACK), (_YELLOW, _BLACK), (_BLACK, _WHITE), (_BLUE, _WHITE), (_GREEN, _WHITE)),
        (0.4, 0.7), 8, 8,
    ),
)  # fmt: skip
_REGION_WEIGHTS = (36, 32, 14, 8, 10)


def render_patch(resources: StyleResources, random: Random) -> Patch:
    (region,) = random.choices(_REGIONS, _REGION_WEIGHTS)
    background_color, text_color = (
        perturb_color(c, 14, random) for c in random.choice(region.colors)
    )
    rows = _typeset_number(region, resources, random)
    band_width = random.randint(16, 22) if region.name == "europe" and random.random() < 0.85 else 0
    padding, row_gap = random.randint(4, 12), random.randint(5, 9)
    text_width = max(row.width for row in rows)
    if region.name == "north-america":
        text_width = max(text_width, 125)
    width = band_width + text_width + 2 * padding
    height = (
        region.header_height
        + sum(row.height + row_gap for row in rows)
        - row_gap
        + region.footer_height
    )

    # The plate is a view into an image of the vehicle around it.
    margin = random.randint(16, 26)
    image = _draw_vehicle(width, height, margin, resources, random)
    plate = image[margin:-margin, margin:-margin]
    plate[:] = fill_image(height, width, background_color)
    if region.name == "north-america" and random.random() < 0.7:
        _draw_artwork(plate, resources, random)
    if random.random() < 0.6:
        cv2.rectangle(plate, (1, 1), (width - 2, height - 2), text_color, 1)
    has_blue_band = random.random() < 0.8
    if band_width and not has_blue_band:
        _draw_emblem(plate, band_width // 2, height // 3, 7, random)
    elif band_width:
        cv2.rectangle(plate, (0, 0, band_width, height), perturb_color(_BLUE, 25, random), -1)
        cv2.circle(plate, (band_width // 2, height // 3), 5, (90, 160, 170), 1, cv2.LINE_AA)
    if region.name == "mercosur":
        cv2.rectangle(plate, (0, 0, width, 16), perturb_color(_BLUE, 20, random), -1)
        _draw_emblem(plate, width - 14, 8, 5, random)

    lines, y = [], margin + region.header_height
    for row in rows:
        x = margin + band_width + padding + (text_width - row.width) // 2
        lines.append(_draw_number(image, row, x, y, text_color, random))
        y += row.height + row_gap
    if len(lines) == 1:
        lines[0] = TextLine(lines[0].words, panel=(margin, margin, margin + width, margin + height))
    font = random.choice(resources.print_fonts)
    caption_color = _WHITE if band_width and has_blue_band else text_color
    for text, (left, top, max_width, text_height), color in _sample_captions(
        region, width, height, band_width, caption_color, resources, random
    ):
        caption = fit_line(resources.typeset_text(text, font, random), max_width, text_height)
        x = margin + left + (max_width - caption.width) // 2
        lines.append(draw_line(image, caption, x, margin + top, color))

    bolt_rows = [4, height - 5] if region.header_height > 10 else [random.choice((3, height - 3))]
    for y in bolt_rows[: random.randint(0, 2)]:
        for x in (width // 7, width - width // 7):
            cv2.circle(
                plate, (x, y), random.randint(2, 3), (random.randrange(160),) * 3, -1, cv2.LINE_AA
            )
    if random.random() < 0.5:
        image = add_texture(image, resources.textures, random.uniform(3, 16), random)
    return Patch(add_glare(image, random) if random.random() < 0.15 else image, lines)


def _typeset_number(region: _Region, resources: StyleResources, random: Random) -> list[LineMask]:
    """Return the one or two rows of a registration number."""
    groups = fill_pattern(random.choice(region.patterns.split("|")), random).split()
    font: GlyphSource = random.choice(resources.sans_fonts)
    if random.random() < 0.6 or not font.get_glyphs("".join(groups) + "H"):
        font = sample_stroke_font(random)
    rows = [groups]
    if len(groups) > 1 and region.name != "north-america" and random.random() < 0.14:
        rows = [groups[: len(groups) // 2], groups[len(groups) // 2 :]]
    reference = font.get_glyph("H")
    assert reference is not None
    glyph_width = reference.mask.shape[1]
    scale_x = random.uniform(*region.glyph_aspect) * _CAP_HEIGHT / glyph_width
    spacing = random.uniform(0.03, 0.15) * glyph_width + max(
        1.12 * glyph_width - reference.advance, 0
    )
    gap = random.uniform(0.4, 1.1) * glyph_width
    masks = [arrange_words(row, font, spacing, gap) for row in rows]
    return [resize_line(mask, scale_x, _CAP_HEIGHT / font.cap_height) for mask in masks if mask]


def _draw_vehicle(
    width: int, height: int, margin: int, resources: StyleResources, random: Random
) -> np.ndarray:
    """Return the bodywork and frame for a plate of `width` by `height`, with `margin` around it."""
    color = perturb_color((random.uniform(10, 230),) * 3, random.choice((6, 6, 90)), random)
    image = fill_image(height + 2 * margin, width + 2 * margin, color)
    for _ in range(random.randint(0, 4)):
        y, shade = random.randrange(len(image)), random.uniform(0.2, 1.3)
        cv2.rectangle(
            image, (0, y, image.shape[1], random.randint(2, 14)), [c * shade for c in color], -1
        )
    if random.random() < 0.7:
        border = random.randint(1, 5)
        frame = (
            margin - border,
            margin - border,
            width + 2 * border,
            height + 2 * border + random.choice((0, 6)),
        )
        cv2.rectangle(image, frame, (random.choice((15, 25, 40, 190)),) * 3, -1)
    return image


def _draw_artwork(plate: np.ndarray, resources: StyleResources, random: Random) -> None:
    """Draw a faint gradient and shapes behind the text."""
    artwork = plate.copy()
    height, width = plate.shape[:2]
    for _ in range(random.randint(1, 3)):
        center = random.randrange(width), random.choice((0, height, height // 2))
        axes = random.choice((15, 30, width)), random.randint(8, 26)
        cv2.ellipse(artwork, center, axes, 0, 0, 360, perturb_color((150,) * 3, 105, random), -1)
    artwork = cv2.blur(artwork, (random.choice((2, 15)),) * 2)
    opacity = random.uniform(0.25, 0.6)
    plate[:] = cv2.addWeighted(artwork, opacity, plate, 1 - opacity, 0)
    for x in random.sample((3, width - 19), random.randint(0, 2)):  # Registration stickers
        cv2.rectangle(
            plate,
            (x, random.choice((3, height - 14)), 16, 11),
            perturb_color((128,) * 3, 127, random),
            -1,
        )


def _draw_number(
    image: np.ndarray, row: LineMask, x: int, y: int, color: Color, random: Random
) -> TextLine:
    """Draw one embossed row, with emblems in its gaps."""
    if random.random() < 0.5:
        dx, dy = random.choice((-1, 1)), random.choice((1, 1, 2))
        draw_mask(image, row.mask, x - dx, y - 1, (255, 255, 255), 0.5)
        draw_mask(image, row.mask, x + dx, y + dy, (0, 0, 0), 0.35)
    if random.random() < 0.2:
        row = LineMask(fade_mask(row.mask, (5, 5), 0.6, random), row.words)
    line = draw_line(image, row, x, y, color)
    for (_, before), (_, after) in zip(line.words, line.words[1:], strict=False):
        center_x, center_y = (before[2] + after[0]) // 2, y + row.height // 2
        radius, kind = min((after[0] - before[2]) // 2 - 2, 9), random.random()
        if kind < 0.2:
            cv2.rectangle(image, (center_x - 2, center_y - 2, 5, 5), color, -1)
        elif kind < 0.4:
            for offset in (-8, 8):
                _draw_emblem(image, center_x, center_y + offset, min(radius, 6), random)
        elif kind < 0.65:
            _draw_emblem(image, center_x, center_y, radius, random)
    return line


def _draw_emblem(image: np.ndarray, x: int, y: int, radius: int, random: Random) -> None:
    """Draw a seal, a shield or an irregular shape, at most `radius` pixels to each side of `x`."""
    if radius < 2:
        return
    color, kind = perturb_color((120,) * 3, random.choice((40, 120, 120)), random), random.random()
    if kind < 0.4:
        cv2.circle(image, (x, y), radius, color, -1, cv2.LINE_AA)
    else:
        points = np.array([(-1, -1.2), (0, -1.2), (1, -1.2), (1, 0.4), (0, 1.4), (-1, 0.4)])
        if kind > 0.7:
            points *= [[random.uniform(0.3, 1)] for _ in points]
        cv2.fillPoly(image, [(points * radius + (x, y)).astype(np.int32)], color, cv2.LINE_AA)
    for _ in range(random.randint(1, 3)):
        center = x + random.randint(-radius, radius) // 3, y + random.randint(-radius, radius) // 2
        cv2.circle(
            image, center, radius // 3, perturb_color((170,) * 3, 85, random), -1, cv2.LINE_AA
        )


def _sample_captions(
    region: _Region,
    width: int,
    height: int,
    band_width: int,
    color: Color,
    resources: StyleResources,
    random: Random,
) -> list[tuple[str, tuple[int, int, int, int], Color]]:
    """Return the text, the area (left, top, width, height) and the color of each small caption."""
    left, inner_width = width // 5, width * 3 // 5
    if band_width:
        country = random.choice(_EUROPEAN_COUNTRIES.split())
        return [(country, (2, height - 15, band_width - 4, 10), color)]
    if region.name == "mercosur":
        country = random.choice(("BRASIL", "BRASIL", "ARGENTINA", "URUGUAY", "PARAGUAY"))
        return [(country, (left, 3, inner_width, 10), _WHITE)]
    words = " ".join(resources.phrases.sample_words(random, random.randint(1, 2)))
    if region.name == "brazil":
        return [(f"{fill_pattern('LL', random)}-{words.upper()}", (left, 8, inner_width, 9), color)]
    if region.name != "north-america":
        return []
    state = random.choice((str, str.upper))(random.choice(_AMERICAN_STATES.split(",")))
    return [
        (state, (left, 4, inner_width, random.randint(10, 15)), perturb_color(color, 50, random)),
        (words, (left, height - 12, inner_width, random.randint(8, 10)), color),
    ][: random.choice((1, 2, 2))]
