"""Fusion in the compiler of native instructions."""

from collections import Counter

import numpy as np
import pytest

from abc_edge import Spotter
from abc_edge.compiler.instructions import compile_network
from abc_edge.graph import nodes
from abc_edge.graph.model import make_image_type
from tests.support.random_networks import make_convolution


def test_binary_model_fuses_every_sum_and_binarization():
    network = Spotter("edge-w1a1").model.detector
    kinds = Counter(each.kind for each in compile_network(network, make_image_type(32, 32)))
    # The one quantizer is that of the input image.
    assert (kinds["quantize"], kinds["pack_bits"], kinds["integer_add"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("outputs", "expected"), [([2], ["convolution"]), ([1, 2], ["convolution", "integer_add"])]
)
def test_sum_is_fused_only_if_it_is_the_convolutions_only_consumer(outputs, expected):
    node = make_convolution(np.random.default_rng(0), 0, (4, 1, 1, 4), 4, "int8")
    network = node, nodes.Add("sum", (0, 1), (0.5, 0.25), 15)
    instructions = compile_network(network, nodes.TensorType("uint8", 4, 4, 4, 15), outputs)
    assert [each.kind for each in instructions] == ["input", *expected, "outputs"]
