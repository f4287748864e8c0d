"""Lowered `edge` graphs against the PyTorch networks."""

import numpy as np
import pytest
import torch

from abc_edge import ModelError
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import evaluate_node, run_network
from abc_edge.graph.model import DETECTOR, RECOGNIZER
from abc_edge.graph.samplers import ImageSampler
from abc_edge.graph.serialization import load_model, resolve_model_path
from abc_edge.nn.calibration import change_bits
from abc_edge.nn.layers import Conv, ConvUnit
from abc_edge.nn.lowering.edge import lower_detector, lower_recognizer
from abc_edge.nn.precision import to_input_tensor
from abc_edge.nn.quantization.quantizers import ActivationQuantizer, InputQuantizer
from abc_edge.nn.quantization.schemes import OutputScheme
from abc_edge.training.checkpoints.initial import load_initial_checkpoint
from abc_edge.training.checkpoints.transfer import load_network
from abc_edge.training.results import lower_checkpoint
from tests.support.environment import SHIPPED_MODELS


@pytest.fixture(scope="module", params=SHIPPED_MODELS)
def checkpoint(request):
    return load_initial_checkpoint(request.param)


@torch.no_grad()
def run_with_activations(network, x):
    """Return the integer output (H, W, C) of each activation quantizer, and the final output."""
    activations = []

    def record_output(quantizer, _, y):
        activations.append((y[0] / quantizer.scale).round().permute(1, 2, 0).numpy())

    quantizers = [m for m in network.modules() if isinstance(m, ActivationQuantizer)]
    for quantizer in quantizers:
        quantizer.register_forward_hook(record_output)
    output = network(to_input_tensor(x[None]))[0].numpy()
    return activations, output


def test_shipped_checkpoint_lowers_to_the_shipped_model(checkpoint):
    expected = load_model(resolve_model_path(checkpoint.source.stem))
    actual = lower_checkpoint(checkpoint, checkpoint.source.stem)
    for key in ("name", "alphabet", "credits", "detection", "recognition"):
        assert getattr(actual, key) == getattr(expected, key)
    for node, expected_node in zip(
        actual.detector + actual.recognizer, expected.detector + expected.recognizer, strict=True
    ):
        assert type(node) is type(expected_node)
        assert (node.name, node.inputs) == (expected_node.name, expected_node.inputs)
        for key, array in node.arrays.items():
            # Another processor may round a rare tie in the standardized weights differently.
            assert np.mean(~np.isclose(array, expected_node.arrays[key], 1e-5, 0)) < 1e-3, node.name


def test_each_lowered_detector_layer_matches_pytorch(checkpoint, sample):
    """Each layer gets PyTorch's input, because one rounding difference propagates."""
    image, detector = (
        np.ascontiguousarray(sample[64:192, 160:448]),
        load_network(checkpoint, DETECTOR),
    )
    network = lower_detector(detector)
    activations, output = run_with_activations(detector, image)
    stem_length = 2 + isinstance(network[2], nodes.MaxPool)
    tensors = run_network(network[:stem_length], image)
    assert np.mean(tensors[-1] != activations.pop(0)) < 0.002
    for node in network[stem_length:]:
        tensors.append(evaluate_node(node, *(tensors[i] for i in node.inputs)))
        if getattr(node, "qmax", 0):
            expected = activations.pop(0)
            assert np.abs(tensors[-1] - expected).max() <= 1, node.name
            assert np.mean(tensors[-1] != expected) < 0.002, node.name
            tensors[-1] = expected.astype(tensors[-1].dtype)
    assert not activations
    np.testing.assert_allclose(tensors[-1], output.transpose(1, 2, 0), atol=0.01)


@torch.no_grad()
def test_lowered_recognizer_logits_correlate_with_pytorch(checkpoint, spotter, sample):
    recognizer = load_network(checkpoint, RECOGNIZER)
    network = lower_recognizer(recognizer)
    outlines = np.array([word.bezier for word in spotter(sample)[:3]], np.float64)
    assert len(outlines) == 3
    for crop in ImageSampler(34, network[0]).sample(sample, outlines, 130):
        actual, expected = run_network(network, crop)[-1], recognizer(to_input_tensor(crop[None]))
        assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.99


def test_channels_with_negative_or_zero_gain_match_pytorch():
    torch.manual_seed(0)
    scheme = OutputScheme()
    unit = ConvUnit(scheme, Conv(scheme, 3, 4), torch.nn.MaxPool2d(2))
    network = torch.nn.Sequential(InputQuantizer(0, 255), unit)
    with pytest.raises(ModelError, match="it is float"):
        lower_detector(network)
    image = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    unit.conv.norm.momentum = 1
    unit.conv.norm.weight.data = torch.tensor([1, -1, 0, 1e-12])
    unit.conv.norm.bias.data = torch.tensor([0, 0, 1, 0.5])
    change_bits(network, 4, lambda: network(to_input_tensor(image[None])))
    actual = run_network(lower_detector(network.eval()), image)[-1]
    (expected,), _ = run_with_activations(network, image)
    assert expected.max((0, 1)).min() > 0
    assert np.mean(actual != expected) < 0.02
