"""BezierAlign and resizing as ONNX graphs, through `GridSample`."""

from math import comb
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from abc_edge.bezier.curves import compute_bernstein_basis
from abc_edge.bezier.sampling import SUBPIXEL_RESOLUTION
from abc_edge.compiler.onnx.builder import (
    FLOAT,
    NCHW_TO_NHWC,
    NHWC_TO_NCHW,
    GraphBuilder,
    make_value_info,
)
from abc_edge.image.resizing import PADDING_VALUE

# Enough for words 8,000 pixels high.
LEVEL_COUNT = 8
IMAGE_INPUT = make_value_info("frame", "uint8", [1, "rows", "columns", 3])


def build_pyramid_graph(channel_weights: tuple[float, ...], exact: bool = True) -> onnx.ModelProto:
    """Return the graph that packs an image's pyramid into one atlas, gray if there are weights.

    The smaller levels form a column on the right. The second output has each level's first and
    last pixel, as (1, levels, 2, x and y). If `exact`, the atlas's sides are powers of two, so
    that `GridSample` scales coordinates without rounding.
    """
    graph = GraphBuilder()
    op = graph.add_op
    pixels = op("Cast", IMAGE_INPUT.name, to=FLOAT)
    if channel_weights:
        gray = op("MatMul", pixels, np.array(channel_weights)[:, None])
        levels = [op("Reshape", gray, op("Gather", op("Shape", gray), NHWC_TO_NCHW))]
    else:
        levels = [op("Transpose", pixels, perm=NHWC_TO_NCHW)]
    halving = {"kernel_shape": [2, 2], "strides": [2, 2], "auto_pad": "SAME_UPPER"}
    while len(levels) < LEVEL_COUNT:
        levels.append(op("AveragePool", levels[-1], **halving))
    sizes = [op("Gather", op("Shape", level), [3, 2]) for level in levels]

    def pad_image(image: str, extra: str) -> str:
        return op("Pad", image, op("Concat", [0] * 6, op("Gather", extra, [1, 0]), axis=0))

    corners, strips = [op("Mul", sizes[0], [0, 0]), op("Mul", sizes[0], [1, 0])], []
    for level, size in zip(levels[1:], sizes[1:], strict=True):
        strips.append(pad_image(level, op("Mul", op("Sub", sizes[1], size), [1, 0])))
        corners.append(op("Add", corners[-1], op("Mul", size, [0, 1])))
    # Halving rounds up, so the column can exceed the base level by one row per level.
    strip_padding = op(
        "Mul", op("Sub", op("Add", sizes[0], [0, LEVEL_COUNT]), corners.pop()), [0, 1]
    )
    base_level = op("Pad", levels[0], [0] * 6 + [LEVEL_COUNT, 0])
    atlas = op(
        "Concat", base_level, pad_image(op("Concat", *strips, axis=2), strip_padding), axis=3
    )
    if exact:
        atlas_size, powers = op("Gather", op("Shape", atlas), [3, 2]), [2**n for n in range(24)]
        differences = op("Sub", [[power] for power in powers], atlas_size)
        atlas = pad_image(
            atlas, op("ReduceMin", op("Mod", differences, [2**30]), axes=[0], keepdims=0)
        )
    ends = [
        end
        for corner, size in zip(corners, sizes, strict=True)
        for end in (corner, op("Sub", op("Add", corner, size), [1]))
    ]
    boxes = op("Reshape", op("Cast", op("Concat", *ends, axis=0), to=FLOAT), [1, LEVEL_COUNT, 2, 2])
    return graph.build_model([IMAGE_INPUT], [(atlas, "float32"), (boxes, "float32")])


