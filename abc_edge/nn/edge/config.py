"""The sizes of the `edge` networks. Field names map to the keys of recipes and checkpoints."""

from msgspec import field

from abc_edge.graph.class_embeddings import MAX_EMBEDDING_SIZE
from abc_edge.nn.quantization.schemes import BiRealScheme, OutputScheme, QuantizationScheme
from abc_edge.utils.schema import Record, require


class _NetworkConfig(Record, frozen=True, kw_only=True):
    is_bi_real: bool = field(default=False, name="streams")

    @property
    def scheme(self) -> QuantizationScheme:
        return BiRealScheme() if self.is_bi_real else OutputScheme()


class DetectorConfig(_NetworkConfig, frozen=True):
    widths: tuple[int, int, int, int] = (32, 96, 160, 128)
    """The channels of each backbone stage."""
    block_counts: tuple[int, int, int, int] = field(default=(1, 1, 2, 2), name="blocks")
    neck_width: int = field(default=96, name="neck")
    order: int = 3
    """The order of the Bezier curves."""
    front_widths: tuple[int, int] | None = field(default=None, name="front")
    """The channels of the first two of three 8-bit layers that replace the stem and stage 1."""
    has_pooled_stem: bool = field(default=True, name="pooled_stem")
    """Whether the stem is ResNet's. Otherwise it is one 6x6 convolution of stride 4."""
    fine_kernel_size: int = field(default=3, name="fine_kernel")
    """The kernel size of the convolution that ends the neck, at stride 8."""

    def __post_init__(self) -> None:
        self.check_range(3, 5, "order")
        size = self.fine_kernel_size
        require(size in (1, 3), f"fine_kernel must be 1 or 3, got {size}")
        widths = *self.widths, self.neck_width, *(self.front_widths or ())
        require(min(widths) >= 1, f"widths, neck and front must be at least 1, got {min(widths)}")


class RecognizerConfig(_NetworkConfig, frozen=True):
    widths: tuple[int, int, int, int, int] = (32, 48, 96, 128, 160)
    """The channels of the stem, the second layer, the two stages and the column features."""
    hidden_size: int = field(default=96, name="hidden")
    has_strided_front: bool = field(default=False, name="front")
    """Whether the second layer is 8-bit with stride 2, and the stages have projection shortcuts."""
    extra_layer_counts: tuple[int, int] = field(default=(0, 0), name="extra_layers")
    """The additional convolutions of each stage."""
    is_color: bool = field(default=False, name="color")
    """Whether the crops are BGR. Otherwise they are gray."""
    embedding_size: int = field(default=0, name="embedding")
    """If above 0, CJK letters have class embeddings of this size instead of logits."""

    def __post_init__(self) -> None:
        self.check_range(0, MAX_EMBEDDING_SIZE, "embedding_size")
        min_width = min(*self.widths, self.hidden_size)
        require(min_width >= 1, f"widths and hidden must be at least 1, got {min_width}")
