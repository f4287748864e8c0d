"""What the pipelines of all model families share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.graph.model import Model
from abc_edge.image.device_array import Array
from abc_edge.runtime.backends.base import Backend
from abc_edge.runtime.decoding.decoder import Decoder, Transcription
from abc_edge.runtime.pipelines.records import Detections
from abc_edge.runtime.results import Word


@dataclass(frozen=True)
class Pipeline(ABC):
    """Turns an image into words. It has no mutable state, so threads can share it."""

    model: Model
    """Its configs hold the pipeline's thresholds."""
    backend: Backend
    decoder: Decoder
    min_score: float
    """The caller's threshold. It only filters the result, so lowering it can only add words."""

    def __call__(self, image: Array) -> list[Word]:
        """Return the words of a uint8 BGR image, by descending score."""
        return self.filter_words(self.spot_words(image))

    def spot_batch(self, images: Sequence[Array]) -> list[list[Word]]:
        """Return the words of each image, as one call for each would."""
        return list(map(self.filter_words, self.spot_images(images, [None] * len(images))))

    def spot_images(
        self, images: Sequence[Array], input_sizes: Sequence[int | None]
    ) -> list[list[Word]]:
        """Return `spot_words` of each image.

        An input size replaces the `size` of a `DetectionConfig` for its image, and no other field.
        """
        return list(map(self.spot_words, images))

    @abstractmethod
    def detect(self, image: Array) -> Detections:
        """Return the outlines of the words of `image` by descending score, without reading them."""

    def recognize(self, image: Array, outlines: np.ndarray) -> list[Word]:
        """Return a word for each of `outlines` (boxes, control points, 2), without detection.

        A box whose score is below `min_score` has an empty text and the score 0.
        """
        if not len(outlines):
            return []
        words = []
        polygons = np.clip(to_polygon(outlines), 0, image.shape[1::-1])
        for outline, polygon, (item, score) in zip(
            outlines, polygons, self._recognize_boxes(image, outlines), strict=True
        ):
            if item and item.text and score >= self.min_score:
                words.append(Word(item.text, score, polygon, outline, 1.0, item.character_scores))
            else:
                words.append(Word("", 0.0, polygon, outline, 1.0, ()))
        return words

    def filter_words(self, words: list[Word]) -> list[Word]:
        return [word for word in words if word.score >= self.min_score]

    @abstractmethod
    def _recognize_boxes(
        self, image: Array, outlines: np.ndarray
    ) -> list[tuple[Transcription | None, float]]:
        """Return each box's text under the decoder's constraints, if it has one, and its score."""

    @abstractmethod
    def spot_words(self, image: Array) -> list[Word]:
        """Return the words that reach `min_score` or the model's own, by descending score."""
