"""A deterministic image with text, for self-tests and benchmarks that have no input file."""

import cv2
import numpy as np

_WORDS = "Fresh Bagels OPEN DAILY Platform 9 Exit Harbour COFFEE 24h Market Street".split()  # noqa: SIM905


def make_test_image(width: int = 640, height: int = 480, word_count: int = 12) -> np.ndarray:
    """Return a uint8 BGR image (height, width, 3) with a grid of words on smooth noise."""
    noise = np.random.default_rng(0).integers(150, 256, (6, 8, 3), np.uint8)
    image = cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    column_count = max(round((word_count * width / height / 3) ** 0.5), 1)
    row_count = max(-(-word_count // column_count), 1)
    scale = min(width / column_count / 175, height / row_count / 48)
    style = cv2.FONT_HERSHEY_DUPLEX, scale, (60, 30, 20), max(round(2 * scale), 1), cv2.LINE_AA
    for index in range(word_count):
        row, column = divmod(index, column_count)
        origin = int((column + 0.06) * width / column_count), int((row + 0.7) * height / row_count)
        cv2.putText(image, _WORDS[index % len(_WORDS)], origin, *style)
    return image
