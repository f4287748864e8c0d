"""ABCNet as published: one network that detects, and recognizes from the detector's features."""

import math

from torch import Tensor, nn

from abc_edge.nn.abcnet.attention import Attention
from abc_edge.nn.abcnet.detector import FcosDetector, make_tower
from abc_edge.nn.abcnet.presets import Preset
from abc_edge.nn.layers import BiLSTM, ColumnMean, Conv
from abc_edge.nn.quantization.schemes import InputScheme, QuantizationScheme


class FeatureRecognizer(nn.Module):
    """Maps aligned features (N, channels, height, width) to logits (N, steps, classes)."""

    def __init__(
        self, scheme: QuantizationScheme, preset: Preset, class_count: int, signed_input: bool
    ) -> None:
        super().__init__()
        width = preset.width
        self.tower = make_tower(scheme, 2, width, "batch", signed_input=signed_input)
        if preset.uses_attention:
            self.convs = make_tower(scheme, 2, width, "group", stride=(2, 1))
        else:
            depth = int(math.log2(preset.recognition.crop_height)) - 2
            last = Conv(scheme, width, width, (4, 1), norm=None, low_bit=False, bias=False)
            tower = make_tower(scheme, depth, width, "batch", stride=(2, 1))
            self.convs = nn.Sequential(*tower, last)
        self.columns = ColumnMean()
        self.rnn = BiLSTM(width, width)
        self.linear = nn.Linear(2 * width, width if preset.uses_attention else class_count)
        self.attention = (
            Attention(width, class_count, preset.max_text_length) if preset.uses_attention else None
        )

    def encode(self, crops: Tensor) -> Tensor:
        """Return the attention decoder's input (N, columns, channels), or else the CTC logits."""
        return self.linear(self.rnn(self.columns(self.convs(self.tower(crops)))))

    def forward(self, crops: Tensor) -> Tensor:
        return self.encode(crops) if self.attention is None else self.attention(self.encode(crops))


class AbcNet(nn.Module):
    """Holds the detector and the recognizer. `align_levels` connects them."""

    def __init__(self, preset: Preset, character_count: int, order: int = 3) -> None:
        super().__init__()
        scheme = InputScheme()
        self.preset = preset
        self.detector = FcosDetector(scheme, preset, order)
        self.recognizer = FeatureRecognizer(
            scheme, preset, character_count + 2, self.detector.has_signed_features
        )
        names = ["attention.embedding", "attention.output"] if preset.uses_attention else ["linear"]
        self.class_layers = tuple(f"recognizer.{name}" for name in names)
        """The layers whose tensors have one row per class."""

    def synchronize_batch_norms(self) -> None:
        """Share batch statistics among GPUs: in all of a ResNet-18 preset, or else in the neck."""
        module = self if self.preset.architecture == "r18" else self.detector.neck
        nn.SyncBatchNorm.convert_sync_batchnorm(module)
