"""ResNet, from the narrow one of the `edge` family to ResNet-50."""

from torch import Tensor, nn

from abc_edge.nn.layers import Branch, Conv, ConvUnit, Norm, make_downsampling_unit, make_shortcut
from abc_edge.nn.quantization.schemes import QuantizationScheme


class StemPool(nn.MaxPool2d):
    """A 3x3 max-pool of stride 2 that records no argmax unless a gradient is needed.

    PyTorch always records it, which takes half the time of a frozen stem.
    """

    def __init__(self) -> None:
        super().__init__(3, 2, 1)

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad:
            return super().forward(input)
        for axis in (2, 3):
            lines = input.movedim(axis, 0)
            maxima, odd_lines = lines[::2].clone(), lines[1::2]
            maxima[: len(odd_lines)].clamp_(min=odd_lines)
            maxima[1:].clamp_(min=odd_lines[: len(maxima) - 1])
            input = maxima.movedim(0, axis)
        return input


class BasicBlock(nn.Module):
    """ResNet's block of two 3x3 convolutions."""

    def __init__(
        self, scheme: QuantizationScheme, in_channels: int, width: int, stride: int, norm: Norm
    ) -> None:
        super().__init__()
        conv1 = Conv(scheme, in_channels, width, stride=stride, norm=norm)
        self.conv1 = ConvUnit(scheme, conv1, residual=scheme.has_layer_residuals)
        self.conv2 = Branch(scheme, Conv(scheme, width, width, norm=norm))
        self.shortcut = make_shortcut(scheme, in_channels, width, stride, norm)
        self.quant = scheme.make_activation()

    def forward(self, x: Tensor) -> Tensor:
        skip = x if self.shortcut is None else self.shortcut(x)
        hidden = self.conv1(x, skip)
        return self.quant(self.conv2(hidden) + (skip if self.conv1.branch is None else hidden))


class Bottleneck(nn.Module):
    """ResNet-50's block. The stride is on the first convolution, as in the paper's checkpoints."""

    def __init__(
        self, scheme: QuantizationScheme, in_channels: int, width: int, stride: int, norm: Norm
    ) -> None:
        super().__init__()
        hidden_width = width // 4
        self.conv1 = ConvUnit(scheme, Conv(scheme, in_channels, hidden_width, 1, stride, norm=norm))
        self.conv2 = ConvUnit(scheme, Conv(scheme, hidden_width, hidden_width, norm=norm))
        self.conv3 = Branch(scheme, Conv(scheme, hidden_width, width, 1, norm=norm))
        self.shortcut = make_shortcut(scheme, in_channels, width, stride, norm)
        self.quant = scheme.make_activation()

    def forward(self, x: Tensor) -> Tensor:
        skip = x if self.shortcut is None else self.shortcut(x)
        return self.quant(self.conv3(self.conv2(self.conv1(x))) + skip)


class ResNet(nn.Module):
    """Maps images (N, 3, H, W) to the outputs of its four stages, at strides 4 to 32."""

    def __init__(
        self,
        scheme: QuantizationScheme,
        widths: tuple[int, ...],
        block_counts: tuple[int, ...],
        *,
        bottleneck: bool = False,
        frozen: bool = False,
        front_widths: tuple[int, int] | None = None,
        pooled_stem: bool = True,
    ) -> None:
        """`frozen` freezes the norms, the stem and the first stage, as the paper's ResNet-50 does.

        With `front_widths`, three 8-bit convolutions replace the stem and the first stage, and
        reach stride 8. Without `pooled_stem`, the stem is one convolution of stride 4, which has a
        fifth of the multiplications.
        """
        super().__init__()
        norm: Norm = "frozen_batch" if frozen else "batch"
        block_type = Bottleneck if bottleneck else BasicBlock
        stages = []
        if front_widths:
            (first, second), channels = front_widths, widths[1]
            conv = Conv(scheme, 3, first, 4, 2, padding=1, low_bit=False)
            self.stem = ConvUnit(scheme, conv, low_bit_output=False)
            pairs = (first, second), (second, channels)
            stages.append(nn.Sequential(*(make_downsampling_unit(scheme, *p) for p in pairs)))
        elif not pooled_stem:
            channels = widths[0]
            self.stem = ConvUnit(scheme, Conv(scheme, 3, channels, 6, 4, padding=1, low_bit=False))
        else:
            channels = widths[0] // 4 if bottleneck else widths[0]
            conv = Conv(scheme, 3, channels, 7, 2, norm=norm, low_bit=False)
            self.stem = ConvUnit(scheme, conv, StemPool())
        first_index = len(stages)
        for index in range(first_index, len(widths)):
            width, stride = widths[index], 2 if index > first_index else 1
            blocks = [block_type(scheme, channels, width, stride, norm)]
            blocks += (
                block_type(scheme, width, width, 1, norm) for _ in range(block_counts[index] - 1)
            )
            stages.append(nn.Sequential(*blocks))
            channels = width
        self.stages = nn.ModuleList(stages)
        if frozen:
            self.stem.requires_grad_(False)
            self.stages[0].requires_grad_(False)

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.stem(x)
        outputs = []
        for stage in self.stages:
            x = stage(x)
            outputs.append(x)
        return outputs
