"""Detection and end-to-end metrics, accumulated over the images of a dataset."""

import typing
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

from abc_edge.datasets.annotations import UNKNOWN_TEXT, AnnotatedImage, Annotation
from abc_edge.evaluation.lexicon import Lexicon
from abc_edge.evaluation.matching import Assignment, PolygonMatcher
from abc_edge.evaluation.protocols import DEFAULT_PROTOCOL, PROTOCOLS, Protocol
from abc_edge.image.io import read_image


class Prediction(typing.Protocol):
    """A spotted word, such as a `Word`."""

    @property
    def text(self) -> str: ...
    @property
    def polygon(self) -> np.ndarray: ...


@dataclass
class MatchCounts:
    """The counts from which precision, recall and H-mean are computed."""

    correct_count: int = 0
    prediction_count: int = 0
    label_count: int = 0

    def add_counts(self, correct_count: int, prediction_count: int, label_count: int) -> None:
        self.correct_count += correct_count
        self.prediction_count += prediction_count
        self.label_count += label_count

    @property
    def hmean(self) -> float:
        """The harmonic mean of precision and recall, in percent."""
        return 200 * self.correct_count / max(self.prediction_count + self.label_count, 1)

    def to_dict(self) -> dict[str, float]:
        """Return rounded percentages and the counts, under the keys of `abc-edge eval --json`."""
        return {
            "hmean": round(self.hmean, 1),
            "precision": round(100 * self.correct_count / max(self.prediction_count, 1), 1),
            "recall": round(100 * self.correct_count / max(self.label_count, 1), 1),
            "right": self.correct_count,
            "found": self.prediction_count,
            "labelled": self.label_count,
        }


@dataclass(frozen=True)
class ImageResult:
    """The end-to-end result of one image, without its don't-care labels and predictions."""

    true_positives: list[Prediction]
    false_positives: list[Prediction]
    false_negatives: list[Annotation]

    @property
    def error_count(self) -> int:
        return len(self.false_positives) + len(self.false_negatives)


@dataclass
class Score:
    """Accumulates the metrics of a dataset under `protocol`."""

    protocol: Protocol = PROTOCOLS[DEFAULT_PROTOCOL]
    detection: MatchCounts = field(default_factory=MatchCounts)
    end_to_end: MatchCounts = field(default_factory=MatchCounts)
    with_lexicon: MatchCounts = field(default_factory=MatchCounts)
    _edit_distances: list[float] = field(default_factory=list)

    @property
    def one_minus_ned(self) -> float:
        """1-NED in percent. An unmatched prediction or label has the distance 1."""
        return compute_one_minus_ned(self._edit_distances)

    def add_image(
        self,
        annotations: Sequence[Annotation],
        predictions: Sequence[Prediction],
        lexicon: Lexicon | None = None,
    ) -> ImageResult:
        """Add one image, whose `predictions` are in order of descending score."""
        polygons = [prediction.polygon for prediction in predictions]
        if self.protocol.uses_rectangles:
            polygons = list(map(_fit_rectangle, polygons))
        matcher = PolygonMatcher(polygons, [annotation.area_polygon for annotation in annotations])
        labels = [annotation.text or "" for annotation in annotations]
        texts = [prediction.text for prediction in predictions]
        is_transcribed = np.array([bool(label.strip(UNKNOWN_TEXT)) for label in labels], bool)
        self._add_detections(matcher, np.array(list(map(bool, labels)), bool))
        self._add_edit_distances(matcher, is_transcribed, labels, texts)

        labels = list(map(self.protocol.normalize_label, labels))
        is_scored = is_transcribed & np.array(list(map(self.protocol.includes_label, labels)), bool)
        if lexicon:
            entries = list(map(lexicon.find_nearest, texts))
            discarded_indices = [index for index, entry in enumerate(entries) if entry is None]
            assignment = matcher.match(is_scored, discarded_indices)
            correct = self._select_correct(assignment, labels, entries)
            self.with_lexicon.add_counts(len(correct), len(assignment), int(is_scored.sum()))
        assignment = matcher.match(is_scored)
        correct = self._select_correct(assignment, labels, texts)
        self.end_to_end.add_counts(len(correct), len(assignment), int(is_scored.sum()))
        missed_indices = np.setdiff1d(np.flatnonzero(is_scored), list(correct.values())).tolist()
        return ImageResult(
            [predictions[index] for index in correct],
            [predictions[index] for index in assignment if index not in correct],
            [annotations[index] for index in missed_indices],
        )

    def _select_correct(
        self, assignment: Assignment, labels: Sequence[str], texts: Sequence[str | None]
    ) -> dict[int, int]:
        return {
            index: label_index
            for index, label_index in assignment.items()
            if label_index is not None
            and self.protocol.matches_text(labels[label_index], texts[index] or "")
        }

    def _add_detections(self, matcher: PolygonMatcher, is_legible: np.ndarray) -> None:
        assignment = matcher.match(is_legible)
        match_count = sum(label_index is not None for label_index in assignment.values())
        self.detection.add_counts(match_count, len(assignment), int(is_legible.sum()))

    def _add_edit_distances(
        self, matcher: PolygonMatcher, is_scored: np.ndarray, labels: list[str], texts: list[str]
    ) -> None:
        assignment = matcher.match(is_scored)
        distances = [
            compute_edit_distance(labels[label_index], texts[index])
            for index, label_index in assignment.items()
            if label_index is not None
        ]
        unmatched_count = len(assignment) + int(is_scored.sum()) - 2 * len(distances)
        self._edit_distances += distances + [1.0] * unmatched_count


def score_dataset(
    spot: Callable[[np.ndarray], Sequence[Prediction]], samples: Iterable[AnnotatedImage]
) -> Score:
    """Return the score of `spot`, which takes a BGR image, under the default protocol."""
    score = Score()
    for sample in samples:
        score.add_image(sample.annotations, spot(read_image(sample.image_path)))
    return score


def compute_edit_distance(label: str, prediction: str) -> float:
    """Return the edit distance divided by the longer length, ignoring case and character width."""
    return Levenshtein.normalized_distance(
        label, prediction, processor=lambda text: unicodedata.normalize("NFKC", text).lower()
    )


def compute_one_minus_ned(edit_distances: Sequence[float]) -> float:
    """Return 1 minus the mean of normalized `edit_distances` in percent, or 0 if there are none."""
    return 100 * (1 - float(np.mean(edit_distances))) if edit_distances else 0.0


def _fit_rectangle(polygon: np.ndarray) -> np.ndarray:
    return cv2.boxPoints(cv2.minAreaRect(polygon.astype(np.float32))).astype(np.float64)
