"""The recognition and scoring stages in ONNX: outlines to words."""

import numpy as np

from abc_edge.compiler.onnx import sampling
from abc_edge.compiler.onnx.builder import FLOAT, INT64, GraphBuilder
from abc_edge.compiler.onnx.network import to_onnx
from abc_edge.compiler.onnx.standalone.decoding import (
    DecodedWords,
    add_decoding,
    add_embedded_classes,
)
from abc_edge.compiler.onnx.standalone.geometry import OutlineBuilder
from abc_edge.graph import nodes
from abc_edge.graph.limits import MIN_FLIPPED_LENGTH, UNKNOWN_SCORE_FACTOR
from abc_edge.graph.model import RECOGNIZER, EdgeModel, make_image_type
from abc_edge.text.charsets import STACKED_CHARACTER, UNKNOWN_CHARACTER

# In pixels. A region of whole blocks has the same first pyramid levels as the image.
_BLOCK_SIZE = 32


def add_recognition(
    geometry: OutlineBuilder, model: EdgeModel, image: str, outlines: str, detection_scores: str
) -> list[str]:
    """Return the outlines, character ids, lengths and scores of the words that reach `min_score`.

    A loop reads one crop per iteration. A crop with a low confidence is appended to the loop's
    queue upside down, with the confidence that it must then exceed.
    """
    graph, op, config = geometry.graph, geometry.graph.add_op, model.recognition
    widest_crop = make_image_type(config.crop_height, config.crop_widths[-1])
    column_count = nodes.infer_types(model.recognizer, widest_crop)[-1].width + 1

    def read_crop(iteration: str, *state: str) -> list[str]:
        queue, results, index = state[:3], state[3:], op("Unsqueeze", iteration, [0])
        outline, detection_score, min_confidence = (op("Gather", x, index) for x in queue)
        words, word_outlines, is_kept = _add_reading(geometry, model, image, outline)
        scores = add_scores(graph, model, detection_score, words)
        confidence = op("ReduceMax", op("Where", is_kept, words.confidences, 0))

        is_flipped = op("GreaterOrEqual", index, op("Shape", detection_scores))
        needs_flip = op("And", op("Not", is_flipped), op("Less", confidence, config.flip_threshold))
        flipped = graph.add_filtering(
            needs_flip,
            geometry.add_rotation(outline),
            detection_score,
            op("Div", confidence, config.flip_threshold),
        )
        for condition in (
            op("GreaterOrEqual", scores, config.min_score),
            op("GreaterOrEqual", words.confidences, min_confidence),
            op("GreaterOrEqual", words.lengths, op("Where", is_flipped, MIN_FLIPPED_LENGTH, 1)),
        ):
            is_kept = op("And", is_kept, condition)
        padding = op("Sub", [column_count], op("Shape", words.character_ids, start=1))
        pads = op("Concat", [0, 0, 0], padding, axis=0)
        ids = op("Pad", words.character_ids, pads, graph.add_constant(-1, "int64"))
        new_results = graph.add_filtering(is_kept, word_outlines, ids, words.lengths, scores)
        extended = [
            op("Concat", *pair, axis=0)
            for pair in zip(queue + results, flipped + new_results, strict=True)
        ]
        return [op("Less", op("Add", index, [1]), op("Shape", extended[1])), *extended]

    return graph.add_loop(
        op("Greater", op("Shape", detection_scores), [0]),
        read_crop,
        outlines,
        detection_scores,
        op("Mul", detection_scores, 0),
        np.zeros((0, geometry.point_count, 2)),
        graph.add_constant(np.zeros((0, column_count)), "int64"),
        np.zeros(0),
        np.zeros(0),
    )[3:]


