"""The evaluation of a recognizer on cropped words, without the detector."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from abc_edge.datasets.word_crops import make_crop_outline
from abc_edge.errors import OptionError
from abc_edge.evaluation.protocols import matches_ignoring_case
from abc_edge.evaluation.scoring import compute_edit_distance, compute_one_minus_ned
from abc_edge.image.io import read_image
from abc_edge.runtime.pipelines.base import Pipeline
from abc_edge.runtime.spotter import Spotter


class WordCropScore(NamedTuple):
    crop_count: int
    correct_count: int
    """The number of crops whose text is recognized exactly, ignoring case."""
    one_minus_ned: float
    """In percent."""

    @property
    def word_accuracy(self) -> float:
        """In percent."""
        return 100 * self.correct_count / max(self.crop_count, 1)


def evaluate_word_crops(spotter: Spotter, crops: Iterable[tuple[Path, str]]) -> WordCropScore:
    """Recognize the whole image of each (image path, label) and return the score.

    Raises OptionError for a model whose recognizer reads the detector's feature maps.
    """
    if spotter.model.sampler.reads_features:
        raise OptionError(
            f"word crops need an edge model; the recognizer of {spotter.model.name} reads the "
            "detector's feature maps"
        )
    pipeline = replace(spotter.pipeline, min_score=0)
    pairs = [(label, _recognize_crop(pipeline, read_image(path))) for path, label in crops]
    return WordCropScore(
        len(pairs),
        sum(matches_ignoring_case(*pair) for pair in pairs),
        compute_one_minus_ned([compute_edit_distance(*pair) for pair in pairs]),
    )


def _recognize_crop(pipeline: Pipeline, image: np.ndarray) -> str:
    return pipeline.recognize(image, make_crop_outline(image)[None])[0].text
