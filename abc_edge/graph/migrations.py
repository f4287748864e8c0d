"""Upgrades of model headers. Only this module knows the earlier model formats."""

from collections.abc import Callable
from typing import Any

from abc_edge.utils.schema import decode_record, require

FORMAT_VERSION = 5

Header = dict[str, Any]


def add_format_3_settings(settings: Header) -> Header:
    """Disable the stages that format 3 introduced, in the sections `detection` and `reading`."""
    detection, reading = (
        decode_record(dict, settings.get(key), key) for key in ("detection", "reading")
    )
    return settings | {
        "detection": {"closer_below": 0.0} | detection,
        "reading": {"calibration": None, "mends_spacing": False} | reading,
    }


def add_format_4_settings(settings: Header) -> Header:
    """Supply the line settings for a recognizer that was trained on single words."""
    detection, reading = (
        decode_record(dict, settings.get(key), key) for key in ("detection", "reading")
    )
    linking = {"link_gap": 0.4, "space_bias": 14.0}
    if not reading.get("mends_spacing", True):
        linking = {"link_gap": -0.5, "space_bias": 0.0}
    return settings | {
        "detection": {"level_halvings": 1, "max_reduction": 4.0} | detection,
        "reading": {"crop_stretch": 0.92} | linking | reading,
    }


def _migrate_from_1(header: Header) -> Header:
    return {"family": "edge", "maps": []} | header


def _migrate_from_2(header: Header) -> Header:
    return add_format_3_settings(header) if header.get("family") == "edge" else header


def _migrate_from_3(header: Header) -> Header:
    return add_format_4_settings(header) if header.get("family") == "edge" else header


def _migrate_from_4(header: Header) -> Header:
    """Format 5 adds only optional tensors."""
    return header


_MIGRATIONS: dict[int, Callable[[Header], Header]] = {
    1: _migrate_from_1,
    2: _migrate_from_2,
    3: _migrate_from_3,
    4: _migrate_from_4,
}


def migrate_header(header: Header) -> Header:
    """Return `header` in the current format. Raises ValueError for an unknown version."""
    version = decode_record(int, header.get("version"), "version")
    require(
        1 <= version <= FORMAT_VERSION,
        f"it has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade abc_edge",
    )
    for old_version in range(version, FORMAT_VERSION):
        header = _MIGRATIONS[old_version](header)
    return header | {"version": FORMAT_VERSION}
