"""Layers against their PyTorch equivalents, and changes of the bit width."""

import pytest
import torch
import torch.nn.functional as F

from abc_edge import _native
from abc_edge.nn import winograd
from abc_edge.nn.backbone import ResNet, StemPool
from abc_edge.nn.calibration import change_bits
from abc_edge.nn.layers import Conv
from abc_edge.nn.quantization.schemes import InputScheme, OutputScheme


@pytest.mark.parametrize("shape", [(1, 16, 1, 1), (2, 32, 7, 9), (3, 48, 20, 30)])
def test_conv_trains_with_winograd_and_matches_conv2d(shape, monkeypatch):
    if "avx2" not in _native.list_kernels():
        pytest.skip("the Winograd kernel needs AVX2")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.manual_seed(0)
    conv = Conv(OutputScheme(), shape[1], 32, norm=None, bias=False)
    x, output_gradient = (
        torch.randn(shape, requires_grad=True),
        torch.randn(shape[0], 32, *shape[2:]),
    )
    outputs = conv(x), F.conv2d(x, conv.weight, padding=1)
    assert "Winograd" in type(outputs[0].grad_fn).__name__
    actual, expected = (
        (y, *torch.autograd.grad(y, (x, conv.weight), output_gradient)) for y in outputs
    )
    torch.testing.assert_close(actual, expected, atol=5e-3, rtol=1e-3)


@pytest.mark.parametrize("weight_shape", [(24, 16, 3, 3), (16, 8, 3, 3), (16, 16, 1, 1)])
def test_winograd_rejects_unsupported_weights(weight_shape, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    x = torch.zeros(1, weight_shape[1], 4, 4)
    assert not winograd.is_applicable(x, torch.zeros(weight_shape))


@pytest.mark.parametrize("size", [(1, 1), (2, 5), (7, 8), (16, 12)])
def test_stem_pool_matches_max_pool2d(size):
    x = torch.randn(2, 3, *size, generator=torch.Generator().manual_seed(0))
    assert torch.equal(StemPool()(x), F.max_pool2d(x, 3, 2, 1))


def test_quantization_adjusts_frozen_norms_to_the_standardized_weights():
    torch.manual_seed(0)
    network = ResNet(InputScheme(), (32, 32), (1, 1), bottleneck=True, frozen=True).train()
    x = torch.randn(2, 3, 64, 64)
    float_output = network(x)[-1].detach()
    change_bits(network, 4, lambda: network(x))
    assert 0 < (network(x)[-1] - float_output).norm() < 0.3 * float_output.norm()
