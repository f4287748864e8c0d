"""Word outlines from the labeled lines of scanned documents, for the detector."""

import cv2
import numpy as np

from abc_edge.bezier import compute_dimensions
from abc_edge.bezier.alignment import bezier_align
from abc_edge.bezier.curves import extract_section

_CROP_HEIGHT, _MAX_CROP_WIDTH = 24, 4096
# The rows in which ink is sought. The others may hold parts of neighboring lines, or an underline.
_INK_ROWS = slice(3, 21)
# In crop pixels, for each square root of a word's length in characters.
_MAX_WIDTH_ERROR = 8


def split_line(image: np.ndarray, outline: np.ndarray, text: str) -> np.ndarray | None:
    """Return an outline for each word of `text`, split at the widest gaps between dark ink.

    Returns None if those gaps are not where the lengths of the words suggest.
    """
    words = text.split()
    if len(words) < 2:
        return outline[None]
    length, height = compute_dimensions(outline)
    width = int(np.clip(_CROP_HEIGHT * length / max(height, 1), 2, _MAX_CROP_WIDTH))
    gray = bezier_align(image, outline[None], _CROP_HEIGHT, width)[0].mean(2).astype(np.uint8)
    ink = cv2.threshold(gray, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    ink_columns = np.flatnonzero(ink[_INK_ROWS].any(0))
    if len(ink_columns) < len(words):
        return None
    gap_indices = np.sort(np.argsort(-np.diff(ink_columns), kind="stable")[: len(words) - 1])
    starts = np.append(ink_columns[0], ink_columns[gap_indices + 1])
    stops = np.append(ink_columns[gap_indices], ink_columns[-1]) + 1
    character_counts = np.array([len(word) for word in words])
    expected_widths = character_counts * (stops - starts).sum() / character_counts.sum()
    if np.any(np.abs(stops - starts - expected_widths) > _MAX_WIDTH_ERROR * character_counts**0.5):
        return None
    return extract_section(outline, (starts - 1) / width, (stops + 1) / width)
