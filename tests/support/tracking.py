"""Runs a tracker on frames in memory, and checks its results against the true texts."""

from typing import NamedTuple

import numpy as np

from abc_edge import Word
from abc_edge.runtime.video.tracker import Tracker
from abc_edge.runtime.video.tracking.word_tracker import WordTracker
from tests.support.environment import get_texts


class TrackingRun(NamedTuple):
    words: list[list[Word]]
    """Per frame."""
    events: list[tuple[str, str]]
    """(kind, text), including those at the end."""

    @property
    def texts(self):
        return [get_texts(words) for words in self.words]

    @property
    def reported_texts(self):
        return [text for kind, text in self.events if kind != "left"]


def run_tracker(spotter, frames, timestamps=None):
    """Track `frames`, by default at 30 frames per second."""
    tracker, words, events = spotter.create_tracker(), [], []
    for index, frame in enumerate(frames):
        tracked = tracker.update(frame, index / 30 if timestamps is None else timestamps[index])
        words.append(tracked.words)
        events += tracked.events
    return TrackingRun(words, [(e.kind, e.word.text) for e in events + tracker.finish()])


def create_word_tracker(spot, min_score=0.2):
    """Return a tracker without windows, whose inferences are calls to `spot(frame)`."""

    def read_frame(frame):
        return (yield [frame])[0]

    return Tracker(WordTracker(read_frame, min_score), lambda frames: [spot(*frames)], "test")


def find_stale_texts(actual_texts, true_texts, timestamps):
    """Return (frame index, text) for each true text shown over 0.1 s after its last frame."""
    last_seen, stale = {}, []
    for index, (texts, true_text) in enumerate(zip(actual_texts, true_texts, strict=True)):
        last_seen[true_text] = now = timestamps[index]
        stale += [(index, t) for t in texts if np.round(now - last_seen.get(t, now), 4) > 0.1]
    return stale
