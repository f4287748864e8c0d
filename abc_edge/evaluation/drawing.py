"""Images that show a dataset's annotations, or a model's errors on them."""

from collections.abc import Sequence

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.evaluation.scoring import ImageResult
from abc_edge.image.io import read_image
from abc_edge.visualization.drawing import (
    BLUE,
    GRAY,
    GREEN,
    POINTS_PER_SIDE,
    RED,
    Overlay,
    draw_overlays,
)


def draw_annotations(sample: AnnotatedImage, order: int = 3) -> np.ndarray:
    """Return the BGR image with the fitted curves of `order`. Each word's start edge is red."""
    overlays = []
    for annotation, outline in zip(sample.annotations, sample.get_outlines(order), strict=True):
        polygon = to_polygon(outline, POINTS_PER_SIDE)
        overlays.append(Overlay(polygon, annotation.text or "", GREEN if annotation.text else GRAY))
        if annotation.text:
            overlays.append(Overlay(outline[[0, -1]], "", RED))
    return draw_overlays(read_image(sample.image_path), overlays)


def draw_errors(sample: AnnotatedImage, result: ImageResult) -> np.ndarray:
    """Return the BGR image with correct words in green, incorrect in red, and misses in blue."""
    overlays = [
        *(Overlay(a.area_polygon, a.text or "", BLUE, True) for a in result.false_negatives),
        *(Overlay(word.polygon, word.text, RED) for word in result.false_positives),
        *(Overlay(word.polygon, "", GREEN) for word in result.true_positives),
    ]
    return draw_overlays(read_image(sample.image_path), overlays)


def select_worst_images(results: Sequence[ImageResult], max_count: int) -> list[int]:
    """Return the indices of up to `max_count` images with errors, by descending error count."""
    indices = [index for index, result in enumerate(results) if result.error_count]
    return sorted(indices, key=lambda index: -results[index].error_count)[:max_count]
