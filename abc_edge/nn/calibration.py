"""Changing the bit width of a trained network, with the least change to its outputs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from abc_edge.nn.layers import Conv
from abc_edge.nn.quantization.quantizers import list_quantizers, set_bits


@torch.no_grad()
def change_bits(network: nn.Module, bits: int | None, run_forward: Callable[[], object]) -> None:
    """Set the bit width, and fit each clip value to its input during `run_forward`.

    Low-bit weights are standardized, which rescales a convolution's output. A batch norm in
    training mode adapts by itself. The statistics of a frozen one are adjusted here.
    """
    frozen_convs = [
        m for m in network.modules() if isinstance(m, Conv) and m.norm and not m.norm.training
    ]
    old_moments: dict[Conv, tuple[Tensor, Tensor]] = {}

    def record_moments(conv: Conv, inputs: tuple[Tensor]) -> None:
        old_moments.setdefault(conv, _compute_moments(conv, *inputs))

    def adjust_statistics(conv: Conv, inputs: tuple[Tensor]) -> None:
        if conv in old_moments:
            old_std, old_mean = old_moments.pop(conv)
            std, mean = _compute_moments(conv, *inputs)
            gain = (std / old_std).nan_to_num(1, 1).clamp(1e-4, 1e4)
            assert conv.norm is not None
            statistics = dict(conv.norm.named_buffers())
            statistics["running_mean"].sub_(old_mean).mul_(gain).add_(mean)
            variance = statistics["running_var"].add_(conv.norm.eps)
            variance.mul_(gain**2).sub_(conv.norm.eps).clamp_(min=0)

    if frozen_convs:
        with _register_pre_hooks(frozen_convs, record_moments):
            run_forward()
    set_bits(network, bits)
    for quantizer in list_quantizers(network):
        quantizer.is_calibrating = True
    with _register_pre_hooks(frozen_convs, adjust_statistics):
        run_forward()
    for quantizer in list_quantizers(network):
        quantizer.is_calibrating = False


def _compute_moments(conv: Conv, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the standard deviation and the mean of each channel before the norm."""
    return torch.std_mean(conv.convolve_without_norm(x).float(), (0, 2, 3), correction=0)


@contextmanager
def _register_pre_hooks(convs: list[Conv], hook: Callable[..., None]) -> Iterator[None]:
    with ExitStack() as handles:
        for conv in convs:
            handles.enter_context(conv.register_forward_pre_hook(hook))
        yield
