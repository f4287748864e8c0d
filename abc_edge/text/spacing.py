"""The spaces between words, which Chinese and Japanese do not write."""

import re
from collections.abc import Sequence
from itertools import pairwise

# CJK punctuation, kana, Han characters and full-width forms. Hangul is written with spaces.
_UNSPACED = re.compile(
    "[\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff60\U00020000-\U0003ffff]{2}"
)


def join_texts(texts: Sequence[str]) -> str:
    """Join words with spaces, except between two Chinese or Japanese characters."""
    return "".join(texts[:1]) + "".join(
        text if _UNSPACED.match(previous[-1:] + text[:1]) else " " + text
        for previous, text in pairwise(texts)
    )
