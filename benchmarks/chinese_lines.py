"""The fraction of rendered Chinese lines that a model reads exactly, by layout.

Usage: python -m benchmarks.chinese_lines FONT_DIRECTORY WORD_LIST [MODEL]

Pillow draws the lines, so they share no code with the training data.
"""

import cmath
import sys
from itertools import accumulate
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from abc_edge import Spotter, group_lines
from abc_edge.datasets.text_files import read_words
from abc_edge.synthesis.cjk_phrases import compute_rank_weights

LAYOUTS = "horizontal", "vertical", "curved"
_IMAGE_SIZE, _LINE_COUNT = 640, 150
_ARC_RADIUS_IN_LETTERS = 5


def render_line(
    text: str,
    font: ImageFont.FreeTypeFont,
    layout: str,
    colors: tuple[tuple[int, ...], tuple[int, ...]] = ((235, 235, 225), (30, 30, 90)),
) -> Image.Image:
    """Return an RGB image with `text` at its center. `colors` is (background, text)."""
    image, size = Image.new("RGB", (_IMAGE_SIZE,) * 2, colors[0]), int(font.size)
    radius = _ARC_RADIUS_IN_LETTERS * size
    for index, character in enumerate(text):
        distance = 1.08 * size * (index - (len(text) - 1) / 2)
        angle = distance / radius if layout == "curved" else 0
        offset = {
            "horizontal": distance,
            "vertical": distance * 1j,
            "curved": radius * 1j * (0.8 - cmath.exp(angle * 1j)),
        }[layout]
        mask = Image.new("L", (2 * size,) * 2)
        ImageDraw.Draw(mask).text((size, size), character, 255, font, "mm")
        mask = mask.rotate(-np.degrees(angle), Image.Resampling.BICUBIC)
        x, y = (round(value) + _IMAGE_SIZE // 2 - size for value in (offset.real, offset.imag))
        image.paste(colors[1], (x, y), mask)
    return image


def measure_accuracy(spotter: Spotter, fonts: list[Path], words: list[str], layout: str) -> float:
    """Return the percentage of exact lines of 2 to 10 characters, with words by Zipf's law."""
    random, exact_count = Random(0), 0
    weights = list(accumulate(compute_rank_weights(len(words))))
    for index in range(_LINE_COUNT):
        font = ImageFont.truetype(fonts[index % len(fonts)], random.randint(22, 52))
        missing = bytes(font.getmask("\uffff"))
        text = ""
        while len(text) < 2 or any(bytes(font.getmask(c)) == missing for c in text):
            text = "".join(random.choices(words, cum_weights=weights, k=random.randint(1, 4)))[:10]
        light, dark = (tuple(random.randint(low, low + 90) for _ in range(3)) for low in (165, 0))
        image = render_line(text, font, layout, random.choice(((light, dark), (dark, light))))
        image = image.rotate(random.uniform(-6, 6), Image.Resampling.BICUBIC)
        lines = group_lines(spotter(image.filter(ImageFilter.GaussianBlur(random.random()))))
        exact_count += [line.text for line in lines] == [text]
    return 100 * exact_count / _LINE_COUNT


def main(font_directory: str, word_list: str, model: str = "edge-zh-w4a4") -> None:
    spotter, fonts = Spotter(model), sorted(Path(font_directory).glob("*-chinese-*"))
    words = list(filter(set(spotter.model.alphabet).issuperset, read_words(Path(word_list))))
    for layout in LAYOUTS:
        print(f"{layout}: {measure_accuracy(spotter, fonts, words, layout):.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
