"""Counts a model's errors by category, and by the words' height, length, curvature and angle.

Usage: python -m benchmarks.errors MODEL DATASET...      (`abc-edge eval --save` draws them)
Of a directory named train, only the validation split is used.
"""

from bisect import bisect
from collections import Counter, defaultdict

import numpy as np

from abc_edge import Spotter, Word
from abc_edge.bezier import compute_dimensions, sample_sides
from abc_edge.bezier.overlap import compute_polygon_iou
from abc_edge.cli.terminal import format_table
from abc_edge.datasets.annotations import Annotation
from abc_edge.evaluation.matching import IOU_THRESHOLD
from abc_edge.evaluation.protocols import PROTOCOLS
from abc_edge.evaluation.scoring import Score
from abc_edge.image.io import read_image
from benchmarks.calibration import parse_arguments

PROTOCOL = PROTOCOLS["total-text"]
CATEGORIES = ("correct", "undetected", "mislocalized", "misrecognized", "low score")
_BIN_EDGES = {"height": (8, 16, 40), "length": (6, 10), "curvature": (20, 60), "angle": (20, 60)}
_MIN_OVERLAP_IOU = 0.1


def measure_attributes(annotation: Annotation, scale: float) -> dict[str, float]:
    """Return the height in pixels times `scale`, the length in characters, and two angles (°)."""
    center_line = np.mean(sample_sides(annotation.get_outline(), 5), 0) @ [1, 1j]
    turn = (center_line[-1] - center_line[-2]) * np.conj(center_line[1] - center_line[0])
    return {
        "height": float(compute_dimensions(annotation.get_outline())[1]) * scale,
        "length": len(annotation.text or ""),
        "curvature": abs(np.angle(turn, deg=True)),
        "angle": abs(np.angle(center_line[-1] - center_line[0], deg=True)),
    }


def categorize_miss(annotation: Annotation, candidates: list[Word]) -> str:
    """Return the category of a false negative. `candidates` are the words at `min_score=0`."""
    ious = compute_polygon_iou([annotation.area_polygon], [word.polygon for word in candidates])[0]
    if ious.max(initial=0) <= IOU_THRESHOLD:
        return "mislocalized" if ious.max(initial=0) > _MIN_OVERLAP_IOU else "undetected"
    label = PROTOCOL.normalize_label(annotation.text or "")
    is_correct = PROTOCOL.matches_text(label, candidates[ious.argmax()].text)
    return "low score" if is_correct else "misrecognized"


def main() -> None:
    model_name, datasets = parse_arguments(__doc__)
    samples = [sample for dataset in datasets for sample in dataset]
    spotter, unfiltered_spotter = Spotter(model_name), Spotter(model_name, min_score=0)
    counts_by_bin = defaultdict[tuple[str, int], Counter[str]](Counter)
    background_count = 0
    for sample in samples:
        image = read_image(sample.image_path)
        result = Score(PROTOCOL).add_image(sample.annotations, spotter(image))
        candidates = unfiltered_spotter(image)
        ious = compute_polygon_iou(
            [word.polygon for word in result.false_positives],
            [annotation.area_polygon for annotation in sample.annotations],
        )
        background_count += int((ious.max(1, initial=0) <= _MIN_OVERLAP_IOU).sum())
        for annotation in sample.annotations:
            if PROTOCOL.includes_label(PROTOCOL.normalize_label(annotation.text or "")):
                is_missed = any(annotation is missed for missed in result.false_negatives)
                category = categorize_miss(annotation, candidates) if is_missed else "correct"
                counts_by_bin["all", 0][category] += 1
                for name, value in measure_attributes(annotation, 640 / max(image.shape)).items():
                    counts_by_bin[name, bisect(_BIN_EDGES[name], value)][category] += 1
    rows: list[tuple[object, ...]] = [("words", *CATEGORIES)]
    for (name, index), counts in sorted(counts_by_bin.items()):
        lower_bound = f" from {(0, *_BIN_EDGES[name])[index]}" if name in _BIN_EDGES else ""
        rows.append((name + lower_bound, *(counts[category] for category in CATEGORIES)))
    print(f"{format_table(rows)}\n{background_count} false positives overlap no label")


if __name__ == "__main__":
    main()
