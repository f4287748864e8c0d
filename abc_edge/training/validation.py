"""The score of a finished model on held-out data, through the pipeline that users call."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.evaluation.evaluator import evaluate_model
from abc_edge.evaluation.protocols import PROTOCOLS
from abc_edge.graph.model import Model
from abc_edge.image.io import read_image
from abc_edge.runtime.lines import group_lines
from abc_edge.runtime.spotter import Spotter
from abc_edge.training.data.conventions import infer_conventions
from abc_edge.training.data.dataset import DatasetSplits

MAX_IMAGES = 300
# Users' labels are often numbers and codes, which the Total-Text protocol ignores.
PROTOCOL = "ctw1500"

Scores = dict[str, float]
"""By the keys of `validation.json`: counts of `pictures` and `new_texts`, then percentages."""


def validate_model(model: Model, data: DatasetSplits) -> Scores:
    """Return H-means on the scenes, or else the accuracy on the word crops, or else nothing.

    A network can memorize a text, so only texts that no training label has are scored, if any.
    """
    images, crops = data.validation.images[:MAX_IMAGES], data.validation.word_crops[:MAX_IMAGES]
    if not (images or crops):
        return {}
    known_texts = {text.lower() for text in data.training.texts}
    with Spotter(model) as spotter:
        if images:
            return _validate_on_scenes(spotter, images, known_texts)
        conventions = infer_conventions(data.training.texts + data.validation.texts)
        new_crops = [crop for crop in crops if crop[1].lower() not in known_texts]
        correct_count = sum(
            conventions.normalize_text(_spot_crop(spotter, read_image(path)))
            == conventions.normalize_text(text)
            for path, text in new_crops or crops
        )
    return {
        "pictures": len(crops),
        "new_texts": len(new_crops),
        "words_right": round(100 * correct_count / len(new_crops or crops), 1),
    }


def _validate_on_scenes(
    spotter: Spotter, images: Sequence[AnnotatedImage], known_texts: set[str]
) -> Scores:
    def mask_known_texts(image: AnnotatedImage) -> AnnotatedImage:
        labels = [
            replace(label, text=None) if (label.text or "").lower() in known_texts else label
            for label in image.annotations
        ]
        return replace(image, annotations=labels)

    masked = list(map(mask_known_texts, images))
    new_count = sum(bool(label.text) for image in masked for label in image.annotations)
    score, _ = evaluate_model(spotter, masked if new_count else images, PROTOCOLS[PROTOCOL])
    return {
        "pictures": len(images),
        "new_texts": new_count,
        "detection": round(score.detection.hmean, 1),
        "end_to_end": round(score.end_to_end.hmean, 1),
    }


def _spot_crop(spotter: Spotter, crop: np.ndarray) -> str:
    """Return the text that the detector and the recognizer find in `crop` on a plain background."""
    margin, color = min(crop.shape[:2]), np.median(crop[[0, -1]], (0, 1)).tolist()
    image = cv2.copyMakeBorder(
        crop, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=color
    )
    return " ".join(line.text for line in group_lines(spotter(image)))