def build_align_graph(
    order: int, height: int, channels: int, exact: bool = True
) -> onnx.ModelProto:
    """Return the graph of the pyramid rule. Its input `across` has 2 * width values of t.

    If `exact`, the curves are evaluated in float64, which TensorRT lacks.
    """
    graph = GraphBuilder()
    op = graph.add_op
    inputs = [
        make_value_info("atlas", "float32", [1, channels, "rows", "columns"]),
        make_value_info("boxes", "float32", [1, LEVEL_COUNT, 2, 2]),
        _make_outlines_input(order),
        make_value_info("across", "float32", ["samples"]),
    ]

    def compute_norms(steps: str) -> str:
        return op("Sqrt", op("ReduceSum", op("Mul", steps, steps), [1]))

    basis = compute_bernstein_basis(order, np.linspace(0, 1, 9))
    height_vectors = op("Sub", *_add_sides(graph, order, basis))
    segments = op("Concat", *_add_sides(graph, order, np.diff(basis, axis=0)), axis=2)
    length = op("ReduceMax", op("ReduceSum", compute_norms(segments), [3]), axes=[2])
    width = op("Div", op("Cast", op("Shape", "across"), to=FLOAT), 2)
    max_height = op("ReduceMax", compute_norms(height_vectors), axes=[3])
    cell_size = op("Max", op("Div", length, width), op("Div", max_height, height))
    exceeds_level = op("Cast", op("Greater", cell_size, 2.0 ** np.arange(1, LEVEL_COUNT)), to=FLOAT)
    level = op("Cast", op("ReduceSum", exceeds_level, [1, 2, 3], keepdims=0), to=TensorProto.INT32)
    level_scale = op("Gather", 0.5 ** np.arange(LEVEL_COUNT).reshape(-1, 1, 1, 1), level)
    box = op("Gather", op("Reshape", "boxes", [LEVEL_COUNT, 4, 1, 1]), level)
    first, last = (op("Gather", box, end, axis=1) for end in ([0, 1], [2, 3]))

    def cast_precise(values: Any) -> str:
        return op("Cast", values, to=TensorProto.DOUBLE if exact else FLOAT)

    count, powers = op("Mul", width, 2), np.arange(order + 1)
    steps = op("Add", op("Floor", op("Mul", op("Unsqueeze", "across", [1]), count)), 0.5)
    t = op("Div", cast_precise(steps), cast_precise(count))
    t_powers, complement_powers = (
        op("Pow", t, cast_precise(powers)),
        op("Pow", op("Sub", cast_precise(1), t), cast_precise(order - powers)),
    )
    curve_basis = op(
        "Mul",
        op("Mul", t_powers, complement_powers),
        cast_precise(np.array([comb(order, i) for i in powers])),
    )
    scale = cast_precise(op("Mul", level_scale, SUBPIXEL_RESOLUTION))
    top, bottom = (
        op("Cast", op("Round", op("Mul", side, scale)), to=FLOAT)
        for side in _add_sides(graph, order, curve_basis, cast_precise("outlines"))
    )
    v = (np.arange(2 * height)[:, None] + 0.5) / (2 * height)
    positions = op("Add", top, op("Round", op("Mul", op("Sub", bottom, top), v)))
    points = op("Add", op("Mul", positions, 1 / SUBPIXEL_RESOLUTION), op("Sub", first, 0.5))
    samples = _add_grid_sample(graph, "atlas", op("Min", op("Max", points, first), last))
    crops = op("AveragePool", samples, kernel_shape=[2, 2], strides=[2, 2])
    crops = op("Transpose", crops, perm=NCHW_TO_NHWC)
    shape = op("Concat", op("Shape", "outlines", end=1), [height, -1, channels], axis=0)
    return graph.build_model(inputs, [(op("Reshape", crops, shape), "float32")])


