"""Conversion between module attribute paths and the names that files store.

A stored name identifies a tensor in checkpoints, a node in models and an `only_layers` prefix in
recipes, so it never changes. An attribute that is renamed gets an entry here.
"""

from collections.abc import Mapping

_STORED_BY_ATTRIBUTE = {
    "recognizer": "recogniser",
    "upsample": "enlarge",
    "regression": "shape",
    "regression_tower": "shape_tower",
}
_ATTRIBUTE_BY_STORED = {stored: attribute for attribute, stored in _STORED_BY_ATTRIBUTE.items()}


def to_stored_name(attribute_path: str) -> str:
    """Return the stored name of a dotted path such as a key of `state_dict()`."""
    return _translate_path(attribute_path, _STORED_BY_ATTRIBUTE)


def to_attribute_path(stored_name: str) -> str:
    """Invert `to_stored_name`."""
    return _translate_path(stored_name, _ATTRIBUTE_BY_STORED)


def _translate_path(path: str, names: Mapping[str, str]) -> str:
    return ".".join(names.get(component, component) for component in path.split("."))
