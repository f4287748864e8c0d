"""Images of given texts, in Pillow's built-in font."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def render_texts(size, text_height, *texts_and_centers):
    """Return a uint8 image of `size` (width, height) with each `(text, (x, y))` on it."""
    image, font = Image.new("RGB", size, (225, 220, 210)), ImageFont.load_default(text_height)
    for text, center in texts_and_centers:
        ImageDraw.Draw(image).text(center, text, (40, 30, 30), font, "mm")
    return np.array(image)
