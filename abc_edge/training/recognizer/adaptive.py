"""Adaptive end-to-end training (the paper's section 3.5): recognition of detected outlines."""

from collections.abc import Iterator

from abc_edge.bezier import compute_dimensions, to_polygon
from abc_edge.bezier.curves import compute_distances
from abc_edge.graph.model import EdgeModel
from abc_edge.runtime.backends.base import BackendOptions
from abc_edge.runtime.backends.native import open_native
from abc_edge.runtime.pipelines.factory import create_pipeline
from abc_edge.training.data.dataset import TrainingDataset
from abc_edge.training.data.matching import find_nearest_labels
from abc_edge.training.recognizer.samples import TextSample, make_sample

# In word heights. An outline with a larger corner error has lost or gained a character.
_MAX_CORNER_ERROR = 0.6


def iterate_detected_words(dataset: TrainingDataset, model: EdgeModel) -> Iterator[TextSample]:
    """Yield each detection of `model` that matches a legible label, with that label's text.

    The paper assigns a text to every detection, however distant. Here no gradient reaches the
    detector, so a mismatched crop would only train the recognizer to output absent characters.
    """
    pipeline = create_pipeline(model, open_native(BackendOptions(model)))
    for scene in dataset.scenes:
        if not any(scene.texts):
            continue
        image = dataset.cache.load_image(scene.path)
        if not len(outlines := pipeline.detect(image).outlines):
            continue
        label_indices = find_nearest_labels(outlines, scene.outlines)
        for outline, index in zip(outlines, label_indices, strict=True):
            expected, text = scene.outlines[index], scene.texts[index]
            error = compute_distances(to_polygon(outline, 2), to_polygon(expected, 2)).max()
            if text and error < _MAX_CORNER_ERROR * compute_dimensions(expected)[1]:
                yield make_sample(image, outline, text, scene)
