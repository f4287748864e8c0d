"""The `edge` recognizer: a CRNN with CTC on rectified crops."""

from torch import Tensor, nn

from abc_edge.nn.edge.config import RecognizerConfig
from abc_edge.nn.layers import (
    BiLSTM,
    Branch,
    ColumnMean,
    Conv,
    ConvUnit,
    Standardize,
    make_downsampling_unit,
    make_shortcut,
)
from abc_edge.nn.quantization.quantizers import InputQuantizer
from abc_edge.nn.quantization.schemes import QuantizationScheme
from abc_edge.text.charsets import split_alphabet


class RecognizerStage(nn.Module):
    """3x3 convolutions, the last with a residual connection, and a pool that halves the height."""

    def __init__(
        self,
        scheme: QuantizationScheme,
        in_channels: int,
        width: int,
        extra_layer_count: int,
        has_projection: bool,
    ) -> None:
        super().__init__()
        conv1 = Conv(scheme, in_channels, width)
        shortcut = make_shortcut(scheme, in_channels, width) if has_projection else None
        self.conv1 = ConvUnit(scheme, conv1, residual=shortcut is not None)
        self.shortcut = shortcut
        self.extra = nn.Sequential(
            *(ConvUnit(scheme, Conv(scheme, width, width)) for _ in range(extra_layer_count))
        )
        self.conv2 = Branch(scheme, Conv(scheme, width, width))
        self.pool = nn.MaxPool2d((2, 1))
        self.quant = scheme.make_activation()

    def forward(self, x: Tensor) -> Tensor:
        x = self.extra(self.conv1(x, None if self.shortcut is None else self.shortcut(x)))
        return self.quant(self.pool(self.conv2(x) + x))


class CtcRecognizer(nn.Module):
    """Maps crops (N, channels, 34, 4 * steps + 2) of 0 to 255 to logits (N, steps, classes).

    The blank is the last class. With class embeddings, their query follows it. The first
    convolution has no padding, which accounts for the two extra rows and columns: its input is
    unsigned, so zero padding would be a black border.
    """

    class_layers = ("from_context", "from_column", "class_embeddings")
    """The layers whose tensors have one row per class."""

    def __init__(self, config: RecognizerConfig, alphabet: str) -> None:
        super().__init__()
        direct, embedded = split_alphabet(alphabet, config.embedding_size > 0)
        output_count = len(direct) + 1 + config.embedding_size
        scheme, has_front = config.scheme, config.has_strided_front
        stem, fine, middle, coarse, column = config.widths
        self.is_color = config.is_color
        channels = 3 if config.is_color else 1
        self.features = nn.Sequential(
            Standardize(),
            InputQuantizer(-4, 4),
            ConvUnit(scheme, Conv(scheme, channels, stem, 4, 2, padding=0, low_bit=False)),
            make_downsampling_unit(scheme, stem, fine)
            if has_front
            else ConvUnit(scheme, Conv(scheme, stem, fine), nn.MaxPool2d(2)),
            RecognizerStage(scheme, fine, middle, config.extra_layer_counts[0], has_front),
            RecognizerStage(scheme, middle, coarse, config.extra_layer_counts[1], has_front),
            ConvUnit(scheme, Conv(scheme, coarse, column, (2, 1)), low_bit_output=False),
            ColumnMean(),
        )
        self.rnn = BiLSTM(column, config.hidden_size)
        self.from_context = nn.Linear(2 * config.hidden_size, output_count)
        self.from_column = nn.Linear(column, output_count)
        self.class_embeddings = None
        if embedded:
            self.class_embeddings = nn.Linear(config.embedding_size, len(embedded))

    def forward(self, crops: Tensor) -> Tensor:
        columns = self.features(crops)
        return self.from_context(self.rnn(columns)) + self.from_column(columns)
