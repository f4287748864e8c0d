"""Generates docs/failures.jpg: inputs that the default model misreads, with its output."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from abc_edge import Spotter, draw

SIZE = 480, 200
BACKGROUND, FOREGROUND = (228, 222, 210), (44, 40, 46)


def render_sign(text: str, size: int, font_name: str | None = "DejaVuSans.ttf") -> Image.Image:
    """Without `font_name`, Pillow's built-in font is used."""
    image = Image.new("RGB", SIZE, BACKGROUND)
    font = ImageFont.truetype(font_name, size) if font_name else ImageFont.load_default(size)
    ImageDraw.Draw(image).text((SIZE[0] / 2, SIZE[1] / 2), text, FOREGROUND, font, "mm")
    return image.filter(ImageFilter.GaussianBlur(0.7))


def make_cases() -> dict[str, Image.Image]:
    return {
        "Cyrillic look-alikes": render_sign("Аптека", 52),
        "letters that look like digits": render_sign("l0O1Il0o", 60),
        "motion blur": render_sign("Terminal", 44).filter(ImageFilter.BoxBlur((11, 0))),
        "a narrow slash": render_sign("7/4/2025", 36, None),
        "tiny text": render_sign("Keep refrigerated", 7),
        "mirrored text": ImageOps.mirror(render_sign("TAXI STAND", 56)),
    }


if __name__ == "__main__":
    spotter, tiles = Spotter(), []
    for title, image in make_cases().items():
        noise = np.random.default_rng(0).normal(0, 4, (*SIZE[::-1], 1))
        frame = (np.array(image)[..., ::-1] + noise).clip(0, 255).astype(np.uint8)
        tile = Image.fromarray(draw(frame, spotter(frame))[..., ::-1])
        ImageDraw.Draw(tile).text((8, 172), title, FOREGROUND, ImageFont.load_default(18))
        tiles.append(np.array(ImageOps.expand(tile, 3, "white")))
    grid = np.vstack([np.hstack(tiles[i : i + 2]) for i in range(0, len(tiles), 2)])
    Image.fromarray(grid).save(Path(__file__).with_name("failures.jpg"), quality=60)
