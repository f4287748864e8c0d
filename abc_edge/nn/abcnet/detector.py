"""The paper's detector: ResNet, a feature pyramid, the FCOS head with curves, and CoordConv."""

import math

import torch
from torch import Tensor, nn

from abc_edge.nn.abcnet.necks import BiFpn, Fpn
from abc_edge.nn.abcnet.presets import Preset
from abc_edge.nn.backbone import ResNet
from abc_edge.nn.layers import Conv, ConvUnit, Norm, Pair
from abc_edge.nn.quantization.schemes import QuantizationScheme

_TOWER_DEPTH = 4
_PRIOR_PROBABILITY = 0.01


def make_tower(
    scheme: QuantizationScheme,
    depth: int,
    width: int,
    norm: Norm,
    *,
    in_channels: int | None = None,
    signed_input: bool = False,
    stride: int | Pair = 1,
    bias: bool = False,
) -> nn.Sequential:
    """Return `depth` 3x3 convolutions, each with a norm and a ReLU.

    With `signed_input` the first stays float, because quantized activations are unsigned.
    """
    convs = []
    for index in range(depth):
        channels = width if index else in_channels or width
        low_bit = index > 0 or not signed_input
        convs.append(
            Conv(scheme, channels, width, 3, stride, norm=norm, low_bit=low_bit, bias=bias)
        )
    for conv in convs:
        nn.init.kaiming_uniform_(conv.weight, a=1)
    return nn.Sequential(*(ConvUnit(scheme, conv) for conv in convs))


class FcosHead(nn.Module):
    """Maps one level to its predictions: score, centerness, box (4) and control point offsets."""

    def __init__(
        self, scheme: QuantizationScheme, width: int, order: int, signed_input: bool
    ) -> None:
        super().__init__()
        self.score_tower, self.regression_tower = (
            make_tower(scheme, _TOWER_DEPTH, width, "group", signed_input=signed_input, bias=True)
            for _ in range(2)
        )
        self.score = Conv(scheme, width, 1, norm=None, low_bit=False)
        curves = nn.Conv2d(width, 4 * (order + 1), 3)
        # AdelaiDet has one convolution each for centerness, box and curves. One for all is faster.
        self.regression = Conv(scheme, width, 5 + curves.out_channels, norm=None, low_bit=False)
        prior_logit = -math.log(1 / _PRIOR_PROBABILITY - 1)
        for conv in self.modules():
            if isinstance(conv, Conv) and conv.bias is not None:
                nn.init.normal_(conv.weight, std=0.01)
                nn.init.constant_(conv.bias, prior_logit if conv is self.score else 0)
        # The rows of the curves keep PyTorch's default initialization, as in AdelaiDet.
        for key, tensor in curves.state_dict().items():
            self.regression.state_dict()[key][5:] = tensor

    def forward(self, x: Tensor) -> Tensor:
        scores = self.score(self.score_tower(x))
        return torch.cat([scores, self.regression(self.regression_tower(x))], 1)


class Coordinates(nn.Module):
    """Returns (N, 2, H, W) for an input (N, C, H, W): x and y, each from -1 to 1."""

    def forward(self, like: Tensor) -> Tensor:
        dtype = torch.promote_types(like.dtype, torch.float32)
        y, x = (torch.linspace(-1, 1, n, dtype=dtype, device=like.device) for n in like.shape[2:])
        planes = torch.stack(torch.meshgrid(x, y, indexing="xy"))
        return planes.to(like.dtype).expand(len(like), -1, -1, -1)


class CoordConv(nn.Module):
    """Adds to a level the output of a tower that also reads each cell's coordinates."""

    def __init__(self, scheme: QuantizationScheme, width: int) -> None:
        super().__init__()
        self.coordinates = Coordinates()
        self.tower = make_tower(
            scheme, _TOWER_DEPTH, width, "batch", in_channels=width + 2, signed_input=True
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.tower(torch.cat([x, self.coordinates(x)], 1))


class FcosDetector(nn.Module):
    """Maps BGR images minus the pixel mean to predictions for P3 to P7, and features P2 to P4."""

    def __init__(self, scheme: QuantizationScheme, preset: Preset, order: int) -> None:
        super().__init__()
        is_r18, is_v2 = preset.architecture == "r18", preset.architecture == "v2"
        widths, width = preset.backbone_widths, preset.width
        self.has_signed_features = not is_r18
        self.backbone = ResNet(
            scheme, widths, preset.backbone_block_counts, bottleneck=not is_r18, frozen=not is_r18
        )
        self.neck = BiFpn(scheme, widths, width) if is_v2 else Fpn(scheme, widths, width, is_r18)
        self.head = FcosHead(scheme, width, order, self.has_signed_features)
        self.coord_conv = CoordConv(scheme, width) if is_v2 else nn.Identity()

    def forward(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        levels = self.neck(self.backbone(images))
        return [self.head(x) for x in levels[1:]], [self.coord_conv(x) for x in levels[:3]]
