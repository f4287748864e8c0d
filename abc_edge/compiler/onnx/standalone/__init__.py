"""An `edge` model with its pre- and postprocessing as one ONNX graph, from an image to words."""

import json

import onnx
from onnx import helper

from abc_edge.compiler.onnx.builder import INT64, GraphBuilder, make_value_info
from abc_edge.compiler.onnx.standalone.detection import add_detection
from abc_edge.compiler.onnx.standalone.geometry import OutlineBuilder
from abc_edge.compiler.onnx.standalone.recognition import add_recognition
from abc_edge.graph.model import EdgeModel


def build_standalone_graph(model: EdgeModel) -> onnx.ModelProto:
    """Return the graph from `image` to `curves`, `character_ids` and `scores`, best word first."""
    graph = GraphBuilder()
    op, geometry = graph.add_op, OutlineBuilder(graph, model.order)
    image = op("Unsqueeze", "image", [0])
    detections = add_detection(geometry, model, image)
    outlines, ids, lengths, scores = add_recognition(geometry, model, image, *detections)

    # A fragment of a word often scores higher than the whole, so the rank also counts the length.
    words = graph.add_sorting(
        op("Mul", scores, op("Sqrt", lengths)), outlines, ids, lengths, scores
    )
    max_overlap = model.recognition.max_overlap
    representatives = geometry.add_clustering(words[0], max_overlap, op("Shape", scores), True)
    words = graph.add_filtering(op("Equal", representatives, graph.add_indices(scores)), *words)
    outlines, ids, lengths, scores = graph.add_sorting(words[-1], *words)
    max_length = op("ReduceMax", op("Concat", op("Cast", lengths, to=INT64), [0], axis=0))

    image_info = make_value_info("image", "uint8", ["height", "width", 3])
    image_info.doc_string = "BGR pixels, at any size."
    outputs = {
        outlines: make_value_info("curves", "float32", ["words", geometry.point_count, 2]),
        op("Slice", ids, [0], max_length, [1]): make_value_info(
            "character_ids", "int64", ["words", "characters"]
        ),
        scores: make_value_info("scores", "float32", ["words"]),
    }
    descriptions = (
        "Bezier control points (x, y) in pixels: along the top, then back along the bottom.",
        "Indices into the JSON array `alphabet` of the metadata, padded with -1.",
        "The probability that the word is correct, in descending order.",
    )
    for output, description in zip(outputs.values(), descriptions, strict=True):
        output.doc_string = description
    onnx_model = graph.build_named_model([image_info], outputs)
    metadata = {
        "alphabet": json.dumps(list(model.alphabet)),
        "name": model.name,
        "credits": model.credits,
    }
    helper.set_model_props(onnx_model, metadata)
    return onnx_model
