"""Both ONNX dialects against the NumPy interpreter."""

from collections import Counter

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abc_edge import Spotter
from abc_edge.bezier import fit_box
from abc_edge.bezier.sampling import align_features, align_image
from abc_edge.compiler.onnx import build_onnx_graphs, sampling
from abc_edge.compiler.onnx.network import to_onnx
from abc_edge.compiler.onnx.quantization import SymmetricDialect, UnsignedDialect
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import run_network
from abc_edge.image.color import GRAY_WEIGHTS
from abc_edge.runtime.backends.onnx_runtime import create_session, run_session
from tests.support.environment import SHIPPED_MODELS
from tests.support.random_networks import (
    channel_counts,
    convolutions,
    make_activations,
    make_attention_layers,
    make_binary_layers,
    make_convolution,
    make_float_layers,
    seeds,
)

pytestmark = pytest.mark.unsanitized
dialects = st.sampled_from([UnsignedDialect, SymmetricDialect])


def check_and_run(onnx_model, *inputs):
    onnx.checker.check_model(onnx_model, full_check=True)
    assert {node.domain for node in onnx_model.graph.node} == {""}
    return run_session(create_session(onnx_model.SerializeToString(), 1), *inputs)


def assert_matches_reference(dialect, network, x, qmax=0, tolerance=0):
    first = nodes.TensorType(x.dtype.name, *x.shape, qmax)
    batch = np.stack([x, x[::-1]])
    (actual,) = check_and_run(to_onnx(network, first, [len(network)], dialect), batch)
    expected = np.array([run_network(network, one)[-1] for one in batch])
    if dialect is SymmetricDialect and not tolerance and expected.dtype != np.float32:
        # ONNX Runtime runs this dialect in float32, which can flip a value near a rounding tie.
        assert actual.shape == expected.shape and np.mean(actual != expected) < 0.002
    else:
        np.testing.assert_allclose(actual, expected, 0, tolerance or 1e-5 * np.abs(expected).max())


@given(dialects, convolutions(outputs=["uint8", "int8", "float32"]))
def test_convolution_matches_reference(dialect, case):
    node, x = case
    assert_matches_reference(dialect, (node,), x, nodes.get_qmax(node.bits))


@given(
    seeds,
    st.sampled_from([(7, 3), (4, 1), (3, 1), (2, 0), (6, 2), (6, 1), (11, 5)]),
    st.sampled_from([2, 4]),
)
def test_pixel_packed_stem_matches_reference(seed, window, stride):
    rng, (side, padding) = np.random.default_rng(seed), window
    node = make_convolution(rng, 0, (5, side, side, 3), 8, "uint8", (stride, stride), padding)
    assert_matches_reference(
        UnsignedDialect, (node,), make_activations(rng, (14, 4 * rng.integers(3, 7), 3), 8), 127
    )


@settings(max_examples=25)
@given(dialects, seeds, channel_counts, channel_counts)
def test_binary_layers_and_sums_match_reference(dialect, seed, first, second):
    rng = np.random.default_rng(seed)
    network, x = make_binary_layers(rng, first, second, 8)
    perturbed = [
        nodes.Add(n.name, n.inputs, tuple(n.weights * rng.uniform(0.9, 1, 2)), n.qmax)
        if isinstance(n, nodes.Add)
        else n
        for n in network
    ]
    assert_matches_reference(dialect, (*perturbed, nodes.Upsample("e", (len(network),), 2)), x, 127)


@settings(max_examples=25)
@given(seeds, channel_counts, st.sampled_from([make_float_layers, make_attention_layers]))
def test_float_layers_match_reference(seed, channels, layers):
    assert_matches_reference(
        UnsignedDialect, *layers(np.random.default_rng(seed), channels), tolerance=2e-4
    )


