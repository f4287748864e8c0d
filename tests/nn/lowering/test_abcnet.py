"""The lowering of the paper's networks, on narrow random weights."""

import numpy as np
import pytest
import torch

from abc_edge import Spotter
from abc_edge.graph.config import AbcNetDetectionConfig
from abc_edge.graph.serialization import load_model, save_model
from abc_edge.nn.abcnet.network import AbcNet
from abc_edge.nn.lowering.abcnet import lower_abcnet
from abc_edge.nn.quantization.quantizers import set_bits
from tests.support.adelaidet import make_narrow_preset
from tests.support.environment import SAMPLE


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    torch.manual_seed(0)
    detection = AbcNetDetectionConfig(cell_threshold=0.01, max_words=2)
    network = AbcNet(make_narrow_preset("totaltext_r18_fp").replace(detection=detection), 3, 4)
    set_bits(network, 2)
    path = tmp_path_factory.mktemp("narrow") / "model.safetensors"
    save_model(lower_abcnet(network.eval(), "narrow", "abc", ""), path)
    return path


def test_levels_share_the_arrays_of_the_head_under_its_stored_name(model_path):
    heads = [n for n in load_model(model_path).detector if n.name == "head.shape_tower.0.conv"]
    assert len(heads) == 5 and all(node.weights is heads[0].weights for node in heads)


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_model_accepts_any_image_shape(model_path, backend):
    spotter = Spotter(model_path, backend, size=64)
    assert {word.bezier.shape for word in spotter(SAMPLE)} == {(10, 2)}
    shapes = (1, 1), (1, 900), (700, 2)
    scores = [word.score for shape in shapes for word in spotter(np.zeros(shape, np.uint8))]
    assert scores and 0 <= min(scores) <= max(scores) <= 1
