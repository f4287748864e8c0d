"""Small networks with random weights, and inputs for them."""

import numpy as np
from hypothesis import strategies as st

from abc_edge.graph import nodes
from tests.support.environment import make_random_weights

seeds = st.integers(0, 2**32)
channel_counts = st.sampled_from([1, 3, 4, 15, 16, 17, 32, 33, 48, 64, 65, 80])


def make_convolution(rng, source, shape, bits, output, stride=(1, 1), padding=0):
    """Return a convolution of tensor `source` whose outputs cover their range, with clipping."""
    max_value = nodes.get_qmax(bits)
    qmax = {"uint8": max_value, "int8": 127}.get(output, 0)
    sum_deviation = max_value * max_value * np.sqrt(np.prod(shape[1:])) / 3
    bias = rng.normal(0, sum_deviation, shape[0]).astype(np.int32)
    multipliers = (rng.uniform(0.2, 1, shape[0]) * max(qmax, 1) / sum_deviation).astype(np.float32)
    arrays = make_random_weights(rng, shape, bits), bias, multipliers
    return nodes.Convolution("c", (source,), *arrays, bits, stride, padding, output, qmax)


def make_activations(rng, shape, bits):
    return rng.integers(0, nodes.get_qmax(bits) + 1, shape, np.uint8)


def _make_normal_weights(rng, *shape):
    return (rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)


def make_float_layers(rng, channels):
    window, stride = (tuple(rng.integers(1, max_value, 2).tolist()) for max_value in (5, 3))
    arrays = _make_normal_weights(rng, 12, *window, channels + 2), _make_normal_weights(rng, 12)
    network = (
        nodes.Coordinates("xy", (0,)),
        nodes.Concatenate("both", (0, 1)),
        nodes.FloatConvolution("c", (2,), *arrays, stride, int(rng.integers(3))),
        nodes.GroupNorm("n", (3,), int(rng.choice([1, 4])), 0.1, *_make_normal_weights(rng, 2, 12)),
        nodes.MaxPool("p", (4,), (3, 3), (2, 2), 1),
        nodes.Activation("swish", (5,), "swish"),
        nodes.UpsampleTo("e", (3, 6)),
        nodes.Activation("relu", (3,), "relu"),
        nodes.Add("sum", (7, 8), (1.0, 0.5)),
    )
    return network, rng.normal(size=(*rng.integers(4, 16, 2), channels)).astype(np.float32)


def make_attention_layers(rng, units):
    shapes = (units,), (9, units), (units, 2 * units), (units,)
    arrays = [_make_normal_weights(rng, *shape) for shape in shapes]
    arrays += [
        _make_normal_weights(rng, 6 * units, units).reshape(2, -1, units),
        _make_normal_weights(rng, 2, 3 * units),
    ]
    network = (
        nodes.ColumnMean("mean", (0,)),
        nodes.Linear(
            "gates",
            (1,),
            _make_normal_weights(rng, 8 * units, 5),
            _make_normal_weights(rng, 8 * units),
        ),
        nodes.Lstm("rnn", (2,), _make_normal_weights(rng, 8 * units, units).reshape(2, -1, units)),
        nodes.Linear(
            "l",
            (3,),
            4 * _make_normal_weights(rng, units, 2 * units),
            _make_normal_weights(rng, units),
        ),
        nodes.Attention(
            "a",
            (4,),
            6,
            *arrays,
            5 * _make_normal_weights(rng, 9, units),
            _make_normal_weights(rng, 9),
        ),
    )
    return network, rng.normal(size=(2, int(rng.integers(1, 20)), 5)).astype(np.float32)


@st.composite
def convolutions(draw, outputs=("uint8", "int8", "int32", "float32")):
    rng = np.random.default_rng(draw(seeds))
    bits, inputs = draw(st.sampled_from([4, 8, 4, 1, 2, 3])), draw(channel_counts)
    rows, columns = rng.choice([1, 2, 3, 3, 4, 7], 2).tolist()
    stride, padding = tuple(rng.integers(1, 4, 2).tolist()), int(rng.integers(4))
    x = make_activations(rng, (rows + rng.integers(12), columns + rng.integers(20), inputs), bits)
    shape = (draw(channel_counts), rows, columns, inputs)
    return make_convolution(rng, 0, shape, bits, draw(st.sampled_from(outputs)), stride, padding), x


def make_binary_layers(rng, channels, hidden_channels, input_bits):
    """Return a network that covers every way of producing packed bits, and an input."""

    def make_binary_convolution(source, inputs, outputs, output):
        node = make_convolution(rng, source, (outputs, 3, 3, inputs), 1, output, padding=1)
        factors = np.float32(rng.choice([1, -1, 3, 0], outputs))
        return node.replace(multipliers=node.multipliers * factors)

    def make_binarizer(source):
        return nodes.Quantize(
            "q", (source,), rng.choice([0, 0, 5, -200]), rng.uniform(0.01, 0.1), 1
        )

    network = (
        make_convolution(rng, 0, (channels, 1, 1, 5), input_bits, "uint8").replace(qmax=127),
        make_binarizer(1),  # Fused: the convolution writes bytes and bits.
        make_binary_convolution(2, channels, channels, "int8"),
        nodes.Add("sum", (3, 1), (0.7, 0.6), 127),
        make_binarizer(4),  # Fused into a convolution with a residual.
        make_binary_convolution(5, channels, hidden_channels, "uint8"),  # Writes only bits.
        make_binary_convolution(6, hidden_channels, channels, "int8"),
        nodes.MaxPool("p", (4,), (3, 3), (1, 1), 1),
        make_binarizer(8),  # Needs a PackBits instruction.
        make_binary_convolution(9, channels, channels, "int8"),
        nodes.Add("both", (7, 10), (0.5, 0.5), 127),
        nodes.Add("unpacked", (9, 11), (20.0, 1.0), 127),
    )
    return network, make_activations(rng, (*rng.integers(1, 15, 2), 5), input_bits)
