"""The immutable records that pass between the stages of a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abc_edge.runtime.decoding.decoder import Transcription


@dataclass(frozen=True, eq=False)
class Detections:
    """Outlines with the detector's scores."""

    outlines: np.ndarray
    """float64 (words, control points, 2), as (x, y) in image pixels."""
    scores: np.ndarray
    """(words,), from 0 to 1."""

    def __len__(self) -> int:
        return len(self.scores)

    def select(self, indices: Sequence[int] | np.ndarray) -> "Detections":
        """Return the detections at `indices`, or where a boolean array is true."""
        index = np.asarray(indices, None if len(indices) else int)
        return Detections(self.outlines[index], self.scores[index])

    def concatenate(self, other: "Detections") -> "Detections":
        return Detections(
            np.concatenate([self.outlines, other.outlines]),
            np.concatenate([self.scores, other.scores]),
        )


@dataclass(frozen=True, eq=False)
class Transcriptions:
    """Detections, each with its decoded text."""

    detections: Detections
    items: Sequence[Transcription]

    def select(self, indices: Sequence[int]) -> "Transcriptions":
        return Transcriptions(self.detections.select(indices), [self.items[i] for i in indices])

    def concatenate(self, other: "Transcriptions") -> "Transcriptions":
        detections = self.detections.concatenate(other.detections)
        return Transcriptions(detections, [*self.items, *other.items])
