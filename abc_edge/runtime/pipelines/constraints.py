"""The constraint stage, which applies `allow`, `lexicon` and `pattern`."""

import numpy as np

from abc_edge.runtime.decoding.decoder import Decoder
from abc_edge.runtime.pipelines.records import Transcriptions


def apply_constraints(transcriptions: Transcriptions, decoder: Decoder) -> Transcriptions:
    """Replace each text by the most probable one that `decoder` accepts, or else drop it."""
    items = [decoder.apply_constraints(item) for item in transcriptions.items]
    is_accepted = np.array([item is not None for item in items], bool)
    return Transcriptions(
        transcriptions.detections.select(is_accepted), [item for item in items if item is not None]
    )
