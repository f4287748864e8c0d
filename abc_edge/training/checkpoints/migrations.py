"""Upgrades of checkpoint headers. Only this module knows the earlier checkpoint formats."""

from collections.abc import Callable, Mapping

from abc_edge.graph.migrations import Header, add_format_3_settings, add_format_4_settings
from abc_edge.utils.schema import decode_record, require

FORMAT_VERSION = 5

Shapes = Mapping[str, tuple[int, ...]]

_FORMAT_1_DETECTION = {
    "size": 640,
    "smallest_size": 40,
    "pad_multiple": 32,
    "stride": 8,
    "cell_score": 0.25,
    "outline_score": 0.5,
    "merge_overlap": 0.5,
}
_FORMAT_1_RECOGNITION = {
    "crop_height": 34,
    "crop_widths": [66, 98, 130, 162, 226, 354],
    "margin_along": 0.2,
    "margin_across": 0.08,
    "second_look_below": 0.8,
    "second_margins": [0.35, 0.18],
    "turn_below": 0.6,
    "detection_weight": 0.5,
    "min_score": 0.6,
    "max_overlap": 0.5,
}


def _infer_format_1_networks(shapes: Shapes) -> Header:
    """Return the network sections that the tensors imply. A run's state has only one part."""

    def get_width(layer: str) -> int:
        require(bool(shapes.get(f"{layer}.weight")), f"the tensor {layer}.weight is missing")
        return shapes[f"{layer}.weight"][0]

    sections: Header = {}
    if any(name.startswith("detector.") for name in shapes):
        stages = [f"detector.network.backbone.stages.{index}." for index in range(4)]
        first_convs = [name for name in shapes if name.endswith(".conv1.conv.weight")]
        sections["detector_network"] = {
            "widths": [get_width(f"{stage}0.conv1.conv") for stage in stages],
            "blocks": [sum(name.startswith(stage) for name in first_convs) for stage in stages],
            "neck": get_width("detector.network.top.conv"),
            "order": (get_width("detector.network.head.predict") - 2) // 4 - 1,
        }
    if any(name.startswith("recogniser.") for name in shapes):
        layers = "2", "3", "4.conv1", "5.conv1", "6"
        sections["recogniser_network"] = {
            "widths": [get_width(f"recogniser.network.features.{layer}.conv") for layer in layers],
            "hidden": shapes.get("recogniser.network.rnn.weight_hh_l0", (0,))[-1],
        }
    return sections


def _migrate_from_1(header: Header, shapes: Shapes) -> Header:
    """Format 1 has only the `edge` preset, and stores no settings."""
    sections = {"detection": _FORMAT_1_DETECTION, "reading": _FORMAT_1_RECOGNITION}
    return header | {"settings": {"preset": "edge"} | sections | _infer_format_1_networks(shapes)}


def _migrate_from_2(header: Header, shapes: Shapes) -> Header:
    settings = decode_record(dict, header.get("settings"), "settings")
    return header | {"settings": add_format_3_settings(settings)}


def _migrate_from_3(header: Header, shapes: Shapes) -> Header:
    settings = decode_record(dict, header.get("settings"), "settings")
    return header | {"settings": add_format_4_settings(settings)}


def _migrate_from_4(header: Header, shapes: Shapes) -> Header:
    """Format 5 adds an optional tensor, and a setting whose default is right for earlier files."""
    return header


_MIGRATIONS: dict[int, Callable[[Header, Shapes], Header]] = {
    1: _migrate_from_1,
    2: _migrate_from_2,
    3: _migrate_from_3,
    4: _migrate_from_4,
}


def migrate_header(header: Header, shapes: Shapes) -> Header:
    """Return `header` in the current format. `shapes` are those of the file's tensors, by name."""
    version = decode_record(int, header.get("version"), "version")
    require(
        1 <= version <= FORMAT_VERSION,
        f"expected a format from 1 to {FORMAT_VERSION}, got {version}: upgrade abc_edge",
    )
    for old_version in range(version, FORMAT_VERSION):
        header = _MIGRATIONS[old_version](header, shapes)
    return header | {"version": FORMAT_VERSION}
