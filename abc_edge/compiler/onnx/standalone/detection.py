"""The detection stage in ONNX: an image pyramid, to one outline per word."""

from functools import partial

import numpy as np
from onnx import TensorProto

from abc_edge.compiler.onnx.builder import FLOAT, INT64, GraphBuilder
from abc_edge.compiler.onnx.network import to_onnx
from abc_edge.compiler.onnx.standalone.geometry import OutlineBuilder
from abc_edge.graph.config import MAX_LOG_SCALE
from abc_edge.graph.limits import (
    MAX_REDUCED_SIZE,
    MAX_REFINED_HEIGHT,
    MIN_LEGIBLE_HEIGHT,
    MIN_TEXT_HEIGHT,
)
from abc_edge.graph.model import DETECTOR, EdgeModel
from abc_edge.image.resizing import PADDING_VALUE

# These equal the constants of the `edge` pipeline and of native/geometry/candidates.cpp.
_DISTANCE_OFFSET = 1.2


def add_detection(geometry: OutlineBuilder, model: EdgeModel, image: str) -> tuple[str, str]:
    """Return the outlines and scores for a uint8 `image` (1, rows, columns, 3)."""
    graph, op, config = geometry.graph, geometry.graph.add_op, model.detection
    sides = op("Cast", op("Shape", image, start=1, end=3), to=FLOAT)
    long_side = op("ReduceMax", sides)
    reduced_size = op("Round", op("Div", long_side, config.max_reduction))
    first_size = op("Max", op("Min", reduced_size, MAX_REDUCED_SIZE), config.size)
    aspect_ratio = op("Div", op("ReduceMin", sides), long_side)
    if config.max_enlarged_area:
        blocks = op("Sqrt", op("Div", config.max_enlarged_area, aspect_ratio))
        blocks = op("Round", op("Mul", blocks, config.size / config.pad_multiple))
        first_size = op(
            "Min", first_size, op("Max", op("Mul", blocks, config.pad_multiple), long_side)
        )
    source, source_scale = _add_halvings(
        graph, op("Cast", image, to=FLOAT), op("Mul", first_size, 2)
    )
    small_height = op("Mul", op("Div", long_side, first_size), config.small_text_height)

    def detect_level(_: str, size: str, *candidates: str) -> list[str]:
        level, scale = _add_level(graph, source, size)
        outlines, weights, scores = _add_candidates(
            geometry, model, level, op("Mul", scale, source_scale)
        )
        # If there is small text, the last level has twice the first one's size and adds only that.
        is_last = op("Greater", size, first_size)
        max_height = op("Where", is_last, op("Mul", small_height, MAX_REFINED_HEIGHT), np.inf)
        is_kept = op("Less", geometry.add_dimensions(outlines)[1], max_height)
        merged = [
            op("Concat", earlier, op("Compress", values, is_kept, axis=0), axis=0)
            for earlier, values in zip(candidates, (outlines, weights, scores), strict=True)
        ]
        heights = geometry.add_dimensions(merged[0])[1]
        is_small = op(
            "And", op("Less", heights, small_height), op("Greater", heights, MIN_LEGIBLE_HEIGHT)
        )
        has_small_text = op("Greater", graph.add_count(is_small), [0])
        next_size = op("Floor", op("Div", size, 2**config.level_halvings))
        has_next = op(
            "And",
            op("GreaterOrEqual", next_size, config.min_size),
            op("GreaterOrEqual", op("Mul", next_size, aspect_ratio), config.stride),
        )
        continues = op("And", op("Not", is_last), op("Or", has_next, has_small_text))
        return [continues, op("Where", has_next, next_size, op("Mul", first_size, 2)), *merged]

    empty = [np.zeros((0, geometry.point_count, n)) for n in (2, 1)] + [np.zeros(0)]
    is_legible = op("GreaterOrEqual", op("ReduceMin", sides), MIN_TEXT_HEIGHT)
    _, outlines, weights, scores = graph.add_loop(is_legible, detect_level, first_size, *empty)
    return _add_merging(geometry, model, outlines, weights, scores)


def _add_resize(graph: GraphBuilder, image: str, sides: str) -> str:
    shape = graph.add_op("Concat", [1], sides, [3], axis=0)
    return graph.add_op("Resize", image, "", "", shape, mode="linear")


def _add_halvings(graph: GraphBuilder, image: str, size: str) -> list[str]:
    """Halve `image` until it is below twice `size`. Return it, and the factors for y and x."""
    op = graph.add_op

    def add_condition(pixels: str) -> str:
        long_side = op("ReduceMax", op("Cast", op("Shape", pixels, start=1, end=3), to=FLOAT))
        return op("GreaterOrEqual", long_side, op("Mul", size, 2))

    def halve_image(_: str, pixels: str, scale: str) -> list[str]:
        sides = op("Shape", pixels, start=1, end=3)
        halved_sides = op("Max", op("Div", sides, [2]), [1])
        halved = _add_resize(graph, pixels, halved_sides)
        factors = op("Div", *(op("Cast", x, to=FLOAT) for x in (sides, halved_sides)))
        return [add_condition(halved), halved, op("Mul", scale, factors)]

    return graph.add_loop(add_condition(image), halve_image, image, np.ones(2))


