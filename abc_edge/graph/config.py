"""A model's pre- and postprocessing settings. Field names map to the keys of files and recipes."""

import math
import re
from collections.abc import Sequence

import numpy as np
from msgspec import field

from abc_edge.bezier import add_margins, compute_dimensions
from abc_edge.graph.limits import MAX_REDUCED_SIZE
from abc_edge.utils.schema import FiniteFloat, Record, require

MAX_BATCH_SIZE = 32
"""The most crops that an exported recognizer takes in one call."""
MIN_SIZE, MAX_SIZE = 32, 4096
"""The range of the detector's input size, in pixels."""
MAX_LOG_SCALE = 5
"""Clamps the log scale of the `edge` detector's offsets, at about 1,200 pixels."""
_DIGIT = re.compile(r"\d")


class DetectionConfig(Record, frozen=True):
    """Detection settings of the `edge` family."""

    size: int = 640
    """The long side of the first pyramid level, in pixels."""
    min_size: int = field(default=40, name="smallest_size")
    """The minimum long side of a further level."""
    level_halvings: int = 1
    """How often a level is halved to give the next."""
    max_reduction: float = 4.0
    """A large image is reduced by at most this factor for the first level, whatever `size` is."""
    max_enlarged_area: float | None = None
    """A small image is enlarged to at most about this fraction of `size` squared."""
    pad_multiple: int = 32
    stride: int = 8
    cell_threshold: float = field(default=0.3, name="cell_score")
    """The minimum score of a candidate cell."""
    outline_threshold: float = field(default=0.5, name="outline_score")
    """The minimum score of the best cell of a detection."""
    merge_iou: float = field(default=0.5, name="merge_overlap")
    """A candidate with this IoU with a better one is averaged into it."""
    small_text_height: float = field(default=12.0, name="closer_below")
    """Words lower than this, in pixels of the first level, are detected again at twice the size."""

    def __post_init__(self) -> None:
        self.check_range(MIN_SIZE, MAX_SIZE, "size", "min_size")
        self.check_range(1, 256, "pad_multiple", "stride")
        self.check_range(0.01, 0.99, "cell_threshold", "outline_threshold", "merge_iou")
        self.check_range(0, 64, "small_text_height")
        self.check_range(1, 2, "level_halvings")
        self.check_range(1, MAX_SIZE, "max_reduction")
        if self.max_enlarged_area is not None:
            self.check_range(0.01, 1, "max_enlarged_area")

    def compute_input_size(self, height: int, width: int) -> int:
        """Return the long side of the first level for an image of `height` by `width` pixels."""
        short_side, long_side = sorted((height, width))
        if self.max_enlarged_area and long_side < self.size:
            limit = self.size * math.sqrt(self.max_enlarged_area * long_side / short_side)
            limit = round(limit / self.pad_multiple) * self.pad_multiple
            return min(max(limit, long_side), self.size)
        return max(self.size, min(round(long_side / self.max_reduction), MAX_REDUCED_SIZE))

    def with_size(self, size: int) -> "DetectionConfig":
        """Return a copy for another input size, to which it also enlarges every small image.

        A smaller size disables the small-text pass and `max_reduction`, which cost time.
        """
        small_text_height = self.small_text_height if size >= self.size else 0.0
        max_reduction = self.max_reduction if size >= self.size else MAX_SIZE
        return self.replace(
            size=size,
            max_enlarged_area=None,
            small_text_height=small_text_height,
            max_reduction=max_reduction,
        )


def compute_calibration_features(
    detection_scores: np.ndarray, confidences: np.ndarray, texts: Sequence[str]
) -> np.ndarray:
    """Return (words, 6): a constant 1, the logits of both scores, the log of the length, and for a
    text with a digit the constant and the confidence's logit again.
    """
    rows = []
    for score, confidence, text in zip(
        detection_scores.tolist(), confidences.tolist(), texts, strict=True
    ):
        logit, has_digit = _compute_logit(confidence), bool(_DIGIT.search(text))
        log_length = math.log(min(max(len(text), 1), 8))
        rows.append((1.0, _compute_logit(score), logit, log_length, has_digit, has_digit * logit))
    return np.array(rows, float)


def _compute_logit(probability: float) -> float:
    probability = min(max(probability, 1e-6), 0.995)
    return math.log(probability / (1 - probability))


