"""Datasets of cropped words: each line of `labels.tsv` has an image path, a tab and a text."""

import re
from pathlib import Path

import numpy as np

from abc_edge.bezier import fit_box
from abc_edge.datasets.annotations import parse_text
from abc_edge.datasets.layouts import find_entry
from abc_edge.datasets.loading import Split, select_split
from abc_edge.datasets.text_files import locate_errors, read_lines, unquote_cell
from abc_edge.errors import DataError
from abc_edge.image.io import IMAGE_SUFFIXES
from abc_edge.utils.schema import require

_TABLE_NAME = "labels.tsv"
_IMAGE_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})\\b", re.IGNORECASE)
# A comma or a semicolon may replace the tab. Columns after a second tab are ignored.
_ROW = re.compile(rf'\s*"?([^\t]+?{_IMAGE_SUFFIX.pattern})"? *[\t,;]([^\t]*)', re.IGNORECASE)


def find_crop_table(source: Path) -> Path | None:
    """Return the `labels.tsv` that `source` is or holds, or None."""
    is_table = source.name.lower() == _TABLE_NAME and source.is_file()
    return source if is_table else find_entry(source, _TABLE_NAME)


def load_word_crops(source: Path, split: Split = "all") -> list[tuple[Path, str]]:
    """Return (image path, text) for each legible crop of `split`. Raises DataError."""
    table = find_crop_table(source)
    if table is None:
        raise DataError(f"{source}: expected a directory of word crops with a {_TABLE_NAME}")
    crops: list[tuple[Path, str | None]] = []
    for line_number, line in read_lines(table):
        row = _ROW.match(line)
        if not row and not crops and not _IMAGE_SUFFIX.search(line):
            continue  # A title or a header.
        name, text = (row[1], unquote_cell(row[2].strip())) if row else ("", "")
        image_path = table.parent / name.replace("\\", "/")
        with locate_errors(table, line_number):
            require(bool(text), f"expected an image path, a tab and a text, got {line[:60]!r}")
            require(image_path.is_file(), f"the image {name[:200]} is missing")
            crops.append((image_path, parse_text(text)))
    if not crops:
        raise DataError(f"{table}: expected an image path, a tab and a text on each line")
    return [(image_path, text) for image_path, text in select_split(crops, split) if text]


def make_crop_outline(image: np.ndarray, order: int = 3) -> np.ndarray:
    """Return the control points (2 * order + 2, 2) of the word in a crop, without its margins."""
    height, width = image.shape[:2]
    margin = min(0.14 * height, 0.2 * width)
    return fit_box(margin, 0.08 * height, width - margin, 0.92 * height, order)