@pytest.mark.parametrize("name", SHIPPED_MODELS)
@pytest.mark.parametrize("graph_name", ["detector", "recogniser"])
def test_onnx_runtime_runs_every_convolution_in_integers(name, graph_name, tmp_path):
    model, options = Spotter(name).model, onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnx_model = build_onnx_graphs(model, "onnx", [graph_name])[graph_name]
    onnxruntime.InferenceSession(onnx_model.SerializeToString(), options)
    op_counts = Counter(
        node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node
    )
    count = sum(isinstance(node, nodes.Convolution) for node in model.graphs[graph_name].network)
    # ONNX's LSTM includes the input projection, and is the only operator that dequantizes.
    lstm_count = op_counts["LSTM"]
    assert op_counts["QLinearConv"] + op_counts["MatMulInteger"] == count - lstm_count
    assert op_counts["DequantizeLinear"] == op_counts["QuantizeLinear"] == lstm_count
    assert not op_counts["Conv"] + op_counts["FusedConv"]


def test_conv_integer_has_uint8_weights_for_onnx_runtime_1_23():
    node = make_convolution(np.random.default_rng(0), 0, (4, 3, 3, 5), 4, "float32")
    graph = to_onnx((node,), nodes.TensorType("uint8", 8, 8, 5, 15), [1]).graph
    (convolution,) = (node for node in graph.node if node.op_type == "ConvInteger")
    dtypes = {tensor.name: tensor.data_type for tensor in graph.initializer}
    assert dtypes[convolution.input[1]] == onnx.TensorProto.UINT8


def make_random_outlines(rng, size, order, count=3):
    corners = rng.uniform(-0.1, 0.5, (count, 2)) * size
    boxes = np.hstack([corners, corners + rng.uniform(0.02, 0.4, (count, 2)) * size])
    straight = np.array([fit_box(*box, order) for box in boxes])
    return (straight + rng.normal(0, 0.01 * min(size), straight.shape)).astype(np.float32)


@settings(max_examples=25)
@given(seeds, st.integers(3, 5), st.booleans(), st.sampled_from([GRAY_WEIGHTS, ()]))
def test_image_align_matches_reference(seed, order, exact, weights):
    rng = np.random.default_rng(seed)
    size, height, width = rng.integers(200, 500, 2), *rng.integers(4, 30, 2).tolist()
    image, outlines = (
        rng.integers(0, 256, (*size[::-1], 3), np.uint8),
        make_random_outlines(rng, size, order),
    )
    sources = check_and_run(sampling.build_pyramid_graph(weights, exact), image[None])
    across = (np.arange(2 * width, dtype=np.float32) + 0.5) / (2 * width)
    (actual,) = check_and_run(
        sampling.build_align_graph(order, height, 1 if weights else 3, exact),
        *sources,
        outlines,
        across,
    )
    projection = np.array(weights)[:, None] if weights else np.eye(3)
    expected = [
        align_image(image, outline.astype(float), height, width) @ projection
        for outline in outlines
    ]
    np.testing.assert_allclose(actual, expected, 0, 2e-4 if exact else 0.2)


@settings(max_examples=25)
@given(seeds, st.integers(3, 5))
def test_feature_align_matches_reference(seed, order):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 40, 2)
    features = rng.normal(size=(*size[::-1], 5)).astype(np.float32)
    outlines = 2 * make_random_outlines(rng, size, order)
    (actual,) = check_and_run(
        sampling.build_feature_align_graph(order, 4, 9, 5), features[None], outlines
    )
    expected = [align_features(features, outline.astype(float), 4, 9) for outline in outlines]
    np.testing.assert_allclose(actual, expected, 0, 1e-4)


def test_halving_equals_opencv_and_negative_coordinates_pad(sample):
    xs, ys = (np.append(np.arange(n) * 2 + 0.5, -1).astype(np.float32) for n in (400, 200))
    (actual,) = check_and_run(
        sampling.build_resize_graph(), sample[None], xs, ys, np.int32([2, 1, 0])
    )
    assert np.array_equal(actual[0, :-1, :-1, ::-1], cv2.resize(sample[:400, :800], (400, 200)))
    assert (actual[0, -1] == 128).all() and (actual[0, :, -1] == 128).all()
