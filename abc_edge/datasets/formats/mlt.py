"""ICDAR MLT's rows, which have a script column: `x1,y1,x2,y2,x3,y3,x4,y4,script,text`."""

import re
from collections.abc import Sequence
from pathlib import Path

from abc_edge.datasets.annotations import ILLEGIBLE_MARKER, Annotation, make_annotation
from abc_edge.datasets.formats.rows import (
    COORDINATE_PATTERN,
    read_data_lines,
    read_rows,
    strip_empty_fields,
)
from abc_edge.datasets.text_files import unquote_cell

SCRIPTS = (
    "Arabic",
    "Bangla",
    "Chinese",
    "Hindi",
    "Japanese",
    "Korean",
    "Latin",
    "Mixed",
    "None",
    "Symbols",
)
"""The script names of the 2017 and 2019 editions."""

# One separator must delimit all columns, so the text `Latin, America` does not match.
_ROW = re.compile(
    rf"(?P<points>{COORDINATE_PATTERN}(?P<separator> ?[,;\t] ?)"
    rf"(?:{COORDINATE_PATTERN}(?P=separator)){{7}})"
    rf'(?P<quote>"?)(?:{"|".join(SCRIPTS)})(?P=quote)(?P=separator)(?! )(?P<text>.*)'
)


def select_mlt_files(paths: Sequence[Path]) -> list[Path]:
    """Return those of a dataset's text files that have a script column.

    A file has one if a row ends in `script,###`, or if most of its several rows have a script. A
    file whose only row is like `Latin,America` is ambiguous, and follows most other files.
    """
    selected, ambiguous, ordinary_count = [], [], 0
    for path in paths:
        lines = read_data_lines(path)
        texts = [row["text"] for _, line in lines if (row := _match_row(line))]
        if ILLEGIBLE_MARKER in texts or len(texts) > max(len(lines) / 2, 1):
            selected.append(path)
        elif len(texts) == len(lines) == 1:
            ambiguous.append(path)
        elif lines:
            ordinary_count += 1
    return selected + ambiguous if len(selected) >= ordinary_count else selected


def read_mlt(path: Path) -> list[Annotation]:
    """Return one annotation per row, without its script."""
    return read_rows(path, _parse_row)


def _match_row(line: str) -> re.Match[str] | None:
    # In `Symbols,,` the last comma is the text.
    return _ROW.fullmatch(strip_empty_fields(line)) or _ROW.fullmatch(line)


def _parse_row(line: str) -> Annotation:
    if not (row := _match_row(line)):
        raise ValueError(
            f"expected x1,...,y4,script,text like the other rows, got {line[:80]!r}; "
            'if this is not an MLT file, quote texts like "Latin,America"'
        )
    coordinates = row["points"].replace('"', "").split(row["separator"])[:-1]
    return make_annotation(coordinates, unquote_cell(row["text"].strip()) or ILLEGIBLE_MARKER)
