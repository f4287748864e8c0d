"""Non-maximum suppression of recognized words."""

from collections.abc import Sequence

import numpy as np

from abc_edge.bezier.overlap import suppress
from abc_edge.runtime.results import Word

# A fragment of a word often scores higher than the whole, so the rank also counts the length.
_LENGTH_EXPONENT = 0.5


def compute_rank(word: Word) -> float:
    return word.score * len(word.text) ** _LENGTH_EXPONENT


def apply_word_nms(
    words: Sequence[Word],
    max_overlap: float,
    model_min_score: float,
    ranks: Sequence[float] | None = None,
) -> list[Word]:
    """Apply NMS to `words` and return the survivors by descending score.

    Overlap is the shared fraction of the smaller outline. `ranks` are non-negative priorities, by
    default from `compute_rank`. Words below `model_min_score` rank last, by score alone: then no
    word suppresses one that a higher threshold would have kept.
    """
    if not words:
        return []
    priorities = [
        rank if word.score >= model_min_score else word.score - 1
        for word, rank in zip(words, ranks or map(compute_rank, words), strict=True)
    ]
    outlines = np.array([word.bezier for word in words])
    survivors = suppress(outlines, priorities, max_overlap, of_smaller=True)
    return sorted((words[index] for index in survivors.tolist()), key=lambda word: -word.score)
