"""The small-text stage: regions with small words are detected again at twice the resolution."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from abc_edge.bezier import compute_dimensions, to_polygon
from abc_edge.bezier.overlap import group_by_overlap
from abc_edge.graph.config import DetectionConfig
from abc_edge.graph.limits import MAX_REFINED_HEIGHT, MIN_LEGIBLE_HEIGHT
from abc_edge.image.device_array import ArrayT
from abc_edge.image.pyramid import MAX_TILE_SIZE, Level, generate_levels
from abc_edge.image.resizing import Box
from abc_edge.runtime.backends.base import Session
from abc_edge.runtime.pipelines.edge.detection import detect_levels
from abc_edge.runtime.pipelines.edge.scheduling import Stage
from abc_edge.runtime.pipelines.records import Detections

# In pixels of the first level. Regions consist of whole blocks, so that few input shapes occur.
_BLOCK_SIZE, _REGION_MARGIN = 32, 8
_DUPLICATE_IOU = 0.4
# A score is the expected quality of an outline, which is lower where a long code's ends are not in
# the receptive field. Dropping such a section would leave a confident part of the code.
_LONG_ASPECT_RATIO, _LONG_THRESHOLD_FACTOR = 6, 0.6


def refine_small_text(
    session: Session[ArrayT],
    image: ArrayT,
    first_level: Level[ArrayT],
    candidates: Detections,
    config: DetectionConfig,
) -> Stage[Detections]:
    """Return the `candidates` that reach `outline_threshold`, with small words detected again.

    A candidate of any score that is lower than `small_text_height` marks a region to detect in.
    """
    scale, (lengths, heights) = max(first_level.scale), compute_dimensions(candidates.outlines)
    is_small = (heights < config.small_text_height * scale) & (heights >= MIN_LEGIBLE_HEIGHT)
    factors = np.where(lengths > _LONG_ASPECT_RATIO * heights, _LONG_THRESHOLD_FACTOR, 1)
    detections = candidates.select(candidates.scores >= factors * config.outline_threshold)
    if not (
        boxes := compute_region_boxes(candidates.outlines[is_small], image.shape[1::-1], scale)
    ):
        return detections
    refined = yield from _detect_in_boxes(session, image, boxes, scale, config)
    if not (refined_count := len(refined)):
        return detections
    merged = refined.concatenate(detections)
    # Of two outlines of one word, the one from the higher resolution is kept.
    leaders = group_by_overlap(merged.outlines, _DUPLICATE_IOU).tolist()
    return merged.select(
        [i for i, leader in enumerate(leaders) if i < refined_count or leader >= refined_count]
    )


def _detect_in_boxes(
    session: Session[ArrayT],
    image: ArrayT,
    boxes: list[Box],
    scale: float,
    config: DetectionConfig,
) -> Stage[Detections]:
    levels = []
    for box in boxes:
        size = min(max(int(2 * max(box[2:]) / scale), 1), MAX_TILE_SIZE)
        levels.append(next(generate_levels(image, box, size, config.pad_multiple, session.resize)))
    detections = yield from detect_levels(levels, config, config.outline_threshold)
    # A word that touches the edge of its box may be truncated, unless the image ends there too.
    image_height, image_width = image.shape[:2]
    interiors = [
        (
            left + scale if left else -math.inf,
            top + scale if top else -math.inf,
            left + width - scale if left + width < image_width else math.inf,
            top + height - scale if top + height < image_height else math.inf,
        )
        for left, top, width, height in boxes
    ]
    heights = compute_dimensions(detections.outlines)[1].tolist()
    return detections.select(
        [
            index
            for index, (x0, y0, x1, y1) in enumerate(_compute_bounds(detections.outlines, 2))
            if heights[index] < MAX_REFINED_HEIGHT * config.small_text_height * scale
            and any(
                left < x0 and top < y0 and x1 < right and y1 < bottom
                for left, top, right, bottom in interiors
            )
        ]
    )


def _compute_bounds(outlines: np.ndarray, points_per_side: int) -> list[tuple[float, ...]]:
    """Return the left, top, right and bottom of each outline's polygon."""
    coordinates = to_polygon(outlines, points_per_side).transpose(0, 2, 1).tolist()
    return [(min(xs), min(ys), max(xs), max(ys)) for xs, ys in coordinates]


def compute_region_boxes(
    outlines: np.ndarray, image_size: tuple[int, ...], scale: float
) -> list[Box]:
    """Return boxes around `outlines`. Nearby outlines share a box."""
    block_size, margin, (width, height) = _BLOCK_SIZE * scale, _REGION_MARGIN * scale, image_size

    def find_blocks(start: float, end: float, side: int) -> range:
        stop = min(int((end + margin) // block_size) + 1, math.ceil(side / block_size))
        return range(max(int((start - margin) // block_size), 0), stop)

    blocks: set[tuple[int, int]] = set()
    for x0, y0, x1, y1 in _compute_bounds(outlines, 3):
        blocks.update(product(find_blocks(y0, y1, height), find_blocks(x0, x1, width)))
    boxes = []
    for component in _find_components(blocks):
        rows, columns = zip(*component, strict=True)
        # Rounding inwards saves a further block of padding.
        left, top = math.ceil(min(columns) * block_size), math.ceil(min(rows) * block_size)
        right = min(int((max(columns) + 1) * block_size), width)
        bottom = min(int((max(rows) + 1) * block_size), height)
        if min(right - left, bottom - top) >= MIN_LEGIBLE_HEIGHT:
            boxes.append(Box(left, top, right - left, bottom - top))
    return boxes


def _find_components(blocks: set[tuple[int, int]]) -> Iterator[list[tuple[int, int]]]:
    """Yield the 4-connected components of `blocks`, which are (row, column), in row-major order."""
    unvisited = set(blocks)
    for seed in sorted(blocks):
        if seed not in unvisited:
            continue
        unvisited.remove(seed)
        component = [seed]
        for y, x in component:
            neighbors = unvisited & {(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)}
            unvisited -= neighbors
            component += neighbors
        yield component
