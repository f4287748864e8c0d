"""The results and events that a stream yields."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from abc_edge.runtime.results import Word

TextChange = Literal["appeared", "changed", "left"]
SourceChange = Literal["lost", "timeout", "reconnected", "ended", "failed"]


@dataclass(frozen=True, eq=False)
class Event:
    """A change of a tracked text, or of the state of a source."""

    kind: TextChange | SourceChange
    source: str
    frame: int | None
    """The index of the source's latest frame, or None before its first."""
    time: float | None
    """The `Result.time` of that frame."""
    word: Word | None = None
    """For a text event: the current word, or for `left` the word as it was last shown."""
    crop: np.ndarray | None = field(default=None, repr=False)
    """For a text event: the rectified uint8 BGR image of its best recognition so far."""
    message: str = ""
    """For a source event: the error, if there is one."""

    def to_dict(self) -> dict[str, object]:
        """Return JSON-serializable values. A text event includes the keys of its word."""
        values = {key: getattr(self, key) for key in ("kind", "source", "frame", "time")}
        return values | (self.word.to_dict() if self.word else {"message": self.message})


@dataclass(frozen=True, eq=False)
class Result:
    """One frame with its tracked words."""

    source: str
    """The source's name, with credentials redacted."""
    frame: int
    """The frame's index, from 0. Dropped frames count too."""
    time: float
    """Seconds into a file, or the Unix time at which a live frame arrived."""
    image: np.ndarray = field(repr=False)
    """uint8 BGR (height, width, 3)."""
    words: list[Word]
    """By descending score."""
    events: list[Event]
    """The events of this source since its previous result."""
    dropped: int
    """The number of live frames skipped so far, because a newer one had arrived."""
    latency: float
    """Seconds from the frame's arrival to this result."""
    rate: float
    """The source's nominal frame rate, in frames per second."""

    def to_dict(self) -> dict[str, object]:
        """Return JSON-serializable values, as `abc-edge spot --json` prints them."""
        return {
            "source": self.source,
            "frame": self.frame,
            "words": [word.to_dict() for word in self.words],
            "time": self.time,
            "dropped": self.dropped,
            "events": [event.to_dict() for event in self.events],
        }
