"""The evaluation of a model on annotated images."""

from collections.abc import Iterable

from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.evaluation.lexicon import LexiconProvider
from abc_edge.evaluation.protocols import Protocol
from abc_edge.evaluation.scoring import ImageResult, Score
from abc_edge.runtime.spotter import Spotter


def evaluate_model(
    spotter: Spotter,
    samples: Iterable[AnnotatedImage],
    protocol: Protocol,
    get_lexicon: LexiconProvider | None = None,
) -> tuple[Score, list[ImageResult]]:
    """Spot the words of each sample, and return the total score and the result of each image."""
    # As in AdelaiDet, the detector's threshold also applies to the final detection score.
    threshold = max(spotter.model.detection.cell_threshold, protocol.min_detection_score)
    score, results = Score(protocol), []
    for sample in samples:
        words = spotter(sample.image_path)
        words = [word for word in words if round(word.detection_score, 3) >= threshold]
        lexicon = get_lexicon(sample) if get_lexicon else None
        results.append(score.add_image(sample.annotations, words, lexicon))
    return score, results
