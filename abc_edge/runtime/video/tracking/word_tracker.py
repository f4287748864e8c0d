"""Scheduling of inferences, matching of their words to tracks, and selection of the results."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.runtime.constraints import RegionReader
from abc_edge.runtime.pipelines.batching import SpotTask
from abc_edge.runtime.pipelines.nms import apply_word_nms
from abc_edge.runtime.results import Word
from abc_edge.runtime.video.tracking.association import Association, associate_words
from abc_edge.runtime.video.tracking.change_detection import has_new_content
from abc_edge.runtime.video.tracking.change_map import ChangeMap
from abc_edge.runtime.video.tracking.motion import DownscaledFrame, estimate_motion
from abc_edge.runtime.video.tracking.reporting import EventReporter, TrackEvent
from abc_edge.runtime.video.tracking.track import MAX_TEXT_AGE, Track
from abc_edge.runtime.video.tracking.windows import (
    MAX_CHANGE_COUNT,
    MAX_WINDOW_COST,
    WindowReader,
    compute_bounds,
)

# Recognitions down to this fraction of `min_score` vote.
_VOTE_SCORE_FRACTION = 0.5
_MAX_FRAMES_PER_INFERENCE = 3
# In seconds. Even if nothing changes, the whole frame is read this often.
_REFRESH_INTERVAL = 5.0
# In frames. The longest time for which windows are not tried after they have failed repeatedly.
_MAX_WINDOW_DELAY = 8
# A window repeats a text only with this fraction of its best score.
_MIN_REPEAT_SCORE_FRACTION = 0.8
# A track ends after this many seconds without a recognition.
_TRACK_TIMEOUT = 1.0
# Correlations between consecutive frames. A lower scene similarity is a cut, unless most words
# reach the intact similarity. A word below the minimum is hidden until it is confirmed again.
_MIN_SCENE_SIMILARITY, _INTACT_WORD_SIMILARITY, _MIN_WORD_SIMILARITY = 0.5, 0.8, 0.5
_MAX_OVERLAP = 0.5


class TrackedFrame(NamedTuple):
    words: list[Word]
    """By descending score, each with its `track`."""
    events: list[TrackEvent]


class WordTracker:
    """Tracks the words of one source. A text is shown only if confirmed within the last 0.1 s.

    Args:
        read_frame: Returns the task that finds a frame's words, including those that only vote.
        min_score: A text is shown only if its best recognition reaches this score.
        window_reader: Reads parts of a frame. Without it, each inference reads the whole frame.
        refresh_phase: From 0 to 1. Trackers with different phases refresh at different times.
    """

    def __init__(
        self,
        read_frame: Callable[[np.ndarray], SpotTask[list[Word]]],
        min_score: float,
        window_reader: WindowReader | None = None,
        refresh_phase: float = 0.0,
    ) -> None:
        self._refresh_phase = refresh_phase
        self._spot, self._min_score, self._window_reader = read_frame, min_score, window_reader
        self._changes: ChangeMap | None = None
        self._window_failure_count = self._window_delay = 0
        self._tracks: dict[Track, EventReporter] = {}
        self._shown_tracks: list[Track] = []
        self._track_ids = count(1)
        self._previous_frame: DownscaledFrame | None = None
        self._timestamp = -math.inf
        # `_time` is the sum of the intervals between frames, so it increases strictly.
        self._time = self._inference_time = 0.0
        self._frames_since_inference = 0

    @classmethod
    def from_reader(cls, reader: RegionReader, refresh_phase: float = 0.0) -> "WordTracker":
        """Return a tracker of the words that `reader` finds."""
        min_score = reader.pipeline.min_score
        voting_reader = reader.with_min_score(_VOTE_SCORE_FRACTION * min_score)
        return cls(voting_reader.read_image, min_score, WindowReader(voting_reader), refresh_phase)

    def update(self, frame: np.ndarray, timestamp: float) -> SpotTask[TrackedFrame]:
        """Process a uint8 BGR `frame`, captured at `timestamp` seconds on any clock."""
        is_isolated = self._advance_time(timestamp) > MAX_TEXT_AGE
        current = DownscaledFrame(frame)
        self._frames_since_inference += 1
        events = yield from self._update_tracks(frame, current)
        self._previous_frame = current
        events += self._end_tracks(
            [track for track in self._tracks if self._time - track.recognized_at > _TRACK_TIMEOUT]
        )
        frame_size = frame.shape[1::-1]
        words = self._select_words(frame_size)
        self._shown_tracks = list(words)
        for track, word in words.items():
            # A tentative text waits for the next frame, unless frames are too far apart for that.
            if is_isolated or not track.is_tentative:
                events += self._tracks[track].update(word, track.crop, frame_size, self._time)
        return TrackedFrame(list(words.values()), events)

    def finish(self) -> list[TrackEvent]:
        """End all tracks, and return their last events. The tracker can be used again."""
        self._previous_frame = self._changes = None
        return self._end_tracks(list(self._tracks))

    def _advance_time(self, timestamp: float) -> float:
        """Return the seconds since the previous frame. If unknown, every confirmation expires."""
        interval, self._timestamp = timestamp - self._timestamp, timestamp
        if not 0 < interval < math.inf:
            interval = 2 * MAX_TEXT_AGE
        self._time += interval
        return interval

    def _update_tracks(
        self, frame: np.ndarray, current: DownscaledFrame
    ) -> SpotTask[list[TrackEvent]]:
        """Move the tracks, and read as much of `frame` as is necessary. A scene cut has events."""
        previous, tracks = self._previous_frame, list(self._tracks)
        if plan := self._plan_windows(frame, current):
            yield from self._read_windows(frame, *plan)
            return []
        camera = self._move_tracks(tracks, current)
        events = self._end_tracks(tracks) if camera is None else []
        if (
            previous is None
            or camera is None
            or self._is_inference_due()
            or has_new_content(previous, current, camera)
        ):
            yield from self._read_frame(frame)
        return events

    def _plan_windows(
        self, frame: np.ndarray, current: DownscaledFrame
    ) -> tuple[list[np.ndarray], list[Track]] | None:
        """Return the windows and the tracks to read in them, or None if most of the frame differs.

        Unless the result is None, all tracks are moved to their positions in `frame`.
        """
        reader, changes = self._window_reader, self._changes
        if reader is None:
            return None
        if changes is None or changes.frame_shape != frame.shape:
            self._changes = ChangeMap(current, reader.regions)
            return None
        # While most cells have pending reads, the snapshots are not needed.
        is_static = changes.marked_fraction <= MAX_WINDOW_COST
        shifts = self._find_changed_tracks(frame) if is_static else {}
        moved = {t: shift for t, shift in shifts.items() if shift is not None}
        changes.update(current, {track.snapshot: shift for track, shift in moved.items()})
        if self._window_delay:
            self._window_delay -= 1
            return None
        if not is_static or self._is_refresh_due() or changes.marked_fraction > MAX_WINDOW_COST:
            return None
        for track in shifts.keys() - moved:
            changes.mark_box(track.snapshot.bounds)
        tracks = self._tracks if changes.marked_fraction else ()
        bounds = {track: track.snapshot.compute_bounds(moved.get(track)) for track in tracks}
        bounds = {track: box for track, box in bounds.items() if changes.is_marked(box)}
        windows = reader.plan_windows(changes, list(bounds.values()))
        if windows is None:
            return None
        for track, shift in moved.items():
            track.set_shift(shift)
        if unlocated_tracks := [track for track in bounds if track not in moved]:
            self._move_tracks(unlocated_tracks, current)
        return windows, list(bounds)

    def _find_changed_tracks(self, frame: np.ndarray) -> dict[Track, np.ndarray | None]:
        """Return the visible tracks that differ, each with its shift if it has only moved."""
        assert self._window_reader is not None
        tracks = [t for t in self._tracks if t.is_visible and not t.is_unchanged(frame)]
        # A word can move out of its region.
        can_follow = self._window_reader.regions is None and len(tracks) <= MAX_CHANGE_COUNT
        return {track: track.find_shift(frame) if can_follow else None for track in tracks}

    def _is_refresh_due(self) -> bool:
        current, previous = (
            (time / _REFRESH_INTERVAL + self._refresh_phase) // 1
            for time in (self._time, self._inference_time)
        )
        return current > previous

    def _read_windows(
        self, frame: np.ndarray, windows: list[np.ndarray], changed_tracks: list[Track]
    ) -> SpotTask[None]:
        """A window has less context than the frame, so it may confirm texts but not change any."""
        assert self._window_reader is not None and self._changes is not None
        words = yield from self._window_reader.read_windows(frame, windows)
        # A window's edge may have truncated a word that neither has changed nor touches a change.
        overlaps = associate_words(words, changed_tracks).overlaps
        expected_words = set(chain.from_iterable(overlaps.values()))
        words = [
            word
            for word in words
            if word in expected_words or self._changes.is_marked(compute_bounds(word.polygon))
        ]
        association = associate_words(words, list(self._tracks))
        shown_tracks = set(self._shown_tracks).intersection(changed_tracks)
        if not _repeats_tracks(words, association.matches, shown_tracks):
            # A text that changes in every frame would be read twice each time.
            self._window_delay = min(self._window_failure_count, _MAX_WINDOW_DELAY)
            self._window_failure_count += 1
            yield from self._read_frame(frame)
            return
        self._window_failure_count = 0
        self._changes.count_read(is_whole_frame=False)
        unchanged_tracks = self._tracks.keys() - changed_tracks
        for track in unchanged_tracks:
            if track.is_visible:
                track.extend_confirmation(self._time)
        self._add_words(words, association, frame, unchanged_tracks)

    def _read_frame(self, frame: np.ndarray) -> SpotTask[None]:
        words = yield from self._spot(frame)
        self._inference_time, self._frames_since_inference = self._time, 0
        if self._changes:
            self._changes.count_read(is_whole_frame=True)
        self._add_words(words, associate_words(words, list(self._tracks)), frame, set())

    def _move_tracks(self, tracks: list[Track], current: DownscaledFrame) -> np.ndarray | None:
        """Apply the optical flow. Return the camera's transform, or None at a scene cut."""
        previous = self._previous_frame
        if previous is None or previous.frame_shape != current.frame_shape:
            return None
        is_visible = np.array([track.is_visible for track in tracks], bool)
        motion = estimate_motion(previous, current, _stack_outlines(tracks), is_visible)
        for track, transform, similarity in zip(
            tracks, motion.word_transforms, motion.word_similarities, strict=True
        ):
            track.move(transform)
            if similarity < _MIN_WORD_SIMILARITY:
                track.invalidate()
        # A large object can pass near the camera while the words remain.
        intact_count = (motion.word_similarities[is_visible] > _INTACT_WORD_SIMILARITY).sum()
        if motion.scene_similarity < _MIN_SCENE_SIMILARITY and 2 * intact_count <= is_visible.sum():
            return None
        return motion.camera

    def _is_inference_due(self) -> bool:
        return (
            self._frames_since_inference >= _MAX_FRAMES_PER_INFERENCE
            or self._time - self._inference_time > MAX_TEXT_AGE
            or not all(track.is_confirmed(self._time) for track in self._shown_tracks)
            or any(track.is_tentative for track in self._shown_tracks)
        )

    def _add_words(
        self,
        words: list[Word],
        association: Association,
        frame: np.ndarray,
        unread_tracks: set[Track],
    ) -> None:
        """Update the tracks with the `words` of an inference. `unread_tracks` cannot be missed."""
        matches, overlaps = association
        for track in self._tracks:
            if word := matches.get(track):
                track.add_recognition(word, frame, self._time, self._min_score)
            elif track not in unread_tracks:
                is_contradicted = any(map(track.is_contradicted_by, overlaps[track]))
                track.add_miss(frame, self._time, is_contradicted)
        matched_words = set(matches.values())
        for word in words:
            if word not in matched_words:
                self._tracks[Track(word, frame, self._time)] = EventReporter()

    def _end_tracks(self, tracks: list[Track]) -> list[TrackEvent]:
        return [event for track in tracks for event in self._tracks.pop(track).finish()]

    def _select_words(self, frame_size: tuple[int, ...]) -> dict[Track, Word]:
        """Return the words of the confirmed tracks that survive NMS, by descending score."""
        tracks = [
            track
            for track in self._tracks
            if track.is_confirmed(self._time) and track.score >= self._min_score
        ]
        if not tracks:
            return {}
        outlines = _stack_outlines(tracks)
        polygons = np.clip(to_polygon(outlines), 0, frame_size)
        candidates = {
            replace(
                track.voter.leader.best_word,
                text=track.text,
                bezier=outline,
                polygon=polygon,
                track=track.id,
            ): track
            for track, outline, polygon in zip(tracks, outlines, polygons, strict=True)
        }
        ranks = [track.voter.leader.weight / (1 + track.miss_count) for track in tracks]
        words = {}
        for word in apply_word_nms(list(candidates), _MAX_OVERLAP, self._min_score, ranks):
            track = candidates[word]
            track.id = track.id or next(self._track_ids)
            words[track] = word if word.track else replace(word, track=track.id)
        return words


def _repeats_tracks(words: list[Word], matches: dict[Track, Word], expected: set[Track]) -> bool:
    """Return whether each word repeats the text of its track, and no `expected` track is missed."""
    return (
        len(matches) == len(words)
        and expected <= matches.keys()
        and all(
            word.text == track.text and word.score >= _MIN_REPEAT_SCORE_FRACTION * track.score
            for track, word in matches.items()
        )
    )


def _stack_outlines(tracks: list[Track]) -> np.ndarray:
    return np.array([track.outline for track in tracks]) if tracks else np.zeros((0, 8, 2))
