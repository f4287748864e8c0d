"""Matching of an inference's words to the existing tracks."""

from typing import NamedTuple

import numpy as np

from abc_edge.bezier.overlap import compute_outline_iou
from abc_edge.runtime.results import Word
from abc_edge.runtime.video.tracking.track import Track

_MIN_IOU, _MIN_IOU_FOR_RELATED_TEXT = 0.4, 0.1
# Added to the IoU of a pair, to rank it.
_EQUAL_TEXT_BONUS, _SHOWN_TRACK_BONUS = 1.0, 0.2


class Association(NamedTuple):
    matches: dict[Track, Word]
    """One to one."""
    overlaps: dict[Track, list[Word]]
    """For every track, the words that overlap it, whether they are matched or not."""


def associate_words(words: list[Word], tracks: list[Track]) -> Association:
    """Match `words` to `tracks` greedily, by IoU and equality of text."""
    association = Association({}, {track: [] for track in tracks})
    if not (words and tracks):
        return association
    ious = compute_outline_iou(
        np.array([word.bezier for word in words]), np.array([track.outline for track in tracks])
    )
    pairs = []
    for word_index, track_index in np.argwhere(ious > _MIN_IOU_FOR_RELATED_TEXT).tolist():
        word, track, iou = words[word_index], tracks[track_index], ious[word_index, track_index]
        association.overlaps[track].append(word)
        is_equal = word.text.lower() == track.text.lower()
        # A word that leaves the frame shrinks to a part of its text, and of its outline.
        if word.text.lower() in track.text.lower() or iou > _MIN_IOU:
            rank = iou + _EQUAL_TEXT_BONUS * is_equal + _SHOWN_TRACK_BONUS * (track.id is not None)
            pairs.append((rank, word, track))
    matched_words = set()
    for _, word, track in sorted(pairs, key=lambda pair: -pair[0]):
        if word not in matched_words and track not in association.matches:
            association.matches[track] = word
            matched_words.add(word)
    return association
