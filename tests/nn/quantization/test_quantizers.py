"""The quantizers against AdelaiDet's, and their code path for GPUs."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from abc_edge.nn.quantization import quantizers
from abc_edge.nn.quantization.quantizers import ActivationQuantizer, WeightQuantizer


def test_outputs_and_gradients_match_adelaidet(shared):
    reference = np.load(shared / "adelaidet/qat_conv.npz")
    cases = [(i, *map(int, case)) for i, case in enumerate(reference["cases"]) if case[0] < 8]
    assert len(cases) > 2
    for i, bits, _, row_stride, column_stride, padding, has_bias in cases:
        names = ["input", "weight", "act_clip", "weight_clip", *["bias"] * has_bias]
        inputs = {
            name: torch.nn.Parameter(torch.tensor(reference[f"{name}_{i}"]).double())
            for name in names
        }
        activations, weights = ActivationQuantizer(bits=bits), WeightQuantizer(bits=bits)
        activations.clip_val, weights.clip_val = inputs["act_clip"], inputs["weight_clip"]
        x, w = activations(inputs["input"]), weights(inputs["weight"])
        output = F.conv2d(x, w, inputs.get("bias"), (row_stride, column_stride), padding)
        output.backward(torch.tensor(reference[f"grad_output_{i}"]).double())
        results = {"quant_input": x, "quant_weight": w, "output": output}
        results |= {f"grad_{name}": tensor.grad for name, tensor in inputs.items()}
        for name, actual in results.items():
            expected = reference[f"{name}_{i}"]
            np.testing.assert_allclose(actual.detach(), expected, 0, 1e-9, err_msg=name)


@pytest.fixture(params=["unsigned", "signed", "weight"])
def make_quantizer(request):
    if request.param == "weight":
        return lambda bits: WeightQuantizer(bits=bits)
    return lambda bits: ActivationQuantizer(signed=request.param == "signed", bits=bits)


@pytest.mark.parametrize("bits", [1, 4, 8])
def test_no_value_is_read_from_a_non_cpu_device(make_quantizer, bits):
    """`item()` raises on the meta device, where it would stall a GPU."""
    x = torch.empty(2, 3, 4, 4, device="meta", requires_grad=True)
    make_quantizer(bits).to("meta")(x).sum().backward()
    assert x.grad.shape == x.shape


@pytest.mark.parametrize("bits", [1, 4, 8])
def test_tensor_operands_give_the_results_of_float_operands(make_quantizer, bits, monkeypatch):
    def compute_results():
        x, output_gradient = torch.randn(2, 4, 3, 5, 5, generator=torch.Generator().manual_seed(0))
        quantizer = make_quantizer(bits)
        y = quantizer(x.requires_grad_())
        y.backward(output_gradient)
        return y, x.grad, quantizer.clip_val.grad

    expected = compute_results()
    monkeypatch.setattr(quantizers, "_to_operand", lambda scalar: scalar)
    torch.testing.assert_close(compute_results(), expected)
