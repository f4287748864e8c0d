"""A Winograd 3x3 convolution, which is faster than PyTorch's for training on one or two cores."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from abc_edge import _native


def is_applicable(x: Tensor, weight: Tensor) -> bool:
    """Whether `convolve` supports these operands and is faster than PyTorch's threaded kernel."""
    return (
        hasattr(_native, "winograd_convolve")
        and torch.is_grad_enabled()
        and x.device.type == "cpu"
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and torch.get_num_threads() <= 2
        and weight.shape[2:] == (3, 3)
        and weight.shape[0] % 16 == weight.shape[1] % 16 == 0
    )


def convolve(x: Tensor, weight: Tensor) -> Tensor:
    """Convolve `x` (N, C, H, W) with `weight` (outputs, C, 3, 3), at stride 1 and padding 1."""
    return _WinogradConvolution.apply(x.contiguous(memory_format=torch.channels_last), weight)


def _to_nhwc(x: Tensor) -> np.ndarray:
    return x.detach().permute(0, 2, 3, 1).contiguous().numpy()


def _run_kernel(x: Tensor, weight: Tensor) -> Tensor:
    shape = (x.shape[0], weight.shape[0], *x.shape[2:])
    output = torch.empty(shape, memory_format=torch.channels_last)
    filters = weight.detach().permute(2, 3, 1, 0).contiguous().numpy()
    _native.winograd_convolve(_to_nhwc(x), filters, _to_nhwc(output))
    return output


class _WinogradConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _run_kernel(x, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor]:
        x, weight = ctx.saved_tensors
        gradient = gradients[0].contiguous(memory_format=torch.channels_last)
        weight_gradient = _native.compute_winograd_weight_gradient(_to_nhwc(x), _to_nhwc(gradient))
        x_gradient = None
        if ctx.needs_input_grad[0]:
            x_gradient = _run_kernel(gradient, weight.flip(2, 3).transpose(0, 1))
        return x_gradient, torch.from_numpy(weight_gradient).permute(3, 2, 0, 1)
