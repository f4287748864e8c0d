"""The detection stage: a pyramid of the image, to one outline per word."""

from collections.abc import Sequence
from itertools import islice

from abc_edge import _native
from abc_edge.graph.config import MAX_LOG_SCALE, DetectionConfig
from abc_edge.graph.limits import MIN_TEXT_HEIGHT
from abc_edge.image.device_array import ArrayT
from abc_edge.image.pyramid import Level, generate_levels, split_into_tiles
from abc_edge.image.resizing import Box
from abc_edge.runtime.backends.base import Candidates, Session
from abc_edge.runtime.pipelines.edge.scheduling import DetectRequest, Stage
from abc_edge.runtime.pipelines.records import Detections

_MIN_TEXT_LENGTH = 2
_MAX_FULL_SIZE = 8192


def build_levels(
    session: Session[ArrayT], image: ArrayT, config: DetectionConfig, full_size: bool = False
) -> list[Level[ArrayT]]:
    """Return the detector's inputs: the image at its input size, then reduced to `min_size`.

    With `full_size`, a larger image starts at its own size. Large levels are split into tiles.
    """
    height, width = image.shape[:2]
    size = config.compute_input_size(height, width)
    if full_size:
        size = min(max(size, height, width), _MAX_FULL_SIZE)
    pyramid = generate_levels(
        image, Box(0, 0, width, height), size, config.pad_multiple, session.resize
    )
    levels, factor = [], 2**config.level_halvings
    for level in islice(pyramid, 0, None, config.level_halvings):
        levels += split_into_tiles(level, config.pad_multiple, session.resize)
        if (
            max(level.extent) < factor * config.min_size
            or min(level.extent) < factor * config.stride
        ):
            break
    return levels


def detect_levels(
    levels: Sequence[Level[ArrayT]],
    config: DetectionConfig,
    min_score: float,
) -> Stage[Detections]:
    """Run the detector on `levels`, and return the detections that reach `min_score`."""
    outputs = yield DetectRequest([level.image for level in levels], config.cell_threshold)
    candidates = [output.candidates[0] for output in outputs]
    return decode_detections(candidates, levels, config, min_score)


def decode_detections(
    candidates: Sequence[Candidates],
    levels: Sequence[Level[ArrayT]],
    config: DetectionConfig,
    min_score: float,
) -> Detections:
    """Average the overlapping candidates of all levels into outlines, by descending score."""
    order = candidates[0].predictions.shape[1] // 4 - 1
    outlines, scores = _native.merge_candidates(
        [
            (cells, predictions, level.margin, level.extent, level.origin, level.scale)
            for (cells, predictions), level in zip(candidates, levels, strict=True)
        ],
        config.stride,
        order,
        config.cell_threshold,
        min_score,
        config.merge_iou,
        MAX_LOG_SCALE,
        _MIN_TEXT_LENGTH,
        MIN_TEXT_HEIGHT,
    )
    return Detections(outlines, scores)
