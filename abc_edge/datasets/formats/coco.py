"""The reader and the writer of AdelaiDet's COCO JSON."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.datasets.alphabets import ClassIdEncoder
from abc_edge.datasets.annotations import (
    ILLEGIBLE_MARKER,
    UNKNOWN_TEXT,
    AnnotatedImage,
    Annotation,
    parse_points,
    parse_text,
)
from abc_edge.datasets.json_files import JsonFile, JsonObject, get_field, get_flag
from abc_edge.errors import DataError
from abc_edge.image.io import read_image_size
from abc_edge.text.charsets import PRINTABLE_ASCII
from abc_edge.utils.files import write_atomically
from abc_edge.utils.schema import require

WORD_STEPS, LINE_STEPS = 25, 100
"""The lengths of `rec` in AdelaiDet's datasets of words and of lines."""
_POINTS_PER_SIDE = 20


def read_coco(path: Path, characters: str = PRINTABLE_ASCII) -> list[AnnotatedImage]:
    """Return the images of a COCO file. `characters` decodes `rec` where `text` is absent."""
    file = JsonFile(path)
    names = file.parse_items(
        "images", lambda record: str(get_field(record, "file_name")).replace("\\", "/")
    )
    directory = _find_image_directory(path, names[0]) if names else path.parent
    samples: dict[str, AnnotatedImage] = {}

    def add_image(record: JsonObject) -> None:
        image_id, image_path = str(get_field(record, "id")), directory / names[len(samples)]
        require(image_id not in samples, f"the id {image_id[:40]} is used twice")
        require(image_path.is_file(), f"the image {image_path} is missing")
        samples[image_id] = AnnotatedImage(image_path, [])

    def add_annotation(record: JsonObject) -> None:
        image_id = str(get_field(record, "image_id"))
        require(image_id in samples, f"no image has the id {image_id[:40]}")
        samples[image_id].annotations.append(_parse_annotation(record, characters))

    file.parse_items("images", add_image)
    file.parse_items("annotations", add_annotation)
    return list(samples.values())


def _find_image_directory(path: Path, image_name: str) -> Path:
    """AdelaiDet stores the images of `train.json` in `train_images` or another sibling."""
    parent = path.absolute().parent
    for directory in (parent / "images", parent / f"{path.stem}_images", parent):
        if (directory / image_name).is_file():
            return directory
    siblings = [
        *parent.iterdir(),
        *(parent.parent.iterdir() if parent.name == "annotations" else ()),
    ]
    matches = sorted(directory for directory in siblings if (directory / image_name).is_file())
    if len(matches) > 1:
        raise DataError(
            f"{path}: both {matches[0]} and {matches[1]} hold {image_name}; "
            f"link the correct one as {parent / path.stem}_images"
        )
    return matches[0] if matches else parent / "images"


def _parse_annotation(record: JsonObject, characters: str) -> Annotation:
    curves = parse_points(get_field(record, "bezier_pts"))
    require(
        len(curves) in (8, 10, 12), f"expected 16, 20 or 24 values in bezier_pts, got {curves.size}"
    )
    box = None
    if "bbox" in record:
        origin_and_size = parse_points(record["bbox"])
        require(
            len(origin_and_size) == 2,
            f"expected x, y, width and height in bbox, got {origin_and_size.size} values",
        )
        box = origin_and_size.cumsum(0).ravel()
    text = record.get("text") or _decode_ids(get_field(record, "rec"), characters)
    # `iscrowd` is AdelaiDet's only way to exclude an annotation.
    is_illegible = get_flag(record, "iscrowd") or not str(text).strip()
    polygon = to_polygon(curves, _POINTS_PER_SIDE)
    return Annotation(polygon, None if is_illegible else parse_text(text), curves, box)


def _decode_ids(ids: object, characters: str) -> str:
    if not (isinstance(ids, list) and all(type(i) is int and i >= 0 for i in ids)):
        raise ValueError(f"expected a list of class ids in rec, got {repr(ids)[:60]}")
    end_id, max_id = len(characters) + 1, max(ids, default=0)
    require(
        max_id <= end_id,
        f"rec has the id {max_id}, but the alphabet's last id is {end_id}; pass --alphabet",
    )
    return "".join(
        characters[i] if i < len(characters) else UNKNOWN_TEXT for i in ids if i < end_id
    )


def write_coco(
    path: Path,
    samples: Sequence[AnnotatedImage],
    order: int = 3,
    characters: str = PRINTABLE_ASCII,
    steps: int | None = None,
) -> None:
    """Write `samples` atomically, with curves of `order` and `steps` class ids per annotation.

    Each annotation also has its `text`, which AdelaiDet ignores, so that no character is lost.
    """
    class_ids = ClassIdEncoder(characters)
    lengths = (
        len(annotation.text or "") for sample in samples for annotation in sample.annotations
    )
    steps = steps or (WORD_STEPS if max(lengths, default=0) <= WORD_STEPS else LINE_STEPS)
    root = os.path.commonpath([sample.image_path.absolute().parent for sample in samples])
    images: list[JsonObject] = []
    annotations: list[JsonObject] = []
    for image_id, sample in enumerate(samples, 1):
        width, height = read_image_size(sample.image_path)
        name = sample.image_path.absolute().relative_to(root).as_posix()
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for annotation in sample.annotations:
            origin, size = annotation.box[:2], annotation.box[2:] - annotation.box[:2]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": 1,
                    "iscrowd": int(annotation.text is None),
                    "bbox": np.round([*origin, *size], 2).tolist(),
                    "area": round(float(size.prod()), 2),
                    "bezier_pts": annotation.get_outline(order).round(2).ravel().tolist(),
                    "rec": class_ids.encode(annotation.text or "", steps),
                    "text": annotation.text or ILLEGIBLE_MARKER,
                }
            )
    categories = [{"id": 1, "name": "text"}]
    lists = {"categories": categories, "images": images, "annotations": annotations}
    # The file is ASCII, because AdelaiDet opens it in the locale's encoding. One item per line.
    parts = (f'"{key}": [\n' + ",\n".join(map(json.dumps, items)) for key, items in lists.items())
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("{" + "\n],\n".join(parts) + "\n]}\n")
