"""The `edge` detector: a narrow ResNet, a feature pyramid of two merges, and one Bezier head."""

import math

import torch
from torch import Tensor, nn

from abc_edge.bezier import fit_box
from abc_edge.nn.backbone import ResNet
from abc_edge.nn.edge.config import DetectorConfig
from abc_edge.nn.layers import Branch, Conv, ConvUnit
from abc_edge.nn.quantization.quantizers import InputQuantizer
from abc_edge.nn.quantization.schemes import QuantizationScheme


class TopDownMerge(nn.Module):
    """Adds an upsampled pyramid level to the backbone stage of half its stride."""

    def __init__(
        self, scheme: QuantizationScheme, stage_channels: int, width: int, kernel_size: int = 3
    ) -> None:
        super().__init__()
        self.lateral = Branch(scheme, Conv(scheme, stage_channels, width, 1))
        self.upsample = nn.Upsample(scale_factor=2)
        self.quant = scheme.make_activation()
        self.output = ConvUnit(scheme, Conv(scheme, width, width, kernel_size))

    def forward(self, stage: Tensor, coarser_level: Tensor) -> Tensor:
        upsampled = self.upsample(coarser_level)
        return self.output(self.quant(self.lateral(stage) + upsampled))


class BezierHead(nn.Module):
    """Predicts, for each cell, a score logit, a log scale and the offsets of the control points.

    A control point is the cell's center + offset * exp(log scale) * stride. The scale lets one
    linear layer be precise on small words and still reach the ends of long ones.
    """

    def __init__(self, scheme: QuantizationScheme, width: int, order: int) -> None:
        super().__init__()
        self.tower = ConvUnit(scheme, Conv(scheme, width, width), low_bit_output=False)
        self.predict = Conv(scheme, width, 2 + 4 * (order + 1), 1, norm=None, low_bit=False)
        prior_offsets = fit_box(-1.5, -0.5, 1.5, 0.5, order).ravel()
        nn.init.normal_(self.predict.weight, std=0.01)
        self.predict.bias = nn.Parameter(torch.tensor([-4, math.log(3), *prior_offsets]).float())

    def forward(self, x: Tensor) -> Tensor:
        return self.predict(self.tower(x))


class Detector(nn.Module):
    """Maps BGR images (N, 3, H, W) of 0 to 255 to predictions (N, channels, H / 8, W / 8).

    H and W are multiples of 32.
    """

    stride = 8

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        scheme, widths, neck_width = config.scheme, config.widths, config.neck_width
        self.input = InputQuantizer(0, 255)
        self.backbone = ResNet(
            scheme,
            widths,
            config.block_counts,
            front_widths=config.front_widths,
            pooled_stem=config.has_pooled_stem,
        )
        self.top = ConvUnit(scheme, Conv(scheme, widths[3], neck_width, 1))
        self.p4 = TopDownMerge(scheme, widths[2], neck_width)
        self.p3 = TopDownMerge(scheme, widths[1], neck_width, config.fine_kernel_size)
        self.head = BezierHead(scheme, neck_width, config.order)

    def forward(self, images: Tensor) -> Tensor:
        _, res3, res4, res5 = self.backbone(self.input(images))
        return self.head(self.p3(res3, self.p4(res4, self.top(res5))))
