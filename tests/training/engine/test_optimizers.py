"""The optimizers' update rules, and the round trip of their state."""

from copy import deepcopy
from functools import partial

import pytest
import torch
from torch import nn

from abc_edge.nn.layers import Conv
from abc_edge.nn.quantization.schemes import OutputScheme
from abc_edge.training.engine.muon import Muon, orthogonalize
from abc_edge.training.engine.optimizers import make_muon_optimizer, make_sgd_optimizer


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(Conv(OutputScheme(), 2, 4), Conv(OutputScheme(), 4, 4))


def test_sgd_clips_gradients_and_does_not_decay_norms(network):
    optimizer, conv = make_sgd_optimizer(network), network[0]
    nn.init.constant_(conv.weight, 100)
    nn.init.constant_(conv.norm.weight, 100)
    for parameter in (conv.weight, conv.norm.weight):
        parameter.grad = torch.full_like(parameter, 7)
    optimizer.step(0.5)
    assert conv.weight.unique().item() == pytest.approx(100 - 0.5 * (1 + 1e-4 * 100))
    assert conv.norm.weight.unique().item() == 99.5 and conv.weight.grad is None


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalize_moves_singular_values_near_one(shape):
    matrix = 100 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    singular_values = torch.linalg.svdvals(orthogonalize(matrix))
    assert 0.6 < singular_values.min() <= singular_values.max() < 1.25


def test_muon_matches_pytorch_on_a_matrix():
    torch.manual_seed(0)
    actual, expected = (nn.Parameter(torch.ones(8, 24)) for _ in range(2))
    optimizers = (
        Muon([actual], lr=0.1),
        torch.optim.Muon([expected], lr=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(3, 8, 24):
        actual.grad, expected.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    # PyTorch iterates in bfloat16.
    torch.testing.assert_close(actual, expected, rtol=0, atol=5e-3)


@pytest.mark.parametrize(
    "make_optimizer", [make_sgd_optimizer, partial(make_muon_optimizer, adam_prefixes=("0.",))]
)
def test_imported_state_continues_the_same_trajectory(network, make_optimizer):
    def run_steps(module, optimizer, inputs):
        for x in inputs:
            module(x).exp().mean().backward()
            optimizer.step(0.01)

    inputs, optimizer = torch.randn(4, 2, 2, 5, 5), make_optimizer(network)
    run_steps(network, optimizer, inputs[:2])
    resumed_network = deepcopy(network)
    resumed_optimizer = make_optimizer(resumed_network)
    resumed_optimizer.import_state(deepcopy(optimizer.export_state()))
    run_steps(network, optimizer, inputs[2:])
    run_steps(resumed_network, resumed_optimizer, inputs[2:])
    torch.testing.assert_close(resumed_network.state_dict(), network.state_dict(), rtol=0, atol=0)
