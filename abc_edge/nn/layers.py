"""The layers that can be lowered. Networks are compositions of these and of plain sums.

Feature maps are (N, channels, height, width).
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from abc_edge.nn import winograd
from abc_edge.nn.quantization.schemes import QuantizationScheme

Pair = tuple[int, int]
Norm = Literal["batch", "frozen_batch", "group"] | None

NORM_GROUP_COUNT = 32


class FrozenBatchNorm(nn.BatchNorm2d):
    """A batch norm whose statistics and parameters are constants."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.requires_grad_(False).train()

    def train(self, mode: bool = True) -> "FrozenBatchNorm":
        return super().train(False)


_BATCH_NORM_TYPES = {"batch": nn.BatchNorm2d, "frozen_batch": FrozenBatchNorm}


class Conv(nn.Conv2d):
    """A convolution with quantized weights, then a norm. By default it has a bias or a norm."""

    def __init__(
        self,
        scheme: QuantizationScheme,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Pair = 3,
        stride: int | Pair = 1,
        *,
        padding: int | None = None,
        norm: Norm = "batch",
        low_bit: bool = True,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            padding = kernel_size // 2 if isinstance(kernel_size, int) else 0
        has_bias = norm is None if bias is None else bias
        super().__init__(in_channels, out_channels, kernel_size, stride, padding, bias=has_bias)
        self.norm = _BATCH_NORM_TYPES[norm](out_channels) if norm in _BATCH_NORM_TYPES else None
        self.group_norm = nn.GroupNorm(NORM_GROUP_COUNT, out_channels) if norm == "group" else None
        self.quant_weight, self.quant_activation = scheme.make_conv_quantizers(
            self.kernel_size, low_bit
        )

    @property
    def is_shape_preserving_3x3(self) -> bool:
        is_3x3 = self.kernel_size == (3, 3) and self.stride == (1, 1)
        return is_3x3 and self.in_channels == self.out_channels

    def forward(self, input: Tensor) -> Tensor:
        if self.norm is not None and not self.norm.training:
            gain, shift = self.compute_affine()
            weight = self.quant_weight(self.weight) * gain[:, None, None, None]
            return self._convolve(input, weight, shift)
        norm, output = self.norm or self.group_norm, self.convolve_without_norm(input)
        return output if norm is None else norm(output)

    def convolve_without_norm(self, x: Tensor) -> Tensor:
        return self._convolve(x, self.quant_weight(self.weight), self.bias)

    def compute_affine(self) -> tuple[Tensor, Tensor]:
        """Fold the bias and the batch norm into a gain and a shift, each (output channels,)."""
        bias = self.weight.new_zeros(self.out_channels) if self.bias is None else self.bias
        if self.norm is None:
            return torch.ones_like(bias), bias
        assert self.norm.running_var is not None and self.norm.running_mean is not None
        gain = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        return gain, self.norm.bias - gain * (self.norm.running_mean - bias)

    def _convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.quant_activation is not None and self.quant_activation.bits is not None:
            x = self.quant_activation(x)
        if self.stride == (1, 1) and self.padding == (1, 1) and winograd.is_applicable(x, weight):
            output = winograd.convolve(x, weight)
            return output if bias is None else output + bias[:, None, None]
        return F.conv2d(x, weight, bias, self.stride, self.padding)


class ConvUnit(nn.Module):
    """A convolution, an optional residual sum, an optional max-pool, and the activation."""

    def __init__(
        self,
        scheme: QuantizationScheme,
        conv: Conv,
        pool: nn.MaxPool2d | None = None,
        *,
        low_bit_output: bool = True,
        residual: bool = False,
    ) -> None:
        """`residual` adds a residual connection even where the scheme would not."""
        super().__init__()
        self.conv = conv
        self.pool = pool
        self.quant = scheme.make_activation(low_bit_output)
        residual = residual or (scheme.has_layer_residuals and conv.is_shape_preserving_3x3)
        self.branch = scheme.make_branch_quantizer() if residual else None

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        """With a residual connection, add `skip`, or else `x`, to the convolution's output."""
        y = self.conv(x)
        if self.branch is not None:
            y = self.branch(y) + (x if skip is None else skip)
        # Quantization is monotonic, so pooling first gives the same values with less work.
        return self.quant(y if self.pool is None else self.pool(y))


def make_downsampling_unit(
    scheme: QuantizationScheme, in_channels: int, out_channels: int
) -> ConvUnit:
    """Return an 8-bit layer of stride 2, for early layers, which lose most accuracy at one bit."""
    conv = Conv(scheme, in_channels, out_channels, stride=2, low_bit=False)
    return ConvUnit(scheme, conv, low_bit_output=False)


class Branch(nn.Module):
    """A convolution whose signed output is a term of a sum."""

    def __init__(self, scheme: QuantizationScheme, conv: Conv) -> None:
        super().__init__()
        self.conv = conv
        self.quant = scheme.make_branch_quantizer()

    def forward(self, x: Tensor) -> Tensor:
        return self.quant(self.conv(x))


def make_shortcut(
    scheme: QuantizationScheme,
    in_channels: int,
    out_channels: int,
    stride: int = 1,
    norm: Norm = "batch",
) -> Branch | None:
    """Return the 1x1 projection of a residual connection, or None if the identity fits."""
    if stride == 1 and in_channels == out_channels:
        return None
    return Branch(scheme, Conv(scheme, in_channels, out_channels, 1, stride, norm=norm))


class Standardize(nn.Module):
    """Centers each channel of a crop, and scales all channels together to variance 1.

    `epsilon` limits the gain on a flat crop.
    """

    epsilon = 4.0

    def forward(self, x: Tensor) -> Tensor:
        centered = x - x.mean((2, 3), keepdim=True)
        return centered / (centered.square().mean((1, 2, 3), keepdim=True) + self.epsilon).sqrt()


class ColumnMean(nn.Module):
    """Converts a map (N, C, H, W) to the sequence (N, W, C) of its column means."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(2).transpose(1, 2)


class BiLSTM(nn.LSTM):
    """Maps (N, W, C) to (N, W, 2 * hidden_size) from a zero state, forward direction first."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x)[0]
