"""The records that a spotter returns."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from abc_edge.bezier import add_margins, compute_dimensions, fit_sides, sample_sides, to_polygon
from abc_edge.bezier.alignment import bezier_align
from abc_edge.image.color import ImageLike, to_bgr
from abc_edge.text.bidi import is_right_to_left
from abc_edge.text.spacing import join_texts

_MAX_CROP_WIDTH = 4096
_LINE_FIT_POINTS_PER_WORD = 5


@dataclass(frozen=True, eq=False)
class Detection:
    """The outline of a word that has not been recognized. Its attributes are those of `Word`."""

    bezier: np.ndarray = field(repr=False)
    polygon: np.ndarray = field(repr=False)
    score: float
    """The detector's score, from 0 to 1."""

    def to_dict(self) -> dict[str, object]:
        """Return JSON-serializable values."""
        return _serialize_outline(self)


@dataclass(frozen=True, eq=False)
class Word:
    """A recognized word. Coordinates are (x, y) in the pixels of the caller's image."""

    text: str
    score: float
    """The probability, from 0 to 1, that both the outline and the text are correct."""
    polygon: np.ndarray = field(repr=False)
    """Points (20, 2) sampled from `bezier` in the same order, and clipped to the image."""
    bezier: np.ndarray = field(repr=False)
    """Control points (count, 2): along the top in reading direction, then back along the bottom."""
    detection_score: float = field(repr=False)
    character_scores: tuple[float, ...] = field(repr=False)
    track: int | None = field(default=None, repr=False)
    """The ID that the word keeps across the frames of a video, or None in an image."""

    @property
    def angle(self) -> float:
        """The reading direction in degrees clockwise from the x axis, from -180 to 180."""
        half, points = len(self.bezier) // 2, self.bezier.tolist()
        x, y = (
            points[half - 1][i] + points[half][i] - points[0][i] - points[-1][i] for i in (0, 1)
        )
        return math.degrees(math.atan2(y, x))

    def crop(
        self, frame: ImageLike, height: int = 48, margin: float = 0.1, color: str = "bgr"
    ) -> np.ndarray:
        """Return the word rectified from `frame`, as uint8 BGR (height, width, 3).

        The width preserves the aspect ratio, up to 4096. `margin` is in word heights, and `color`
        is the format of `frame`.
        """
        outline = add_margins(self.bezier, margin, margin)
        outline_length, outline_height = compute_dimensions(outline)
        width = int(np.clip(np.rint(height * outline_length / outline_height), 1, _MAX_CROP_WIDTH))
        crops = bezier_align(to_bgr(frame, color), outline[None], height, width)
        return np.rint(crops[0]).astype(np.uint8)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON-serializable record that `abc-edge spot --json` prints."""
        return {
            "text": self.text,
            **_serialize_outline(self),
            "track": self.track,
            "angle": round(self.angle, 1),
            "detection_score": round(self.detection_score, 4),
            "character_scores": [round(score, 4) for score in self.character_scores],
        }


@dataclass(frozen=True, eq=False)
class Line:
    """The words of one line of text, in reading order."""

    words: tuple[Word, ...]

    @property
    def text(self) -> str:
        return join_texts([word.text for word in self.words])

    @property
    def score(self) -> float:
        """The lowest score of its words."""
        return min(word.score for word in self.words)

    @cached_property
    def bezier(self) -> np.ndarray:
        """One outline that is fitted to those of the words, with as many control points."""
        outlines = np.array([word.bezier for word in self.words])
        if len(outlines) == 1:
            return outlines[0]
        if any(is_right_to_left(word.text) for word in self.words):
            outlines = outlines[::-1]
        top, bottom = sample_sides(outlines, _LINE_FIT_POINTS_PER_WORD)
        return fit_sides(top.reshape(-1, 2), bottom.reshape(-1, 2), outlines.shape[1] // 2 - 1)

    @property
    def polygon(self) -> np.ndarray:
        """Points (20, 2) sampled from `bezier`, and clipped to the bounding box of the words."""
        points = np.vstack([word.polygon for word in self.words])
        return np.clip(to_polygon(self.bezier), points.min(0), points.max(0))

    def to_dict(self) -> dict[str, object]:
        """Return JSON-serializable values, with the record of each word."""
        words = [word.to_dict() for word in self.words]
        return {"text": self.text, **_serialize_outline(self), "words": words}


def _serialize_outline(record: Detection | Word | Line) -> dict[str, object]:
    return {
        "score": round(record.score, 4),
        "polygon": record.polygon.round(2).tolist(),
        "bezier": record.bezier.round(2).tolist(),
    }
