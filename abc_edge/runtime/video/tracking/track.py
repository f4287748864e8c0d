"""The state of one tracked word, and the rules by which a frame confirms or replaces its text.

An inference confirms a text in one of two ways: it recognizes exactly that text, or it recognizes
no other text confidently and the word's pixels match its template. Without an inference, only
pixels identical to those of the last recognition do, possibly translated. Votes never extend a
confirmation, so they cannot keep a text that has changed.
"""

import numpy as np

from abc_edge.bezier import rotate_180
from abc_edge.bezier.curves import compute_distances
from abc_edge.runtime.results import Word
from abc_edge.runtime.video.tracking.appearance import Template
from abc_edge.runtime.video.tracking.change_map import READ_COUNT
from abc_edge.runtime.video.tracking.motion import apply_transform
from abc_edge.runtime.video.tracking.snapshot import Snapshot
from abc_edge.runtime.video.tracking.voting import TextVoter
from abc_edge.runtime.video.tracking.windows import compute_bounds

MAX_TEXT_AGE = 0.1 + 1e-6
"""Seconds for which a confirmed text may be shown. The excess covers rounding of timestamps."""
CONFIDENT_SCORE = 0.5
"""From this score, one recognition causes an event, and contradicts any different text."""

# The weight of a new outline in the exponential moving average.
_OUTLINE_SMOOTHING = 0.4
# The template confirms a text through as many consecutive misses as the track has had repeated
# recognitions, up to this number. A spurious detection therefore ends at its first miss.
_MAX_MISS_COUNT = 8


class Track:
    """One word over time. `word` is its first recognition, in `frame` at `time` seconds."""

    voter: TextVoter
    outline: np.ndarray
    """(control points, 2), in the current frame."""
    crop: np.ndarray
    """The rectified uint8 BGR image of the leading text's best recognition."""
    snapshot: Snapshot
    """The pixels of the latest recognition of `text`."""
    _snapshot_corner: np.ndarray
    _template: Template
    _confirmed_at: float

    def __init__(self, word: Word, frame: np.ndarray, time: float) -> None:
        self.id: int | None = None
        """Assigned when the track is first shown."""
        self.recognition_count, self.miss_count = 1, 0
        self.recognized_at, self._velocity = time, np.zeros(2)
        self._latest_text: str | None = word.text
        """The text of the latest inference at this position, or None after a miss."""
        self._restart(word, frame, time)

    @property
    def text(self) -> str:
        return self.voter.leader.text

    @property
    def score(self) -> float:
        return self.voter.leader.best_word.score

    @property
    def is_tentative(self) -> bool:
        """Whether the text rests on one recognition that is not confident."""
        return self.voter.leader.vote_count == 1 and self.score < CONFIDENT_SCORE

    @property
    def is_visible(self) -> bool:
        """False from `invalidate` until the next confirmation."""
        return self._confirmed_at > -np.inf

    def is_confirmed(self, time: float) -> bool:
        """Return whether the text may be shown at `time`."""
        return time - self._confirmed_at <= MAX_TEXT_AGE

    def is_unchanged(self, frame: np.ndarray) -> bool:
        """Return whether another recognition in `frame` could add nothing."""
        return self._is_settled and self.snapshot.is_identical(frame)

    def find_shift(self, frame: np.ndarray) -> np.ndarray | None:
        """Return the shift of the snapshot at which `frame` has the word unchanged, or None."""
        if not (self._is_settled and self.voter.leader.vote_count >= READ_COUNT):
            return None
        return self.snapshot.find_shift(frame, self._compute_shift() + self._velocity)

    def set_shift(self, shift: np.ndarray) -> None:
        """Move the track to a result of `find_shift`."""
        x, y = (shift - self._compute_shift()).tolist()
        self.move(np.array([[1, 0, x], [0, 1, y]]))
        self.snapshot.set_shift(shift)

    def _compute_shift(self) -> np.ndarray:
        return self.outline[0] - self._snapshot_corner

    @property
    def _is_settled(self) -> bool:
        return self._latest_text == self.text and not self.is_tentative

    def extend_confirmation(self, time: float) -> None:
        """Update the track with a frame for which `is_unchanged` is true."""
        self._confirmed_at = self.recognized_at = time

    def invalidate(self) -> None:
        """Hide the text until an inference confirms it again."""
        self._confirmed_at = -np.inf

    def move(self, transform: np.ndarray) -> None:
        """Apply an affine transform (2, 3)."""
        previous, self.outline = self.outline, apply_transform(transform, self.outline)
        self._velocity = self.outline[0] - previous[0]
        self._template = self._template.move(transform)

    def is_contradicted_by(self, word: Word) -> bool:
        return word.text != self.text and word.score >= CONFIDENT_SCORE

    def add_recognition(self, word: Word, frame: np.ndarray, time: float, min_score: float) -> None:
        """Update the track with the `word` that an inference found at its position in `frame`."""
        self.recognition_count += 1
        self.miss_count, self.recognized_at, self._latest_text = 0, time, word.text
        is_legible = word.score >= min_score
        if word.text == self.text and is_legible:
            self._add_vote(word, frame, time)
        elif self._template.matches(frame):
            if not self.is_contradicted_by(word):
                self._confirmed_at = time
            if self.is_confirmed(time):
                self._add_vote(word, frame, time)
            else:
                self._restart(word, frame, time)
        elif is_legible and (word.score >= CONFIDENT_SCORE or not self.is_confirmed(time)):
            self._restart(word, frame, time)

    def add_miss(self, frame: np.ndarray, time: float, is_contradicted: bool) -> None:
        """Update the track after an inference that matched no word to it."""
        self.miss_count, self._latest_text = self.miss_count + 1, None
        is_miss_tolerated = self.miss_count <= min(self.recognition_count - 1, _MAX_MISS_COUNT)
        if not (is_miss_tolerated and self._template.matches(frame)):
            self.invalidate()
        elif not is_contradicted:
            self._confirmed_at = time

    def _restart(self, word: Word, frame: np.ndarray, time: float) -> None:
        """Discard all votes, and take the text and the outline of `word`."""
        self.voter, self.outline = TextVoter(word), word.bezier
        self.crop = word.crop(frame)
        self._confirm(word, frame, time)

    def _add_vote(self, word: Word, frame: np.ndarray, time: float) -> None:
        previous_leader = self.voter.leader
        self.voter.add_vote(word)
        is_new_leader = self.voter.leader is not previous_leader
        if is_new_leader or self.voter.leader.best_word is word:
            self.crop = word.crop(frame)
        if word.text.lower() == self.text.lower():
            is_continuous = not is_new_leader and self.is_confirmed(time)
            self.outline = (
                _smooth_outline(self.outline, word.bezier) if is_continuous else word.bezier
            )
        if word.text == self.text:
            self._confirm(word, frame, time)

    def _confirm(self, word: Word, frame: np.ndarray, time: float) -> None:
        self._confirmed_at = time
        self._template = Template.from_frame(frame, word.bezier)
        self.snapshot = Snapshot(frame, word.bezier, compute_bounds(self._template.outline))
        self._snapshot_corner = self.outline[0]


def _smooth_outline(average: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """Return the moving average of outlines, in the reading direction of the new `outline`."""
    average = min(
        (average, rotate_180(average)), key=lambda other: compute_distances(other, outline).sum()
    )
    return average + _OUTLINE_SMOOTHING * (outline - average)
