"""Every kernel against the NumPy interpreter, and the interpreter against PyTorch."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from abc_edge import Spotter, _native
from abc_edge.compiler.instructions import compile_network, encode_instructions
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import run_network
from abc_edge.graph.model import make_image_type
from abc_edge.runtime.backends.native import build_program, select_kernel
from tests.support import emulation
from tests.support.environment import SHIPPED_MODELS, require_module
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

EMULATED_KERNELS = [name for name in emulation.PROCESSORS if name not in _native.list_kernels()]


CPU_KERNELS = _native.list_kernels() + [
    pytest.param(name, marks=pytest.mark.own_process) for name in EMULATED_KERNELS
]


@pytest.fixture(params=CPU_KERNELS)
def cpu_kernel(request):
    return request.param


@pytest.fixture(params=[*CPU_KERNELS, "cuda-emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def kernel(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


def run_on_kernel(kernel, network, input_type, x, expected):
    if kernel in _native.list_kernels():
        return build_program(network, input_type, kernel).run(_native.ThreadPool(2), [x])[0]
    if kernel.startswith("cuda"):
        cuda = require_module("abc_edge._cuda")
        return cuda.Network(
            cuda.Device(kernel != "cuda"), encode_instructions(compile_network(network, input_type))
        ).run([x])[0]
    output = emulation.run_program(kernel, compile_network(network, input_type), x)
    return np.frombuffer(output, expected.dtype).reshape(expected.shape)


def assert_matches_reference(kernel, network, x, qmax=0, tolerance=0):
    expected = run_network(network, x)[-1]
    actual = run_on_kernel(
        kernel, network, nodes.TensorType(x.dtype.name, *x.shape, qmax), x, expected
    )
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@given(convolutions(outputs=["int32"]))
def test_reference_convolution_matches_pytorch(case):
    node, x = case
    weights, image = (torch.tensor(a).double().permute(0, 3, 1, 2) for a in (node.weights, x[None]))
    bias = torch.tensor(node.bias).double()
    expected = torch.nn.functional.conv2d(image, weights, bias, node.stride, node.padding)
    assert np.array_equal(run_network((node,), x)[-1], expected[0].permute(1, 2, 0))


@given(convolutions())
def test_convolution_matches_reference(kernel, case):
    node, x = case
    assert_matches_reference(kernel, (node,), x, nodes.get_qmax(node.bits))


@settings(max_examples=40)
@given(
    seeds, st.sampled_from([32, 37, 48, 64, 96, 160]), channel_counts, st.sampled_from([2, 3, 4])
)
def test_winograd_convolution_matches_reference(kernel, seed, inputs, outputs, bits):
    rng, qmax = np.random.default_rng(seed), nodes.get_qmax(bits)
    output, padding = rng.choice(["uint8", "int8", "int32"]), int(rng.integers(3))
    node = make_convolution(rng, 0, (outputs, 3, 3, inputs), bits, str(output), padding=padding)
    # At 4 bits, the first overflows int8 when it is transformed. The second nearly overflows int16.
    node.weights[-1, :, :, rng.integers(inputs)] = qmax * rng.choice([1, -1])
    node.weights[0] = rng.choice([min(qmax, 13), -min(qmax, 13), 1])
    x = make_activations(rng, (*rng.integers(3, 24, 2), inputs), bits)
    x[: rng.integers(6)] = qmax
    program = build_program((node,), nodes.TensorType("uint8", *x.shape, qmax), "portable")
    assert program.list_algorithms() == ["winograd"]
    assert_matches_reference(kernel, (node,), x, qmax)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("shape", [(1, 1, 288), (1, 1, 292), (3, 3, 97), (3, 3, 2048)])
def test_extreme_values_do_not_overflow_int16_accumulators(kernel, bits, shape):
    qmax = nodes.get_qmax(bits)
    signs = np.resize([1, -1], 18)
    weights = (signs[:, None, None, None] * np.full(shape, qmax)).astype(np.int8)
    bias = (signs * nodes.MAX_BIAS).astype(np.int32)
    arrays = weights, bias, np.ones(18, np.float32)
    node = nodes.Convolution("c", (0,), *arrays, bits, (1, 1), 0, "int32")
    x = np.full((4, 5, shape[2]), qmax, np.uint8)
    assert run_network((node,), x)[-1][0, 0, 1] == -np.prod(shape) * qmax * qmax - nodes.MAX_BIAS
    assert_matches_reference(kernel, (node,), x, qmax)


@pytest.mark.parametrize("weight_count", [144, 146, 148])
def test_window_near_the_int16_limit_matches_reference(cpu_kernel, weight_count):
    """145 products of 15 x 15 fit int16. All of these share one accumulator of a byte pair."""
    rng = np.random.default_rng(0)
    node = make_convolution(rng, 0, (20, 3, 3, 64), 4, "int32", (2, 2))
    quads = np.zeros((144, 4), np.int8)
    quads[: weight_count // 2, :2] = 15
    node.weights[-1] = quads.reshape(3, 3, 64)
    assert_matches_reference(cpu_kernel, (node,), np.full((7, 7, 64), 15, np.uint8), 15)


def test_requantization_rounds_half_to_even_and_saturates(kernel):
    multipliers = np.array([0.5, -0.5, 1e30, -1e30], np.float32)
    arrays = np.ones((4, 1, 1, 1), np.int8), np.zeros(4, np.int32), multipliers
    node = nodes.Convolution("c", (0,), *arrays, 4, (1, 1), 0, "int8", 127)
    x = np.array([1, 3, 5, 7], np.uint8).reshape(1, 4, 1)
    expected = [[0, 2, 2, 4], [0, -2, -2, -4], [127] * 4, [-127] * 4]
    assert run_network((node,), x)[-1][0].T.tolist() == expected
    assert_matches_reference(kernel, (node,), x, 15)


@settings(max_examples=25)
@given(seeds, channel_counts, st.sampled_from([(1, 0), (0, 1), (1, 1), (0, 0)]))
def test_fused_and_unfused_integer_sums_match_reference(kernel, seed, channels, terms):
    rng = np.random.default_rng(seed)
    shape = (channels, 3, 3, channels)
    weights = tuple(rng.uniform(0.05, 0.3) if term else rng.uniform(0.3, 1) for term in terms)
    network = (
        make_convolution(rng, 0, shape, 4, "int8", padding=1),
        nodes.Add("sum", terms, weights, 15),
        make_convolution(rng, 2, shape, 4, "int32", padding=1),
    )
    assert_matches_reference(
        kernel, network, make_activations(rng, (*rng.integers(1, 14, 2), channels), 4), 15
    )


@settings(max_examples=25)
@given(seeds, channel_counts)
def test_quantize_max_pool_and_upsample_match_reference(kernel, seed, channels):
    rng = np.random.default_rng(seed)
    window, stride = (tuple(rng.integers(1, 4, 2).tolist()) for _ in range(2))
    network = (
        nodes.Quantize("q", (0,), rng.uniform(-9, 9), rng.choice([0.5, 127 / 255, 0.9]), 127),
        nodes.MaxPool("p", (1,), window, stride, int(rng.integers(2))),
        nodes.Upsample("e", (2,), int(rng.integers(1, 4))),
    )
    pixels = rng.integers(0, 256, (*rng.integers(3, 40, 2), channels), np.uint8)
    assert_matches_reference(kernel, network[:1], pixels, 255)
    assert_matches_reference(
        kernel, network, (pixels - rng.random(pixels.shape)).astype(np.float32)
    )


@settings(max_examples=15)
@given(seeds, st.sampled_from([1, 7, 16, 24, 96]), st.sampled_from([0.1, 3, 100]))
def test_recurrent_head_matches_reference(kernel, seed, units, input_scale):
    rng = np.random.default_rng(seed)

    def make_normal(*shape):
        return rng.normal(size=shape).astype(np.float32)

    network = (
        nodes.Lstm("rnn", (0,), make_normal(2, 4 * units, units) / (2 * units**0.5)),
        nodes.Standardize("s", (1,), 1.0),
        nodes.Add("sum", (1, 2), (1.0, -0.5)),
        nodes.Linear("l", (3,), make_normal(21, 2 * units), make_normal(21)),
    )
    assert_matches_reference(
        kernel, network, make_normal(2, 9, 8 * units) * input_scale, tolerance=2e-4
    )


@pytest.mark.parametrize("offset", [0, 1, -3, 0.5])
@pytest.mark.parametrize(
    ("multiplier", "qmax"), [(127 / 255, 127), (0.5, 127), (0.25, 127), (0.25, 15), (0.0587, 15)]
)
def test_quantization_of_every_byte_matches_reference(offset, multiplier, qmax):
    network = (nodes.Quantize("q", (0,), offset, multiplier, qmax),)
    x = np.arange(256, dtype=np.uint8).reshape(1, -1, 1)
    program = build_program(network, nodes.TensorType("uint8", *x.shape, 255), select_kernel())
    assert np.array_equal(program.run(_native.ThreadPool(1), [x])[0], run_network(network, x)[-1])


@settings(max_examples=10)
@given(seeds, st.sampled_from([1, 3, 4]))
def test_standardize_centers_each_channel_and_scales_all_equally(cpu_kernel, seed, channels):
    rng, node = np.random.default_rng(seed), nodes.Standardize("s", (0,), 4.0)
    means, deviations = rng.uniform(0, 255, channels), rng.uniform(0, 50, channels)
    x = rng.normal(means, deviations, (*rng.integers(1, 40, 2), channels)).astype(np.float32)
    centered = x - x.mean((0, 1), np.float64)
    expected = centered / np.sqrt(np.mean(centered**2) + 4)
    np.testing.assert_allclose(run_network((node,), x)[-1], expected, atol=1e-4)
    assert_matches_reference(cpu_kernel, (node,), x, tolerance=1e-5)


@settings(max_examples=25)
@given(seeds, channel_counts)
def test_float_layers_match_reference(cpu_kernel, seed, channels):
    network, x = make_float_layers(np.random.default_rng(seed), channels)
    assert_matches_reference(cpu_kernel, network, x, tolerance=2e-4)


@settings(max_examples=10)
@given(seeds, st.sampled_from([1, 7, 16, 40]))
def test_attention_matches_reference(cpu_kernel, seed, units):
    network, x = make_attention_layers(np.random.default_rng(seed), units)
    assert_matches_reference(cpu_kernel, network, x, tolerance=2e-4)


@settings(max_examples=50)
@given(seeds, channel_counts, channel_counts, st.sampled_from([1, 8]))
def test_binary_layers_match_reference(kernel, seed, channels, hidden_channels, input_bits):
    network, x = make_binary_layers(
        np.random.default_rng(seed), channels, hidden_channels, input_bits
    )
    assert_matches_reference(kernel, network, x, nodes.get_qmax(input_bits))


def test_offsets_are_added_to_float_convolution_output(kernel):
    rng = np.random.default_rng(0)
    without_offsets = make_convolution(rng, 0, (19, 3, 3, 5), 4, "float32")
    node, x = (
        without_offsets.replace(offsets=np.arange(19, dtype=np.float32)),
        make_activations(rng, (5, 6, 5), 4),
    )
    assert np.array_equal(
        run_network((node,), x)[-1], run_network((without_offsets,), x)[-1] + node.offsets
    )
    assert_matches_reference(kernel, (node,), x, 15)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_shipped_models_match_reference(kernel, name, spotter, sample):
    model = Spotter(name).model
    assert_matches_reference(
        kernel, model.detector, np.ascontiguousarray(sample[64:160, 160:448]), 255
    )
    height, width = model.recognition.crop_height, model.recognition.crop_widths[2]
    crop = model.sampler.sample_reference(sample, spotter(sample)[0].bezier, width)
    expected = run_network(model.recognizer, crop)[-1]
    actual = run_on_kernel(kernel, model.recognizer, make_image_type(height, width), crop, expected)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.own_process
def test_arm_kernel_detection_matches_processor_features():
    assert emulation.list_kernels("cortex-a57") == ["neon", "portable"]
    assert emulation.list_kernels("cortex-a76") == ["neon-dot", "neon", "portable"]
    assert emulation.list_kernels("max")[0] == "neon-i8mm"
