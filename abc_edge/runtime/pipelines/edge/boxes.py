"""Recognition of the caller's boxes, which may be loose, upside down or hold two rows."""

import numpy as np

from abc_edge.bezier import rotate_180
from abc_edge.bezier.curves import join_sides, split_sides
from abc_edge.graph.config import RecognitionConfig
from abc_edge.image.device_array import Array
from abc_edge.runtime.decoding.decoder import Decoder, Transcription
from abc_edge.runtime.decoding.value_marks import count_value_marks
from abc_edge.runtime.pipelines.edge.recognition import recognize_outlines
from abc_edge.runtime.pipelines.edge.scheduling import Stage

_MIN_FINAL_CONFIDENCE, _MIN_MARK_CONFIDENCE = 0.9, 0.2
# Bands of a box as (top, bottom), in box heights. A plate's number lies between smaller texts.
_BANDS = (0.12, 0.88), (0.2, 0.8), (0.3, 0.95), (0.3, 0.8), (0.08, 0.72)
_ROWS = (0.02, 0.52), (0.48, 0.98)
# An upside-down text, and two rows, must be this much more plausible than the other readings.
_FLIP_WEIGHT, _TWO_ROW_WEIGHT = 0.6, 0.7


def recognize_boxes(
    image: Array, outlines: np.ndarray, decoder: Decoder, config: RecognitionConfig
) -> Stage[list[list[Transcription]]]:
    """Return the readings of each box, most plausible first, without constraints."""

    def recognize_crops(boxes: np.ndarray) -> Stage[list[np.ndarray]]:
        return recognize_outlines(image, config.add_margins(boxes), config, decoder.direct_alphabet)

    logits = yield from recognize_crops(outlines)
    readings = [[decoder(box_logits)] for box_logits in logits]
    indices = [
        index
        for index, (item,) in enumerate(readings)
        if item.confidence < _MIN_FINAL_CONFIDENCE or not item.text
    ]
    if not indices:
        return readings
    top, bottom = split_sides(outlines[indices])
    crops = [
        join_sides(top + start * (bottom - top), top + stop * (bottom - top))
        for start, stop in (*_BANDS, *_ROWS)
    ]
    crops.append(rotate_180(outlines[indices]))
    logits = yield from recognize_crops(np.concatenate(crops))
    for position, index in enumerate(indices):
        *bands, upper, lower, flipped = map(decoder, logits[position :: len(indices)])
        # Among so many crops, texture often resembles one character.
        bands = [item for item in bands if len(item.text) != 1 or readings[index][0].text]
        weighted = [(1.0, item) for item in (*readings[index], *bands)] + [(_FLIP_WEIGHT, flipped)]
        if upper.text and lower.text and upper.text != lower.text:
            weighted.append((_TWO_ROW_WEIGHT, decoder.join_words([upper, lower])))
        readings[index] = _rank_readings(_drop_readings_without_marks(weighted))
    return readings


def _drop_readings_without_marks(
    weighted: list[tuple[float, Transcription]],
) -> list[tuple[float, Transcription]]:
    """Drop a number that lacks a sign or separator of another reading. A band can cut it off."""
    digits = ["".join(filter(str.isdigit, item.text)) for _, item in weighted]
    mark_counts = [count_value_marks(item.text, with_spaces=False) for _, item in weighted]
    min_counts: dict[str, int] = {}
    for (_, item), key, count in zip(weighted, digits, mark_counts, strict=True):
        if key and item.confidence >= _MIN_MARK_CONFIDENCE:
            min_counts[key] = max(min_counts.get(key, 0), count)
    return [
        reading
        for reading, key, count in zip(weighted, digits, mark_counts, strict=True)
        if count >= min_counts.get(key, 0)
    ]


def _rank_readings(weighted: list[tuple[float, Transcription]]) -> list[Transcription]:
    """Order readings by the votes for their text, of which a longer text gets more."""
    votes: dict[str, float] = {}
    for weight, item in weighted:
        key = item.text.replace(" ", "").lower()
        votes[key] = votes.get(key, 0) + weight * item.confidence * len(key)
    return sorted(
        (item for _, item in weighted),
        key=lambda item: (-votes[item.text.replace(" ", "").lower()], -item.confidence),
    )
