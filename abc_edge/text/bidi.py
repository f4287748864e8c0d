"""Bidirectional text: the direction, shaping and visual order of a string."""

import re
import unicodedata
from functools import lru_cache

_RIGHT_TO_LEFT_CLASSES = ("R", "AL")
_LEFT_TO_RIGHT_CLASSES = ("L", "EN", "AN")
# Matches the output of `_get_direction`.
_LEFT_TO_RIGHT_RUN = re.compile(r"l(?:\.*l)*")


@lru_cache(maxsize=2**16)
def _get_direction(character: str) -> str:
    """Return "r" for right-to-left, "l" for left-to-right and "." for a neutral character."""
    bidi_class = unicodedata.bidirectional(character)
    if bidi_class in _RIGHT_TO_LEFT_CLASSES:
        return "r"
    return "l" if bidi_class in _LEFT_TO_RIGHT_CLASSES else "."


def is_right_to_left(text: str) -> bool:
    """Return whether `text` contains a right-to-left character."""
    return not text.isascii() and "r" in map(_get_direction, text)


def needs_shaping(text: str) -> bool:
    """Return whether `text` has right-to-left, combining or format characters."""
    marks = (unicodedata.category(character) in ("Mn", "Mc", "Cf") for character in text)
    return not text.isascii() and (is_right_to_left(text) or any(marks))


def compute_visual_order(text: str) -> list[int]:
    """Return the indices of the characters from left to right. The permutation is its own inverse.

    Hebrew and Arabic are reversed, except for the numbers and Latin words embedded in them.
    """
    order = list(range(len(text)))
    if not is_right_to_left(text):
        return order
    for run in _LEFT_TO_RIGHT_RUN.finditer("".join(map(_get_direction, text))):
        order[run.start() : run.end()] = order[run.start() : run.end()][::-1]
    return order[::-1]
