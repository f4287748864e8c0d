"""The paper's feature pyramids, which map ResNet's four stages to the levels P2 to P7."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from abc_edge.nn.layers import Conv, ConvUnit, Norm
from abc_edge.nn.quantization.schemes import QuantizationScheme

_LEVEL_COUNT = 6
# The level and the input nodes of each node of a BiFPN layer. Nodes 0 to 5 are the layer's inputs.
_BIFPN_NODES = (
    (4, (4, 5)), (3, (3, 6)), (2, (2, 7)), (1, (1, 8)), (0, (0, 9)),
    (1, (1, 9, 10)), (2, (2, 8, 11)), (3, (3, 7, 12)), (4, (4, 6, 13)), (5, (5, 14)),
)  # fmt: skip


class UpsampleTo(nn.Module):
    """Resizes `x` to the height and width of `like`, by nearest neighbor."""

    def forward(self, like: Tensor, x: Tensor) -> Tensor:
        return F.interpolate(x, like.shape[2:])


class Fusion(nn.Module):
    """A weighted mean with learned weights."""

    def __init__(self, input_count: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(input_count))

    def normalize_weights(self) -> Tensor:
        return self.weights.relu() / (self.weights.relu().sum() + 1e-4)

    def forward(self, *inputs: Tensor) -> Tensor:
        first, *others = (x * w for x, w in zip(inputs, self.normalize_weights(), strict=True))
        return sum(others, first)


class Fpn(nn.Module):
    """With `rectified`, each convolution has a norm and a ReLU, and can therefore be low-bit."""

    def __init__(
        self, scheme: QuantizationScheme, stage_widths: tuple[int, ...], width: int, rectified: bool
    ) -> None:
        super().__init__()
        norm: Norm = "batch" if rectified else None

        def make_layer(channels: int, kernel_size: int, stride: int = 1) -> nn.Module:
            conv = Conv(scheme, channels, width, kernel_size, stride, norm=norm, low_bit=rectified)
            nn.init.kaiming_uniform_(conv.weight, a=1)
            if conv.bias is not None:
                nn.init.zeros_(conv.bias)
            return ConvUnit(scheme, conv) if rectified else conv

        self.laterals = nn.ModuleList(make_layer(channels, 1) for channels in stage_widths)
        self.outputs = nn.ModuleList(make_layer(width, 3) for _ in stage_widths)
        self.p6, self.p7 = make_layer(width, 3, 2), make_layer(width, 3, 2)
        self.upsample, self.relu = UpsampleTo(), nn.ReLU()

    def forward(self, stages: list[Tensor]) -> list[Tensor]:
        levels: list[Tensor] = []
        merged = None
        for index in reversed(range(len(stages))):
            lateral = self.laterals[index](stages[index])
            merged = lateral if merged is None else lateral + self.upsample(lateral, merged)
            levels.insert(0, self.outputs[index](merged))
        p6 = self.p6(levels[-1])
        return [*levels, p6, self.p7(self.relu(p6))]


class BiFpnLayer(nn.Module):
    """One top-down and one bottom-up pass over six levels."""

    def __init__(
        self, scheme: QuantizationScheme, input_widths: tuple[int, ...], width: int
    ) -> None:
        super().__init__()
        self.laterals = nn.ModuleDict(
            {
                str(level): Conv(scheme, channels, width, 1, bias=True)
                for level, channels in enumerate(input_widths)
                if channels != width
            }
        )
        nodes = {f"f{level}_{'_'.join(map(str, inputs))}": inputs for level, inputs in _BIFPN_NODES}
        self.fusions = nn.ModuleDict({name: Fusion(len(inputs)) for name, inputs in nodes.items()})
        # Swish can be negative, and quantized activations are unsigned.
        self.outputs = nn.ModuleDict(
            {name: Conv(scheme, width, width, low_bit=False) for name in nodes}
        )
        self.pool, self.upsample, self.swish = nn.MaxPool2d(3, 2, 1), UpsampleTo(), nn.SiLU()

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        nodes = [
            self.laterals[str(i)](x) if str(i) in self.laterals else x for i, x in enumerate(inputs)
        ]
        levels = list(range(_LEVEL_COUNT))
        for name, (level, sources) in zip(self.fusions, _BIFPN_NODES, strict=True):
            terms = [nodes[source] for source in sources]
            if levels[sources[-1]] < level:
                terms[-1] = self.pool(terms[-1])
            else:
                terms[-1] = self.upsample(terms[0], terms[-1])
            nodes.append(self.outputs[name](self.swish(self.fusions[name](*terms))))
            levels.append(level)
        return nodes[-_LEVEL_COUNT:]


class BiFpn(nn.Module):
    """Two BiFPN layers over the four stages and two levels pooled from the last stage."""

    def __init__(
        self, scheme: QuantizationScheme, stage_widths: tuple[int, ...], width: int
    ) -> None:
        super().__init__()
        self.reduction = Conv(scheme, stage_widths[-1], width, 1)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.layers = nn.Sequential(
            BiFpnLayer(scheme, stage_widths, width), BiFpnLayer(scheme, (), width)
        )

    def forward(self, stages: list[Tensor]) -> list[Tensor]:
        res6 = self.pool(self.reduction(stages[-1]))
        return self.layers([*stages, res6, self.pool(res6)])