def _add_level(graph: GraphBuilder, image: str, size: str) -> tuple[str, str]:
    """Return `image` as uint8 with the long side `size`, and its pixel size in y and x."""
    op = graph.add_op
    halved, scale = _add_halvings(graph, image, size)
    sides = op("Cast", op("Shape", halved, start=1, end=3), to=FLOAT)
    target = op("Max", op("Round", op("Mul", sides, op("Div", size, op("ReduceMax", sides)))), 1)
    resized = op("Round", _add_resize(graph, halved, op("Cast", target, to=INT64)))
    return op("Cast", resized, to=TensorProto.UINT8), op("Mul", scale, op("Div", sides, target))


def _add_candidates(
    geometry: OutlineBuilder, model: EdgeModel, level: str, scale: str
) -> tuple[str, str, str]:
    """Return the outline, the weight of each control point, and the score of the selected cells."""
    graph, op, config = geometry.graph, geometry.graph.add_op, model.detection
    sides, count = op("Shape", level, start=1, end=3), geometry.point_count
    pads = op("Concat", [0] * 5, op("Mod", op("Neg", sides), [config.pad_multiple]), [0], axis=0)
    padded = op("Pad", level, pads, graph.add_constant(PADDING_VALUE, "uint8"))
    (score_map,) = graph.add_model(to_onnx(*model.graphs[DETECTOR]), padded)
    # Cells whose center is in the padding are dropped.
    cell_counts = op("Div", op("Add", sides, [(config.stride - 1) // 2]), [config.stride])
    cells = op("Slice", op("Squeeze", score_map, [0]), [0, 0], cell_counts, [0, 1])
    logits = op("Gather", cells, graph.add_constant(0, "int64"), axis=2)
    indices = op(
        "Transpose", op("NonZero", op("Greater", op("Sigmoid", logits), config.cell_threshold))
    )
    predictions = op("Unsqueeze", op("GatherND", cells, indices), [1])

    scores = op("Sigmoid", op("Slice", predictions, [0], [1], [2]))
    log_scales = op("Min", op("Slice", predictions, [1], [2], [2]), MAX_LOG_SCALE)
    channels = np.arange(2, 2 * count + 2).reshape(count, 2).tolist()
    offsets = op("Gather", op("Squeeze", predictions, [1]), channels, axis=1)
    offsets = op("Mul", offsets, op("Exp", log_scales))
    centers = op("Add", op("Cast", op("Gather", indices, [[1, 0]], axis=1), to=FLOAT), 0.5)
    cell_size = op("Mul", op("Gather", scale, [1, 0]), config.stride)
    outlines = op("Mul", op("Add", centers, offsets), cell_size)

    # A cell predicts nearby control points most accurately.
    add_norms = partial(geometry.add_norms, keepdims=1)
    heights = add_norms(op("Sub", *(op("Gather", offsets, [i], axis=1) for i in (0, -1))))
    distances = op("Add", add_norms(offsets), op("Add", op("Mul", heights, _DISTANCE_OFFSET), 0.5))
    distances = op("Mul", distances, op("ReduceMax", cell_size))
    weights = op("Div", op("Pow", scores, 3), op("Pow", distances, 4))
    return outlines, weights, op("Squeeze", scores, [1, 2])


def _add_merging(
    geometry: OutlineBuilder, model: EdgeModel, outlines: str, weights: str, scores: str
) -> tuple[str, str]:
    """Average each cluster of overlapping candidates."""
    graph, op, config = geometry.graph, geometry.graph.add_op, model.detection
    outlines, weights, scores = graph.add_sorting(scores, outlines, weights, scores)
    seed_count = graph.add_count(op("GreaterOrEqual", scores, config.outline_threshold))
    representatives = geometry.add_clustering(outlines, config.merge_iou, seed_count, False)
    indices = graph.add_indices(scores)
    # A candidate without a cluster is summed into its own row, which is dropped.
    targets = op("Where", op("Less", representatives, [0]), indices, representatives)

    # The detector does not predict at which end a word starts.
    terms = op("Concat", op("Mul", outlines, weights), weights, axis=2)
    references = op("Gather", outlines, targets)
    rotated_distance, distance = (
        op("ReduceSum", geometry.add_norms(op("Sub", x, references), keepdims=1), [1])
        for x in (geometry.add_rotation(outlines), outlines)
    )
    terms = op("Where", op("Less", rotated_distance, distance), geometry.add_rotation(terms), terms)
    rows = op("Expand", op("Unsqueeze", targets, [1, 2]), op("Shape", terms))
    totals = op("ScatterElements", op("Mul", terms, 0), rows, terms, reduction="add")
    totals, scores = graph.add_filtering(op("Equal", representatives, indices), totals, scores)
    means = op("Div", op("Gather", totals, [0, 1], axis=2), op("Gather", totals, [2], axis=2))
    is_legible = op("GreaterOrEqual", geometry.add_dimensions(means)[1], MIN_TEXT_HEIGHT)
    means, scores = graph.add_filtering(is_legible, means, scores)
    return means, scores
