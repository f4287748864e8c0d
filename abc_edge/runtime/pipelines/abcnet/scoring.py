"""The scoring stage: transcriptions to words in the coordinates of the caller's image."""

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.graph.config import AbcNetRecognitionConfig
from abc_edge.runtime.pipelines.records import Transcriptions
from abc_edge.runtime.results import Word


def score_words(
    transcriptions: Transcriptions,
    config: AbcNetRecognitionConfig,
    input_size: tuple[int, ...],
    image_size: tuple[int, ...],
) -> list[Word]:
    """Return a word for each transcription, by descending score. Sizes are (width, height)."""
    detections, weight = transcriptions.detections, config.detection_weight
    outlines = detections.outlines * np.divide(image_size, input_size)
    # AdelaiDet clamps only the end points of the curves.
    ends = [0, outlines.shape[1] // 2 - 1, outlines.shape[1] // 2, -1]
    outlines[:, ends] = np.clip(outlines[:, ends], 0, image_size)
    words = [
        Word(
            item.text,
            float(detection_score**weight * item.confidence ** (1 - weight)),
            np.clip(to_polygon(outline), 0, image_size),
            outline,
            float(detection_score),
            item.character_scores,
        )
        for outline, detection_score, item in zip(
            outlines, detections.scores, transcriptions.items, strict=True
        )
    ]
    return sorted(words, key=lambda word: -word.score)
