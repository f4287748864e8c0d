"""Prints a model's precision per score bin, and the `calibration` that fits the datasets best.

Usage: python -m benchmarks.calibration MODEL DATASET...
Of a directory named train, only the validation split is used.
"""

import argparse
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from abc_edge import Spotter, Word
from abc_edge.bezier.overlap import compute_areas, compute_intersection_areas
from abc_edge.cli.terminal import format_table
from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.datasets.loading import load_dataset
from abc_edge.graph.config import compute_calibration_features
from abc_edge.graph.model import EdgeModel
from benchmarks.token_scoring import normalize_plate, split_tokens

_BIN_EDGES = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 1)
_NEWTON_ITERATIONS = 12


def load_held_out(directories: Sequence[Path]) -> Iterator[AnnotatedImage]:
    """Yield the images of `directories` that training does not use."""
    for directory in directories:
        yield from load_dataset(directory, "validation" if directory.name == "train" else "all")


def judge_word(text: str, labels: Sequence[str], has_separators: bool) -> bool:
    """Return whether `text` is what the `labels` under its outline say.

    It must equal one of their tokens, or all of them together, since some labels break at marks.
    """
    if not has_separators:
        return any("" != normalize_plate(text) in normalize_plate(label) for label in labels)
    (token, *_), expected = split_tokens(text), split_tokens(" ".join(labels))
    pieces = list(filter(None, re.split(r"[\W_]", token)))
    return token in expected or (len(expected) > 1 and sorted(pieces) == sorted(expected))


def classify_words(
    spotter: Spotter, datasets: Sequence[Sequence[AnnotatedImage]]
) -> tuple[list[Word], np.ndarray]:
    """Return the words outside illegible regions, and whether each is correct.

    If a dataset has one label per image, as for plates, words elsewhere are not judged.
    """
    judged_words, is_correct = [], []
    for samples in datasets:
        is_complete = any(len(sample.annotations) > 1 for sample in samples)
        for sample in samples:
            words = spotter(sample.image_path)
            polygons = [w.polygon for w in words], [a.area_polygon for a in sample.annotations]
            smaller_areas = np.minimum.outer(*map(compute_areas, polygons))
            overlaps = compute_intersection_areas(*polygons) > smaller_areas / 2
            for word, row in zip(words, overlaps, strict=True):
                labels = [label.text for label in compress(sample.annotations, row)]
                if None not in labels and (labels or is_complete):
                    judged_words.append(word)
                    is_correct.append(judge_word(word.text, [*filter(None, labels)], is_complete))
    return judged_words, np.array(is_correct)


def fit_calibration(model: EdgeModel, datasets: Sequence[Sequence[AnnotatedImage]]) -> np.ndarray:
    """Return the six weights of a logistic regression, fitted by Newton's method."""
    # With this config, a word's score is sqrt(detection score * confidence).
    config = model.recognition.replace(calibration=None, detection_weight=0.5, min_score=0.4)
    spotter = Spotter(replace(model, recognition=config), min_score=0.15)
    words, is_correct = classify_words(spotter, datasets)
    scores, detection_scores = np.array([(word.score, word.detection_score) for word in words]).T
    texts = [word.text for word in words]
    features = compute_calibration_features(detection_scores, scores**2 / detection_scores, texts)
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_ITERATIONS):
        probabilities = 1 / (1 + np.exp(-features @ weights))
        hessian = features.T * probabilities * (1 - probabilities) @ features
        weights += np.linalg.solve(hessian, features.T @ (is_correct - probabilities))
    return weights


def parse_arguments(description: str | None) -> tuple[str, list[list[AnnotatedImage]]]:
    """Return the model name and the held-out images of each dataset on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model")
    parser.add_argument("datasets", type=Path, nargs="+")
    arguments = parser.parse_args()
    return arguments.model, [list(load_held_out([path])) for path in arguments.datasets]


def main() -> None:
    model_name, datasets = parse_arguments(__doc__)
    spotter = Spotter(model_name, min_score=0.05)
    words, is_correct = classify_words(spotter, datasets)
    scores = np.array([word.score for word in words])
    is_number = np.array([any(map(str.isdigit, word.text)) for word in words])
    rows: list[tuple[object, ...]] = [("score", "words", "precision", "numbers", "precision")]
    for low, high in pairwise(_BIN_EDGES):
        in_bin = (scores > low) & (scores <= high)
        groups = is_correct[in_bin], is_correct[in_bin & is_number]
        cells = [(len(group), f"{group.sum() / max(len(group), 1):.3f}") for group in groups]
        rows.append((f"{low} to {high}", *cells[0], *cells[1]))
    print(format_table(rows))
    if isinstance(spotter.model, EdgeModel):
        print("calibration =", fit_calibration(spotter.model, datasets).round(3).tolist())


if __name__ == "__main__":
    main()
