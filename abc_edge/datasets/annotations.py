"""The records that every label format is parsed into, and the validation of their values."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from abc_edge.bezier import change_order, fit_polygon, to_polygon
from abc_edge.text.charsets import UNKNOWN_CHARACTER
from abc_edge.utils.schema import require

MAX_POINT_COUNT = 1000
MAX_COORDINATE = 1e6
MAX_TEXT_LENGTH = 1000
ILLEGIBLE_MARKER = "###"
UNKNOWN_TEXT = UNKNOWN_CHARACTER
"""The placeholder for a character, or a whole text, that the label file does not provide."""


@dataclass(frozen=True)
class Annotation:
    """One labeled word or line. Coordinates are (x, y) in image pixels."""

    polygon: np.ndarray
    """(points, 2). Two points are opposite corners of a box."""
    text: str | None
    """None for an illegible word, which is neither a target nor background."""
    control_points: np.ndarray | None = None
    """Bezier control points (2 * order + 2, 2), if the file provides them."""
    explicit_box: np.ndarray | None = None
    """(left, top, right, bottom), if the file provides it."""

    def get_outline(self, order: int = 3) -> np.ndarray:
        """Return `control_points`, or a fit to `polygon`, as (2 * order + 2, 2)."""
        if self.control_points is not None:
            return change_order(self.control_points, order)
        return fit_polygon(self.polygon, order, len(self.text or ""))

    @property
    def area_polygon(self) -> np.ndarray:
        """`polygon`, with a two-point box expanded to its four corners."""
        return self.polygon if len(self.polygon) > 2 else to_polygon(self.get_outline(), 2)

    @property
    def box(self) -> np.ndarray:
        """The bounding box as (left, top, right, bottom)."""
        bounds = np.concatenate([self.polygon.min(0), self.polygon.max(0)])
        return bounds if self.explicit_box is None else self.explicit_box


@dataclass(frozen=True)
class AnnotatedImage:
    """The path of an image, with its annotations."""

    image_path: Path
    annotations: list[Annotation]

    def get_outlines(self, order: int = 3) -> np.ndarray:
        """Return the control points of all annotations, as (annotations, 2 * order + 2, 2)."""
        outlines = [annotation.get_outline(order) for annotation in self.annotations]
        return np.array(outlines).reshape(-1, 2 * order + 2, 2)


def parse_points(values: object) -> np.ndarray:
    """Convert (x, y) pairs or a flat list to float64 (points, 2). Raises ValueError."""
    try:
        points = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        points = np.empty(0)
    is_paired = points.shape[1:] == (2,) or (points.ndim == 1 and points.size % 2 == 0)
    if not (is_paired and points.size):
        raise ValueError(f"expected (x, y) points, got {repr(values)[:60]}")
    require(
        points.size <= 2 * MAX_POINT_COUNT,
        f"the limit is {MAX_POINT_COUNT} points per polygon, got {points.size // 2}",
    )
    if (invalid := points[~(np.abs(points) <= MAX_COORDINATE)]).size:
        raise ValueError(
            f"expected coordinates within the limit of {MAX_COORDINATE:.0f} pixels, "
            f"got {invalid[0]}"
        )
    return points.reshape(-1, 2)


def parse_text(text: object) -> str | None:
    """Return `text` in NFC with single spaces, or None if it is only `#`. Raises ValueError."""
    if not (isinstance(text, str) and text.strip()):
        raise ValueError(f"expected a text, or ### for an illegible word, got {repr(text)[:60]}")
    normalized = " ".join(unicodedata.normalize("NFC", text).split())
    require(
        len(normalized) <= MAX_TEXT_LENGTH,
        f"the limit is {MAX_TEXT_LENGTH} characters per text, got {len(normalized)}",
    )
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in normalized):
        raise ValueError(f"the text {normalized[:60]!a} contains a control character")
    return normalized if normalized.strip("#") else None


def make_annotation(points: object, text: object) -> Annotation:
    """Return the annotation for unvalidated values from a label file. Raises ValueError."""
    annotation = Annotation(parse_points(points), parse_text(text))
    # Public datasets mark some illegible words with a single point.
    require(
        len(annotation.polygon) > 1 or annotation.text is None,
        f"expected at least 2 points for the text {annotation.text!r:.60}, got 1",
    )
    return annotation