def build_feature_align_graph(
    order: int, height: int, width: int, channels: int
) -> onnx.ModelProto:
    """Return the graph of AdelaiDet's rule, for outlines in cells of the feature map."""
    graph = GraphBuilder()
    op = graph.add_op
    inputs = [
        make_value_info("features", "float32", [1, "rows", "columns", channels]),
        _make_outlines_input(order),
    ]
    nchw = op("Transpose", "features", perm=NHWC_TO_NCHW)
    top, bottom = _add_sides(graph, order, compute_bernstein_basis(order, np.arange(width) / width))
    offsets = op("Mul", op("Sub", bottom, top), np.arange(height)[:, None] / height)
    points = op("Add", op("Sub", top, 0.5), offsets)
    outside = op("Or", op("Less", points, -1), op("Greater", points, _add_size(graph, nchw)))
    is_inside = op("Sub", 1, op("ReduceMax", op("Cast", outside, to=FLOAT), axes=[1]))
    samples = op("Transpose", _add_grid_sample(graph, nchw, points), perm=NCHW_TO_NHWC)
    crops = op(
        "Mul",
        op("Reshape", samples, [-1, height, width, channels]),
        op("Transpose", is_inside, perm=NCHW_TO_NHWC),
    )
    return graph.build_model(inputs, [(crops, "float32")])


def build_resize_graph() -> onnx.ModelProto:
    """Return the graph that samples an image at `xs` and `ys`. A negative one gives padding."""
    graph = GraphBuilder()
    op = graph.add_op
    inputs = [
        IMAGE_INPUT,
        make_value_info("xs", "float32", ["width"]),
        make_value_info("ys", "float32", ["height"]),
        make_value_info("order", "int32", [3]),
    ]
    nchw = op("Transpose", op("Cast", IMAGE_INPUT.name, to=FLOAT), perm=NHWC_TO_NCHW)
    xs = op("Mul", op("Reshape", "xs", [1, 1, 1, -1]), np.array([[[1]], [[0]]]))
    points = op("Add", xs, op("Mul", op("Reshape", "ys", [1, 1, -1, 1]), np.array([[[0]], [[1]]])))
    samples = op("Gather", _add_grid_sample(graph, nchw, points), "order", axis=1)
    # Adding more than 0.5 rounds the mean of four pixels up, as OpenCV does, despite float error.
    pixels = op("Floor", op("Add", samples, 0.55))
    padded = op("Where", op("Less", op("ReduceMin", points, axes=[1]), 0), PADDING_VALUE, pixels)
    image = op("Cast", op("Transpose", padded, perm=NCHW_TO_NHWC), to=TensorProto.UINT8)
    return graph.build_model(inputs, [(image, "uint8")])


def _make_outlines_input(order: int) -> onnx.ValueInfoProto:
    return make_value_info("outlines", "float32", ["words", 2 * (order + 1), 2])


def _add_sides(
    graph: GraphBuilder, order: int, basis: np.ndarray | str, outlines: str = "outlines"
) -> list[str]:
    """Return both curves as (words, x and y, 1, points). MatMul would round to TF32 on a GPU."""
    op, count = graph.add_op, order + 1
    weights = op("Transpose", basis)
    points = op("Unsqueeze", op("Transpose", outlines, perm=[0, 2, 1]), [3])
    return [
        op("ReduceSum", op("Mul", op("Gather", points, list(controls), axis=2), weights), [2])
        for controls in (range(count), range(2 * count - 1, order, -1))
    ]


def _add_size(graph: GraphBuilder, nchw: str) -> str:
    op = graph.add_op
    return op("Reshape", op("Cast", op("Gather", op("Shape", nchw), [3, 2]), to=FLOAT), [2, 1, 1])


def _add_grid_sample(graph: GraphBuilder, nchw: str, points: str) -> str:
    """Sample at pixel coordinates. The rows of all words are stacked into one image."""
    op, size = graph.add_op, _add_size(graph, nchw)
    grid = op("Div", op("Sub", points, op("Div", op("Sub", size, 1), 2)), op("Div", size, 2))
    stacked = op("Reshape", op("Transpose", grid, perm=NCHW_TO_NHWC), [1, -1, 0, 2])
    return op("GridSample", nchw, stacked, mode="bilinear", padding_mode="border")