def _add_reading(
    geometry: OutlineBuilder, model: EdgeModel, image: str, outline: str
) -> tuple[DecodedWords, str, str]:
    """Return the words of one outline, their outlines, and which are not a neighbor's text."""
    graph, op, config = geometry.graph, geometry.graph.add_op, model.recognition
    length, height = geometry.add_dimensions(outline)
    margin = op("Min", op("Div", op("Mul", height, config.margin_along), length), 0.5)
    extended = geometry.add_sections(outline, op("Neg", margin), op("Add", margin, 1))
    identity = np.eye(geometry.point_count)
    padded = op("MatMul", identity + config.margin_across * (identity - identity[::-1]), extended)
    crop = add_crop(geometry, model, image, padded)
    (logits,) = graph.add_model(to_onnx(*model.graphs[RECOGNIZER]), crop)
    logits = op("Squeeze", logits, [0, 1])
    if model.class_embeddings:
        logits = add_embedded_classes(graph, logits, model.alphabet, model.class_embeddings)
    words = add_decoding(graph, logits, model.alphabet, config.splits_words, model.language_model)

    # The position of each step, as the curve parameter of `outline`.
    steps = op("Add", op("Cast", graph.add_indices(logits), to=FLOAT), 0.5)
    fractions = op("Div", steps, op("Cast", op("Shape", logits, end=1), to=FLOAT))
    positions = op("Sub", op("Mul", fractions, op("Add", op("Mul", margin, 2), 1)), margin)
    clipped = op("Clip", positions, 0, 1)
    starts = op("ReduceMin", op("Where", words.step_masks, clipped, 1), axes=[1], keepdims=0)
    stops = op("ReduceMax", op("Where", words.step_masks, clipped, 0), axes=[1], keepdims=0)
    position_sums = op("MatMul", words.character_masks, positions)
    is_inside = op("And", op("Greater", position_sums, 0), op("Less", position_sums, words.lengths))
    is_only_word = op("Equal", words.lengths, op("Max", op("ReduceSum", words.lengths), 1))
    starts, stops = op("Where", is_only_word, 0, starts), op("Where", is_only_word, 1, stops)
    return words, geometry.add_sections(outline, starts, stops), op("Or", is_inside, is_only_word)


def add_crop(geometry: OutlineBuilder, model: EdgeModel, image: str, outline: str) -> str:
    """Sample a crop. The pyramid covers only the outline's region, which bounds the memory."""
    graph, op, config = geometry.graph, geometry.graph.add_op, model.recognition
    length, height = geometry.add_dimensions(outline)
    aspect_ratio = op("Div", length, op("Max", height, 1))
    natural_width = op("Mul", aspect_ratio, config.crop_stretch * config.crop_height)
    widths = np.array(config.crop_widths)
    is_wider = op("Greater", natural_width, np.sqrt(widths * np.append(0, widths[:-1])))
    width = op("ReduceMax", op("Where", is_wider, widths, widths[0]))
    sample_count = op("Mul", width, 2)
    across = op("Div", op("Add", graph.add_range(sample_count, "float32"), 0.5), sample_count)

    # The margin covers the pixels that interpolation reads.
    margin = op("Add", op("Div", height, config.crop_height / 2), 2)
    low, high = (op("Squeeze", corner, [0]) for corner in geometry.add_bounds(outline))
    last = op("Sub", op("Gather", op("Cast", op("Shape", image), to=FLOAT), [2, 1]), 1)
    first_block, last_block = (
        op("Floor", op("Div", op("Max", op("Min", corner, last), 0), _BLOCK_SIZE))
        for corner in (op("Sub", low, margin), op("Add", high, margin))
    )
    start, stop = (op("Mul", x, _BLOCK_SIZE) for x in (first_block, op("Add", last_block, 1)))
    region = op("Slice", image, op("Cast", start, to=INT64), op("Cast", stop, to=INT64), [2, 1])
    sampler = model.sampler
    pyramid = sampling.build_pyramid_graph(sampler.node.channel_weights, exact=False)
    align = sampling.build_align_graph(
        model.order, sampler.crop_height, sampler.channel_count, False
    )
    sources = graph.add_model(pyramid, region)
    return graph.add_model(align, *sources, op("Sub", outline, start), across)[0]


def add_scores(
    graph: GraphBuilder, model: EdgeModel, detection_score: str, words: DecodedWords
) -> str:
    """Return the scores of `RecognitionConfig.compute_scores`, lowered for an unknown character."""
    op, config = graph.add_op, model.recognition

    def add_any(is_selected: list[bool]) -> str:
        flags = op("Gather", np.array([*is_selected, False]), words.character_ids)
        return op("ReduceMax", flags, axes=[1], keepdims=0)

    def add_logit(probabilities: str) -> str:
        clipped = op("Clip", probabilities, 1e-6, 0.995)
        return op("Log", op("Div", clipped, op("Sub", 1, clipped)))

    if config.calibration is None:
        weight = config.detection_weight
        scores = op(
            "Mul", op("Pow", detection_score, weight), op("Pow", words.confidences, 1 - weight)
        )
    else:
        logit = add_logit(words.confidences)
        has_digit = add_any([character.isdecimal() for character in model.alphabet])
        log_length = op("Log", op("Clip", words.lengths, 1, 8))
        features = (
            1,
            add_logit(detection_score),
            logit,
            log_length,
            has_digit,
            op("Mul", has_digit, logit),
        )
        terms = (op("Mul", *pair) for pair in zip(features, config.calibration, strict=False))
        scores = op("Sigmoid", op("Sum", *terms))
    # This graph has no second pass for stacked letters, so they are unknown too.
    has_unknown = add_any([c in (UNKNOWN_CHARACTER, STACKED_CHARACTER) for c in model.alphabet])
    return op("Mul", scores, op("Pow", UNKNOWN_SCORE_FACTOR, has_unknown))
