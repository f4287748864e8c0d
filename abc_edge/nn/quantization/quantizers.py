"""The paper's quantizers (Eq. 15 to 19), with learned clip values and straight-through gradients.

A quantizer whose `bits` is None passes floats. At 8 bits the paper's form does not fit int8
hardware, so values stay within [-127, 127] and weights have one scale per output channel.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from abc_edge.graph.nodes import INT8_LIMIT, get_qmax

_CALIBRATION_SAMPLE_COUNT = 50_000


class Quantizer(nn.Module):
    """A `low_bit` quantizer follows the network's bit width. Any other uses 8 bits."""

    def __init__(self, low_bit: bool, bits: int | None, float_only: bool = False) -> None:
        super().__init__()
        self.low_bit = low_bit
        self.bits = bits
        self.float_only = float_only
        """Whether `set_bits` skips this quantizer."""
        self.clip_val = nn.Parameter(torch.ones(()))
        self.is_calibrating = False
        """Whether the next input initializes `clip_val`."""

    @property
    def qmax(self) -> int:
        """The largest quantized value."""
        assert self.bits is not None
        return get_qmax(self.bits)

    def quantize(self, x: Tensor, clip: Tensor) -> Tensor:
        """Return `x` clamped at the scalar `clip` and rounded to this quantizer's grid."""
        raise NotImplementedError

    def _calibrate_and_quantize(self, x: Tensor) -> Tensor:
        if self.is_calibrating:
            # Only once: the levels of a head share this quantizer, and the first is the largest.
            self.is_calibrating = False
            self._fit_clip(x.detach())
        return self.quantize(x, self.clip_val.abs())

    @torch.no_grad()
    def _fit_clip(self, x: Tensor) -> None:
        """Set `clip_val` to the candidate with the least squared error on `x` (Eq. 14)."""
        sample = x.flatten()[torch.randint(x.numel(), (_CALIBRATION_SAMPLE_COUNT,))].float()
        clips = sample.abs().max().clamp(min=1e-3) * torch.logspace(-1.5, 0, 40, device=x.device)
        errors = [(self.quantize(sample, clip) - sample).square().sum() for clip in clips]
        self.clip_val.copy_(clips[torch.stack(errors).argmin()])


class ActivationQuantizer(Quantizer):
    """Quantizes to [0, qmax], which includes a ReLU; or, if `signed`, to int8 for a sum's term."""

    def __init__(self, low_bit: bool = True, signed: bool = False, bits: int | None = None) -> None:
        super().__init__(low_bit and not signed, bits)
        self.signed = signed

    @property
    def scale(self) -> float:
        """The real value of the quantized value 1."""
        return abs(self.clip_val.item()) / self.qmax

    def forward(self, x: Tensor) -> Tensor:
        if self.bits is None:
            return x if self.signed else x.relu()
        if self.bits == 8 and self.training and not self.is_calibrating:
            # The 8-bit rounding error is below the noise of training, so only the clamp is applied.
            limit = _to_operand(self.clip_val.detach().abs())
            if isinstance(limit, Tensor):
                return x.clamp(-limit * self.signed, limit)
            return F.hardtanh(x, -limit if self.signed else 0.0, limit)
        return self._calibrate_and_quantize(x)

    def quantize(self, x: Tensor, clip: Tensor) -> Tensor:
        return _FakeQuantize.apply(x, clip, self.qmax, self.signed, False)


class InputQuantizer(nn.Module):
    """Quantizes the fixed range [`low`, `high`] to [0, 127], for a network's first convolution."""

    def __init__(self, low: float, high: float) -> None:
        super().__init__()
        self.low = low
        self.scale = (high - low) / INT8_LIMIT

    def forward(self, x: Tensor) -> Tensor:
        """Return `x - low`, rounded to a multiple of `scale`."""
        return (x - self.low).div_(self.scale).round_().clamp_(0, INT8_LIMIT).mul_(self.scale)


class WeightQuantizer(Quantizer):
    """Below 8 bits, standardizes the whole tensor and rounds it to odd multiples of one scale."""

    def __init__(
        self, low_bit: bool = True, bits: int | None = None, float_only: bool = False
    ) -> None:
        super().__init__(low_bit, bits, float_only)

    def forward(self, weight: Tensor) -> Tensor:
        if self.bits is None:
            return weight
        if self.bits == 8:
            scales = self.compute_scales(weight)
            return _round_straight_through(weight / scales) * scales
        detached = weight.detach()
        return self._calibrate_and_quantize((weight - detached.mean()) / detached.std())

    def quantize(self, x: Tensor, clip: Tensor) -> Tensor:
        return _FakeQuantize.apply(x, clip, self.qmax, True, True)

    def compute_scales(self, weight: Tensor) -> Tensor:
        """Return (output channels, 1, 1, 1): the real value of the integer weight 1."""
        if self.bits == 8:
            return weight.detach().abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / INT8_LIMIT
        return (self.clip_val.detach().abs() / self.qmax).expand(len(weight), 1, 1, 1)


def list_quantizers(network: nn.Module) -> list[Quantizer]:
    """Return the quantizers of `network` that can take a bit width."""
    return [m for m in network.modules() if isinstance(m, Quantizer) and not m.float_only]


def set_bits(network: nn.Module, bits: int | None) -> None:
    """Set the bit width of the low-bit quantizers, and 8 for the others. None selects float."""
    for quantizer in list_quantizers(network):
        quantizer.bits = bits if quantizer.low_bit or bits is None else 8


def _round_straight_through(x: Tensor) -> Tensor:
    return x + (x.round() - x).detach()


def _to_operand(scalar: Tensor) -> Tensor | float:
    """Return a float on the CPU, which selects faster kernels. `item()` would stall a GPU."""
    return scalar.item() if scalar.is_cpu else scalar


class _FakeQuantize(torch.autograd.Function):
    """Eq. 15 to 18 with an explicit gradient. Autograd's takes three times the memory passes."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, clip: Tensor, qmax: int, signed: bool, odd: bool) -> Tensor:
        scale = _to_operand(clip) / qmax
        if odd:
            y = (x / clip).add_(1).mul_(qmax / 2).clamp_(0, qmax).round_()
            y.mul_(2).sub_(qmax).mul_(scale)
        else:
            y = (x * (1 / scale)).clamp_(-qmax if signed else 0, qmax).round_().mul_(scale)
        ctx.save_for_backward(x, y, clip)
        ctx.signed = signed
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        (x, y, clip), (y_gradient,) = ctx.saved_tensors, gradients
        limit = _to_operand(clip)
        # Both bounds are exclusive, and an unsigned input of exactly 0 must get a gradient.
        low = -limit if ctx.signed else -torch.finfo(x.dtype).tiny
        if isinstance(limit, Tensor):
            x_gradient = y_gradient * ((x > low) & (x < limit))
        else:
            x_gradient = torch.ops.aten.hardtanh_backward(y_gradient, x, low, limit)
        total = (y_gradient * y).addcmul_(x_gradient, x, value=-1).sum()
        return x_gradient, total.to(clip).view_as(clip) / limit, None, None, None
