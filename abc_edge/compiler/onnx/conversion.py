"""Rotation and NV12 conversion as ONNX graphs, in float32: TensorRT can only cast uint8."""

import numpy as np
import onnx
from onnx import TensorProto

from abc_edge.compiler.onnx.builder import FLOAT, GraphBuilder, make_value_info
from abc_edge.compiler.onnx.sampling import IMAGE_INPUT

# ITU-R BT.601 with limited range: the gain of luma, and the weights of U and V in B, G and R.
_LUMA_GAIN, _CHROMA_WEIGHTS = 1.164, np.array([[2.018, -0.391, 0], [0, -0.813, 1.596]])


def build_rotate_graph() -> onnx.ModelProto:
    """Return the graph that rotates an image counterclockwise by one quarter turn."""
    graph = GraphBuilder()
    op = graph.add_op
    transposed = op("Transpose", op("Cast", IMAGE_INPUT.name, to=FLOAT), perm=[0, 2, 1, 3])
    rotated = op("Slice", transposed, [-1], [-(2**31)], [1], [-1])
    return graph.build_model([IMAGE_INPUT], [(op("Cast", rotated, to=TensorProto.UINT8), "uint8")])


def build_nv12_graph() -> onnx.ModelProto:
    """Return the graph from a contiguous NV12 frame, as (3, height / 2, width / 2, 2), to BGR."""
    graph = GraphBuilder()
    op = graph.add_op
    frame = make_value_info("frame", "uint8", [3, "half_rows", "half_columns", 2])
    values = op("Cast", frame.name, to=FLOAT)
    rows, columns = (op("Shape", values, start=axis, end=axis + 1) for axis in (1, 2))
    luma = op("Mul", op("Relu", op("Sub", op("Slice", values, [0], [2], [0]), 16)), _LUMA_GAIN)
    # Each block of 2x2 pixels shares one chroma sample.
    blocks = op("Reshape", luma, op("Concat", rows, [2], columns, [2, 1], axis=0))
    chroma = op("Sub", op("Slice", values, [2], [3], [0]), 128)
    chroma = op("Reshape", chroma, op("Concat", rows, [1], columns, [1, 2], axis=0))
    for index, weights in enumerate(_CHROMA_WEIGHTS):
        blocks = op("Add", blocks, op("Mul", op("Gather", chroma, [index], axis=4), weights))
    shape = op("Concat", [1], op("Mul", rows, [2]), op("Mul", columns, [2]), [3], axis=0)
    pixels = op("Clip", op("Round", op("Reshape", blocks, shape)), 0, 255)
    return graph.build_model([frame], [(op("Cast", pixels, to=TensorProto.UINT8), "uint8")])
