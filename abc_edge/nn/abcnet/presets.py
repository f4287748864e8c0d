"""AdelaiDet's configurations, by name."""

from typing import Literal

from msgspec import field

from abc_edge.errors import OptionError
from abc_edge.graph.config import AbcNetDetectionConfig, AbcNetRecognitionConfig
from abc_edge.utils.schema import Record


class Preset(Record, frozen=True):
    architecture: Literal["v2", "v1", "r18"]
    detection: AbcNetDetectionConfig = field(default_factory=AbcNetDetectionConfig)
    recognition: AbcNetRecognitionConfig = field(default_factory=AbcNetRecognitionConfig)
    max_text_length: int = 25
    character_count: int = 95
    """Two more classes follow these: an unknown character, and the end of the text."""
    uses_attention: bool = True
    bits: int | None = None
    width: int = 256
    """The channels of the neck, the head and the recognizer."""
    backbone_widths: tuple[int, ...] = (256, 512, 1024, 2048)
    backbone_block_counts: tuple[int, ...] = (3, 4, 6, 3)


def _make_presets() -> dict[str, Preset]:
    tall, wide = AbcNetRecognitionConfig(16, 64), AbcNetRecognitionConfig(8, 128)
    presets = {
        "totaltext_v2": Preset("v2", AbcNetDetectionConfig(cell_threshold=0.5)),
        "ctw1500_v2": Preset("v2", AbcNetDetectionConfig(800, 1024, 0.5), wide, 100),
        "icdar2015_v2": Preset("v2", AbcNetDetectionConfig(2000, 4000, 0.4, 0.4), tall),
        "rects_v2": Preset("v2", character_count=5461),
        "pretrain_v2": Preset("v2"),
        "icdar2015_pretrain_v2": Preset("v2", recognition=tall),
        "icdar2015_pretrain_v1": Preset("v1", recognition=tall),
        "totaltext_v1": Preset("v1"),
        "ctw1500_v1": Preset("v1", AbcNetDetectionConfig(800, 1024, 0.6), wide, 100),
        "icdar2015_v1": Preset("v1", AbcNetDetectionConfig(2000, 4000)),
        "totaltext_v1_ctc": Preset("v1", uses_attention=False),
    }
    for dataset in ("totaltext", "ctw1500"):
        for bits in (None, 4, 3, 2, 1):
            name = f"{dataset}_r18_w{bits}a{bits}" if bits else f"{dataset}_r18_fp"
            presets[name] = presets[f"{dataset}_v1"].replace(
                architecture="r18",
                bits=bits,
                backbone_widths=(64, 128, 256, 512),
                backbone_block_counts=(2, 2, 2, 2),
            )
    return presets


PRESETS = _make_presets()


def get_preset(name: str) -> Preset:
    """Return the preset `name`, in any letter case. Raises OptionError for an unknown name."""
    if name.lower() not in PRESETS:
        raise OptionError(f"unknown preset {name[:40]!r}: expected one of {', '.join(PRESETS)}")
    return PRESETS[name.lower()]
