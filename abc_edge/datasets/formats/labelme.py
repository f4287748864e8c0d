"""LabelMe's JSON, with one file per image."""

from pathlib import Path

from abc_edge.datasets.annotations import Annotation, make_annotation
from abc_edge.datasets.json_files import JsonFile, JsonObject, get_field
from abc_edge.utils.schema import require

_SHAPE_TYPES = ("polygon", "rectangle", "oriented_rectangle", "rotation", "quadrilateral")


def read_labelme(path: Path) -> list[Annotation]:
    """Return one annotation per item of `shapes`."""
    return JsonFile(path).parse_items("shapes", _parse_shape)


def _parse_shape(shape: JsonObject) -> Annotation:
    points, text = get_field(shape, "points"), get_field(shape, "label")
    shape_type = shape.get("shape_type") or "polygon"
    require(
        shape_type in _SHAPE_TYPES, f"expected a polygon or a rectangle, got {shape_type!r:.40}"
    )
    # If the label is the class name "text", the transcription is in the description.
    if str(text).lower() == "text" and shape.get("description"):
        text = shape["description"]
    return make_annotation(points, text)
