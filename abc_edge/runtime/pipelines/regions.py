"""Regions of interest. Each is processed as if it were the whole image."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from abc_edge.errors import ImageError, OptionError
from abc_edge.image.device_array import Array
from abc_edge.runtime.pipelines.nms import apply_word_nms
from abc_edge.runtime.results import Word

Regions = Sequence[Sequence[float]]
MAX_REGIONS = 256
_MAX_OVERLAP = 0.5


def validate_regions(regions: Regions) -> np.ndarray:
    """Return integer boxes (regions, 4), or raise OptionError. One box may be given on its own."""
    try:
        boxes = np.array(regions, float, ndmin=2)
    except (TypeError, ValueError):
        boxes = np.empty((1, 1))
    if not boxes.size:
        return np.empty((0, 4), int)
    if boxes.shape[1:] != (4,) or len(boxes) > MAX_REGIONS or not (np.abs(boxes) < 1e9).all():
        raise OptionError(
            f"regions must be up to {MAX_REGIONS} of (left, top, right, bottom), "
            f"got {repr(regions)[:60]}"
        )
    boxes = np.rint(boxes).astype(int)
    for left, top, right, bottom in boxes.tolist():
        if min(right - left, bottom - top) < 2:
            raise OptionError(
                "a region is (left, top, right, bottom), at least 2 pixels wide and high, "
                f"got ({left}, {top}, {right}, {bottom})"
            )
    return boxes


def crop_regions(image: Array, boxes: np.ndarray) -> list[np.ndarray]:
    """Return a view of `image` for each box. Raise ImageError for a box outside it."""
    if not isinstance(image, np.ndarray):
        raise ImageError("regions are cropped on the CPU, so they take no CUDA array")
    crops = []
    for left, top, right, bottom in np.maximum(boxes, 0).tolist():
        if not (crop := image[top:bottom, left:right]).size:
            height, width = image.shape[:2]
            raise ImageError(
                f"the region at ({left}, {top}) lies outside the {width}x{height} image"
            )
        crops.append(crop)
    return crops


def translate_words(crop_words: Iterable[list[Word]], boxes: np.ndarray) -> list[Word]:
    """Return the words of all crops of `crop_regions`, in the coordinates of the whole image."""
    return [
        replace(word, polygon=word.polygon + origin, bezier=word.bezier + origin)
        for words, origin in zip(crop_words, np.maximum(boxes[:, :2], 0), strict=True)
        for word in words
    ]


def merge_regions(
    crop_words: Iterable[list[Word]], boxes: np.ndarray, model_min_score: float
) -> list[Word]:
    """Return `translate_words` without the duplicates from overlapping `boxes`."""
    words = translate_words(crop_words, boxes)
    if len(boxes) < 2:
        return words
    # Where regions overlap, one may truncate a word that another contains, so length ranks first.
    ranks = [len(word.text) + word.score for word in words]
    return apply_word_nms(words, _MAX_OVERLAP, model_min_score, ranks)
