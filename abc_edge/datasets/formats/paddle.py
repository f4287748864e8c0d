"""PaddleOCR's `Label.txt`: each line has an image path, a tab and a JSON list of words."""

import json
import re
from pathlib import Path, PureWindowsPath

from abc_edge.datasets.annotations import (
    ILLEGIBLE_MARKER,
    AnnotatedImage,
    Annotation,
    make_annotation,
)
from abc_edge.datasets.json_files import JsonObject, get_field, get_flag, require_object
from abc_edge.datasets.layouts import find_entry
from abc_edge.datasets.text_files import locate_errors, read_lines, unquote_cell
from abc_edge.utils.schema import require

_ROW = re.compile(r"(.+?)[\t ]\[(\s*[]{].*)")
# PaddleOCR ignores "*". PPOCRLabel writes the other two for a box that is not yet transcribed.
_PLACEHOLDERS = ("*", "TEMPORARY", "待识别")


def read_paddle(path: Path, characters: str) -> list[AnnotatedImage]:
    """Return the images of a label file. The format has no class ids, so `characters` is unused."""
    image_directory = find_entry(path.parent, "images") or path.parent
    samples: dict[Path, AnnotatedImage] = {}
    for line_number, line in read_lines(path):
        with locate_errors(path, line_number):
            row = _ROW.fullmatch("\t".join(map(unquote_cell, line.strip().split("\t", 1))))
            if not row:
                raise ValueError(
                    f"expected an image path, a tab and a JSON list, got {line[:60]!r}"
                )
            image_path = _find_image(row[1].strip(), path.parent, image_directory)
            require(image_path not in samples, f"{image_path.name} is also on an earlier line")
            words = map(require_object, json.loads(f"[{row[2]}"))
            samples[image_path] = AnnotatedImage(image_path, list(map(_parse_word, words)))
    return list(samples.values())


def _parse_word(word: JsonObject) -> Annotation:
    points, text = get_field(word, "points"), get_field(word, "transcription")
    is_illegible = get_flag(word, "difficult") or str(text).strip() in _PLACEHOLDERS
    return make_annotation(points, ILLEGIBLE_MARKER if is_illegible else text)


def _find_image(name: str, label_directory: Path, image_directory: Path) -> Path:
    """PPOCRLabel prefixes each path with the directory's name, which may have changed since."""
    path = PureWindowsPath(name)
    for candidate in (
        label_directory / path.as_posix(),
        image_directory / path.name,
        label_directory / ".." / path.as_posix(),
    ):
        if candidate.is_file():
            return candidate
    raise ValueError(f"the image {name[:200]} is missing")
