"""Generated test images and words."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from abc_edge import Word
from abc_edge.bezier import fit_box, to_polygon

PAGE_TEXTS = ["FIRST", "SECOND", "THIRD"]


def render_page(text, size=(320, 160), font_size=48):
    """Return an RGB PIL image with dark `text` centered on a light background."""
    image, font = Image.new("RGB", size, (235, 230, 220)), ImageFont.load_default(font_size)
    ImageDraw.Draw(image).text(tuple(np.divide(size, 2)), text, (25, 20, 30), font, "mm")
    return image


def write_pages(path, texts=PAGE_TEXTS, **options):
    """Write one page or animation frame for each of `texts`, and return `path`."""
    first_page, *other_pages = map(render_page, texts)
    first_page.save(path, save_all=True, append_images=other_pages, **options)
    return path


def make_word(text, left, top, right, bottom):
    outline = fit_box(left, top, right, bottom)
    return Word(text, 1, to_polygon(outline), outline, 1, ())
