"""The orientation stages, for a camera that is sideways or upside down."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from abc_edge.graph.config import RecognitionConfig
from abc_edge.runtime.pipelines.nms import apply_word_nms, compute_rank
from abc_edge.runtime.results import Word

# The text of a seal runs in all directions, and a second pass doubles the time.
_UPRIGHT_PRIOR = 2
# Of two results for one word, the one from the upright image has the more accurate outline.
_FIRST_PASS_RANK_WEIGHT = 0.7
# A low-scoring word that only the first pass finds is usually a fragment of another.
_FIRST_PASS_MIN_SCORE = 0.5


def estimate_orientation(words: Iterable[Word], config: RecognitionConfig) -> int:
    """Return the counterclockwise quarter turns, 0 to 3, that make most of the text upright."""
    weights = [0.0] * 4
    for word in words:
        if word.score >= config.min_score:
            weights[round(word.angle / 90) % 4] += word.score * len(word.text)
    weights[0] *= _UPRIGHT_PRIOR
    return max(range(4), key=weights.__getitem__)


def merge_orientations(
    first_pass: list[Word],
    upright_pass: list[Word],
    quarter_turns: int,
    image_size: tuple[int, ...],
    config: RecognitionConfig,
) -> list[Word]:
    """Merge the words of an image with those of its rotation, in the image's coordinates."""
    min_score = max(_FIRST_PASS_MIN_SCORE, config.min_score)
    kept = [word for word in first_pass if word.score >= min_score]
    upright = [undo_rotation(word, quarter_turns, *image_size) for word in upright_pass]
    ranks = [compute_rank(word) * _FIRST_PASS_RANK_WEIGHT for word in kept]
    ranks += map(compute_rank, upright)
    return apply_word_nms(kept + upright, config.max_overlap, config.min_score, ranks)


def undo_rotation(word: Word, quarter_turns: int, width: int, height: int) -> Word:
    """Map a word of a rotated image to the original image, which is `width` by `height`."""
    origin = (0, width, width + 1j * height, 1j * height)[quarter_turns]

    def transform_points(points: np.ndarray) -> np.ndarray:
        coordinates = points @ [1, 1j] * 1j**quarter_turns + origin
        return np.column_stack([coordinates.real, coordinates.imag])

    return replace(
        word, polygon=transform_points(word.polygon), bezier=transform_points(word.bezier)
    )