class RecognitionConfig(Record, frozen=True):
    """Recognition and scoring settings of the `edge` family. Margins are in word heights."""

    crop_height: int = 34
    crop_widths: tuple[int, ...] = (
        50,
        66,
        82,
        102,
        130,
        162,
        202,
        258,
        322,
        402,
        514,
        642,
        802,
        1026,
    )
    crop_stretch: float = 0.82
    """The width of a crop relative to that which preserves the aspect ratio."""
    margin_along: float = 0.55
    margin_across: float = 0.08
    retry_threshold: float = field(default=0.6, name="second_look_below")
    """A word with a lower confidence is recognized again, with `retry_margins`."""
    retry_margins: tuple[float, float] = field(default=(0.8, 0.16), name="second_margins")
    retry_stretch: float = field(default=1.0, name="second_stretch")
    """Multiplies the width of a retry's crop, which resolves narrow characters and small marks."""
    flip_threshold: float = field(default=0.6, name="turn_below")
    """Below this confidence a word is also recognized upside down, which must gain by 1 / this."""
    detection_weight: float = 0.5
    """Without a calibration, score = detection score ^ this * confidence ^ (1 - this)."""
    calibration: tuple[FiniteFloat, ...] | None = None
    """The logistic regression weights of the first 4 or all 6 `compute_calibration_features`."""
    max_link_gap: float = field(default=1.0, name="link_gap")
    """Detections with a smaller gap are read as one line. A negative gap is an overlap."""
    space_bias: float = 6.0
    """Added to the logit of a space between two letters that belong to different detections."""
    splits_words: bool = field(default=True, name="mends_spacing")
    """Whether a line is split into words at its spaces."""
    min_score: float = 0.6
    max_overlap: float = 0.5
    """NMS drops a word that shares more than this fraction of the smaller area with another."""

    def __post_init__(self) -> None:
        self.check_range(1, 256, "crop_height")
        self.check_range(0, 1, "margin_along", "margin_across", "retry_threshold", "flip_threshold")
        self.check_range(0, 1, "detection_weight", "min_score", "max_overlap")
        require(
            all(0 <= margin <= 1 for margin in self.retry_margins),
            f"second_margins must be from 0 to 1, got {self.retry_margins}",
        )
        self.check_range(0.25, 2, "crop_stretch")
        self.check_range(1, 2, "retry_stretch")
        self.check_range(-4, 4, "max_link_gap")
        self.check_range(0, 100, "space_bias")
        require(
            self.calibration is None or len(self.calibration) in (4, 6),
            f"calibration must have 4 or 6 weights, got {len(self.calibration or ())}",
        )
        widths = self.crop_widths
        require(
            1 <= len(widths) <= 64
            and list(widths) == sorted(widths)
            and 1 <= widths[0] <= widths[-1] <= MAX_SIZE,
            f"crop_widths must be 1 to 64 ascending widths of 1 to {MAX_SIZE}, got {widths[:65]}",
        )

    def compute_scores(
        self, detection_scores: np.ndarray, confidences: np.ndarray, texts: Sequence[str]
    ) -> np.ndarray:
        """Return the score of each word, from 0 to 1."""
        if self.calibration is None:
            weight = self.detection_weight
            return detection_scores**weight * confidences ** (1 - weight)
        features = compute_calibration_features(detection_scores, confidences, texts)
        return (1 + np.tanh(features[:, : len(self.calibration)] @ self.calibration / 2)) / 2

    def widen_crops(self) -> "RecognitionConfig":
        """Return the config of a retry."""
        return self.replace(crop_stretch=min(self.crop_stretch * self.retry_stretch, 2))

    def add_margins(self, outlines: np.ndarray) -> np.ndarray:
        """Return outlines (..., control points, 2) with the margins of the recognizer's crops."""
        return add_margins(outlines, self.margin_along, self.margin_across)

    def compute_natural_widths(self, outlines: np.ndarray) -> np.ndarray:
        """Return the crop width of each outline at the aspect ratio of training, in pixels."""
        lengths, heights = compute_dimensions(outlines)
        return self.crop_stretch * self.crop_height * lengths / np.maximum(heights, 1)

    def round_crop_widths(self, natural_widths: np.ndarray) -> np.ndarray:
        """Return, for each natural width, the element of `crop_widths` with the closest ratio."""
        widths = np.array(self.crop_widths)
        return widths[np.searchsorted(np.sqrt(widths[1:] * widths[:-1]), natural_widths)]

    def select_crop_widths(self, outlines: np.ndarray) -> np.ndarray:
        return self.round_crop_widths(self.compute_natural_widths(outlines))


class AbcNetDetectionConfig(Record, frozen=True):
    """Preprocessing and FCOS decoding settings of the `abcnet` family."""

    short_side: int = 1000
    long_side: int = 1824
    """The image is resized to the largest size that exceeds neither side, in pixels."""
    cell_threshold: float = field(default=0.45, name="cell_score")
    max_overlap: float = 0.5
    """The IoU threshold of NMS on axis-aligned boxes."""
    max_cells_per_level: int = field(default=1000, name="most_cells_a_level")
    max_words: int = field(default=100, name="most_words")
    strides: tuple[int, ...] = (8, 16, 32, 64, 128)
    pad_multiple: int = 32
    pixel_mean: tuple[FiniteFloat, FiniteFloat, FiniteFloat] = (103.53, 116.28, 123.675)

    def __post_init__(self) -> None:
        self.check_range(MIN_SIZE, MAX_SIZE, "short_side", "long_side")
        self.check_range(0.01, 0.99, "cell_threshold", "max_overlap")
        self.check_range(1, 10_000, "max_cells_per_level", "max_words")
        self.check_range(1, 256, "pad_multiple")
        require(
            0 < len(self.strides) <= 8 and min(self.strides) >= 1,
            f"strides must be 1 to 8 positive integers, got {self.strides[:9]}",
        )

    def with_size(self, size: int) -> "AbcNetDetectionConfig":
        """Return a copy that resizes the long side to `size`."""
        return self.replace(short_side=size, long_side=size)


class AbcNetRecognitionConfig(Record, frozen=True):
    """The BezierAlign grid and the scoring of the `abcnet` family."""

    crop_height: int = 8
    crop_width: int = 32
    detection_weight: float = 0.5
    min_score: float = 0.0

    def __post_init__(self) -> None:
        self.check_range(1, 256, "crop_height", "crop_width")
        self.check_range(0, 1, "detection_weight", "min_score")

    def select_crop_widths(self, outlines: np.ndarray) -> np.ndarray:
        """Return the crop width for each outline, which is constant in this family."""
        return np.full(len(outlines), self.crop_width)
