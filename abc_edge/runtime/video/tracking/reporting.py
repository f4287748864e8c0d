"""The events of one track: when its text has appeared, changed or left."""

from typing import NamedTuple

import numpy as np

from abc_edge.bezier import compute_dimensions
from abc_edge.bezier.curves import compute_distances
from abc_edge.runtime.results import Word
from abc_edge.runtime.video.events import TextChange

# In word heights. A word that ends nearer to the frame's border may continue beyond it.
_BORDER_MARGIN = 0.75
# In word heights. A new text whose inner end has shifted less has changed in place.
_MAX_STATIONARY_SHIFT = 0.1
# In seconds. A text that stays at the border for this long is not moving across it.
_BORDER_DELAY = 0.5


class TrackEvent(NamedTuple):
    kind: TextChange
    word: Word
    crop: np.ndarray
    """uint8 BGR: the rectified image of the text's best recognition."""


class _Observation(NamedTuple):
    word: Word
    crop: np.ndarray
    time: float
    """When the text was first shown, in seconds."""
    frame_size: tuple[int, ...]
    is_remainder: bool = False
    """Whether it is what is left of a text that moves out of the frame."""

    def find_ends_at_border(self) -> tuple[bool, bool]:
        """Return whether the word's start, and its end, would continue outside the frame."""
        ends = _compute_ends(self.word)
        length, height = compute_dimensions(self.word.bezier)
        points = ends + (ends - ends[::-1]) * (_BORDER_MARGIN * height / max(length, 1))
        is_start_outside, is_end_outside = (
            ((points < 0) | (points > self.frame_size)).any(1).tolist()
        )
        return is_start_outside, is_end_outside

    def is_truncation_of(self, text: str) -> bool:
        """Return whether the word may be `text`, cut off by the frame's border.

        The character at the border is ignored, because a part of one can be recognized as another.
        """
        own_text, text = self.word.text.lower(), text.lower()
        if len(own_text) > len(text):
            return False
        is_start_at_border, is_end_at_border = self.find_ends_at_border()
        inner_text = own_text[is_start_at_border : len(own_text) - is_end_at_border]
        if is_start_at_border:
            return inner_text in text if is_end_at_border else text.endswith(inner_text)
        return is_end_at_border and text.startswith(inner_text)

    def has_position_of(self, other: "_Observation") -> bool:
        """Return whether the end that is not at the border is where it was in `other`."""
        end_index = int(self.find_ends_at_border()[0])
        own_end, other_end = (_compute_ends(item.word)[end_index] for item in (self, other))
        height = compute_dimensions(self.word.bezier)[1]
        return bool(compute_distances(own_end, other_end) < _MAX_STATIONARY_SHIFT * height)


class EventReporter:
    """Turns the words that one track shows into events.

    The event of a text at the frame's border is deferred, and dropped if the text turns out to be
    a truncation of the track's previous or next text, or to be moving out of the frame.
    """

    def __init__(self) -> None:
        self._reported: _Observation | None = None
        self._deferred: _Observation | None = None

    def update(
        self, word: Word, crop: np.ndarray, frame_size: tuple[int, ...], time: float
    ) -> list[TrackEvent]:
        """Return the events for a `word` shown at `time`. `frame_size` is (width, height)."""
        current = _Observation(word, crop, time, frame_size)
        deferred, events = self._deferred, []
        previous = deferred or self._reported
        is_stationary = False
        if previous and previous.word.text != word.text:
            is_shorter = len(word.text) < len(previous.word.text)
            is_leaving = is_shorter and current.is_truncation_of(previous.word.text)
            is_stationary = not is_leaving and current.has_position_of(previous)
            is_entering = not is_stationary and previous.is_truncation_of(word.text)
            if is_leaving and not current.has_position_of(previous):
                # A track can start while its word leaves, and then never shows all of it.
                current = current._replace(is_remainder=True)
            elif not is_entering:
                events = self._report_deferred()
        elif deferred:
            current = current._replace(time=deferred.time, is_remainder=deferred.is_remainder)
        self._deferred = None
        if self._reported and self._reported.word.text == word.text:
            self._reported = current
        elif (
            not is_stationary
            and time - current.time < _BORDER_DELAY
            and any(current.find_ends_at_border())
        ):
            self._deferred = current
        else:
            events.append(self._report(current))
        return events

    def finish(self) -> list[TrackEvent]:
        """Return any deferred event, and then `left` if a text has been reported."""
        events = self._report_deferred()
        if self._reported:
            events.append(TrackEvent("left", self._reported.word, self._reported.crop))
        return events

    def _report_deferred(self) -> list[TrackEvent]:
        deferred, reported = self._deferred, self._reported
        if deferred is None or deferred.is_remainder:
            return []
        if reported and deferred.is_truncation_of(reported.word.text):
            return []
        return [self._report(deferred)]

    def _report(self, observation: _Observation) -> TrackEvent:
        kind: TextChange = "changed" if self._reported else "appeared"
        self._reported = observation
        return TrackEvent(kind, observation.word, observation.crop)


def _compute_ends(word: Word) -> np.ndarray:
    """Return the start and the end (2, 2) of the word's center line."""
    half = len(word.bezier) // 2
    return (word.bezier[[0, half - 1]] + word.bezier[[-1, half]]) / 2
