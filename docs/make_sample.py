"""Generates docs/sample.jpg."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

WIDTH, HEIGHT = 1200, 600
CREAM, GOLD, BLACK = (248, 238, 216), (240, 190, 90), (44, 40, 46)
Color = tuple[int, int, int]


def draw_arc_text(
    image: Image.Image,
    text: str,
    center: tuple[int, int],
    size: int,
    color: Color,
    radius: float = 1e6,
    degrees: float = 0,
) -> None:
    """Draw `text` on a circle whose top (its bottom, if `radius` is negative) is at `center`."""
    font = ImageFont.load_default(size)
    advances = [font.getlength(character) + size / 25 for character in text]
    rotation, arc_length = math.radians(degrees), -sum(advances) / 2
    for character, advance in zip(text, advances, strict=True):
        angle = (arc_length + advance / 2) / radius
        offset_x, offset_y = radius * math.sin(angle), radius * (1 - math.cos(angle))
        x = center[0] + offset_x * math.cos(rotation) - offset_y * math.sin(rotation)
        y = center[1] + offset_x * math.sin(rotation) + offset_y * math.cos(rotation)
        glyph = Image.new("L", (2 * size, 2 * size))
        ImageDraw.Draw(glyph).text(
            (size, size), character, 255, font, "mm", stroke_width=size // 40
        )
        glyph = glyph.rotate(-math.degrees(angle + rotation), Image.Resampling.BICUBIC)
        image.paste(color, (round(x - size), round(y - size)), glyph)
        arc_length += advance


def render_sample() -> Image.Image:
    rng = np.random.default_rng(0)
    image = Image.new("RGB", (WIDTH, HEIGHT), (176, 166, 152))
    canvas = ImageDraw.Draw(image)
    for row, top in enumerate(range(0, HEIGHT, 40)):
        for left in range(-55 * (row % 2), WIDTH, 110):
            red, green, blue = (np.array([150, 82, 62]) * rng.uniform(0.8, 1.15)).astype(int)
            canvas.rectangle((left, top, left + 104, top + 34), (red, green, blue))
    canvas.ellipse((40, 30, 580, 570), (22, 62, 78), GOLD, 8)
    canvas.ellipse((185, 175, 435, 425), None, GOLD, 4)
    draw_arc_text(image, "HARBOUR", (310, 108), 78, CREAM, 192)
    draw_arc_text(image, "COFFEE", (310, 492), 78, CREAM, -192)
    draw_arc_text(image, "Since", (310, 270), 52, GOLD)
    draw_arc_text(image, "1987", (310, 332), 52, GOLD)
    canvas.rounded_rectangle((640, 50, 1160, 550), 24, CREAM, BLACK, 6)
    draw_arc_text(image, "Fresh  Bagels", (900, 130), 70, (170, 44, 40), 520)
    draw_arc_text(image, "Espresso  $2.50", (900, 280), 54, BLACK)
    draw_arc_text(image, "OPEN  DAILY", (900, 430), 64, (22, 92, 78), degrees=-9)
    illumination = np.linspace(1.05, 0.85, WIDTH)[:, None]
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.7))) * illumination
    pixels += rng.normal(0, 2.5, (HEIGHT, WIDTH, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


if __name__ == "__main__":
    render_sample().save(Path(__file__).with_name("sample.jpg"), quality=88)
