"""One word per line, as `x1,y1,x2,y2,...,text`: the format of ICDAR and of CTW1500's text files."""

import re
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from abc_edge.datasets.annotations import UNKNOWN_TEXT, Annotation, make_annotation
from abc_edge.datasets.text_files import locate_errors, read_lines, unquote_cell

# Leading zeros are excluded: in "100,000" the second field belongs to the text.
_NUMBER = r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
COORDINATE_PATTERN = rf'(?:{_NUMBER}|"{_NUMBER}")'
_COORDINATE = re.compile(rf"\s*{COORDINATE_PATTERN}\s*")
_GROUPED_NUMBER = re.compile(r"\d{1,3}(,\d{3}){2,}(\.\d+)?")
_SEPARATOR = re.compile(r"[,;\t]")
_SPACE_SEPARATED_START = re.compile(rf"(?:{_NUMBER} +){{4}}")
_HEADER = re.compile(r"\W*(x_?\d?|x_?min|left)\W+(y_?\d?|y_?min|top)\b", re.IGNORECASE)
_CTW1500_TEXT_PREFIX = "####"


def parse_row(line: str) -> Annotation:
    """Parse one row. Raises ValueError.

    The separator is a comma, a semicolon, a tab or a space, and may also occur in the text.
    """
    separator = _detect_separator(line)
    line = re.sub(" +", " ", line)
    fields = strip_empty_fields(line).split(separator)
    if untranscribed := _parse_box_with_offsets(fields):
        return untranscribed
    is_polygon = len(fields) % 2 == 0 and all(map(_COORDINATE.fullmatch, fields))
    if is_polygon and line.strip(" ") == separator.join([*fields, separator]):
        return make_annotation(_to_points(fields), separator)  # The text is the separator itself.
    coordinate_count = _count_coordinates(fields)
    text = unquote_cell(separator.join(fields[coordinate_count:]).strip())
    text = text.removeprefix(_CTW1500_TEXT_PREFIX) or text
    is_legible = bool(text.strip("#"))
    if coordinate_count < (4 if is_legible else 2):
        raise ValueError(f"expected x1,y1,x2,y2,...,text, got {line[:60]!r}")
    text_fields = fields[coordinate_count:]
    ends_in_point = len(text_fields) == 2 and all(map(_COORDINATE.fullmatch, text_fields))
    if not text or (ends_in_point and not _is_last_point_outlier(fields)):
        raise ValueError(
            f'{line[:60]!r} has no text; write ### if it is illegible, and quote one like "1,250"'
        )
    return make_annotation(_to_points(fields[:coordinate_count]), text)


def read_rows(path: Path, parse: Callable[[str], Annotation] = parse_row) -> list[Annotation]:
    """Return one annotation per row, as parsed by `parse`."""
    annotations = []
    for line_number, line in read_data_lines(path):
        with locate_errors(path, line_number):
            annotations.append(parse(line))
    return annotations


def read_data_lines(path: Path) -> list[tuple[int, str]]:
    """Return (line number, line) for each row, without the header and the title above it."""
    lines = read_lines(path)
    for index, (_, line) in enumerate(lines):
        if _HEADER.match(line):
            lines = lines[index + 1 :]
        if _HEADER.match(line) or _COORDINATE.match(line):
            break
    # One text may end in the separator. If all rows do, it is a row terminator.
    if len(lines) > 1 and all(line.endswith(_detect_separator(line)) for _, line in lines):
        return [(line_number, line[:-1]) for line_number, line in lines]
    return lines


def strip_empty_fields(line: str) -> str:
    """Remove a spreadsheet's padding from a row. A single final separator belongs to the text."""
    separator = _detect_separator(line)
    return re.sub(f"(?<!{separator}){separator}{{2,}}$", "", line.strip(" "))


def _count_coordinates(fields: list[str]) -> int:
    """Return the number of leading fields that belong to the polygon, which is even."""
    count = 0
    while count < len(fields) - 1 and _COORDINATE.fullmatch(fields[count]):
        count += 1
    count -= count % 2
    # A text such as 1,2,3 looks like more points, all far from the convex quadrilateral before it.
    if count > 8 and all(map(_COORDINATE.fullmatch, fields[count:])):
        points = _to_points(fields[:count])
        is_convex = cv2.isContourConvex(points[:4].clip(-1e9, 1e9).astype(np.float32))
        if is_convex and _are_outliers(points, 4, margin_fraction=1):
            return 8
    is_grouped_number = _GROUPED_NUMBER.fullmatch(",".join(fields[count - 2 :]).strip())
    if count >= 10 and is_grouped_number and _is_last_point_outlier(fields[:count]):
        return count - 2
    return count


def _parse_box_with_offsets(fields: list[str]) -> Annotation | None:
    """Parse a row of CTW1500's first release: a box, 14 offsets from its origin, and no text."""
    if len(fields) != 32 or not all(map(_COORDINATE.fullmatch, fields)):
        return None
    origin, opposite_corner, *offsets = _to_points(fields)
    max_error = np.abs([np.min(offsets, 0), np.max(offsets, 0) - opposite_corner + origin]).max()
    return make_annotation(origin + offsets, UNKNOWN_TEXT) if max_error <= 2 else None


def _detect_separator(line: str) -> str:
    if _SPACE_SEPARATED_START.match(line.lstrip()):
        return " "
    match = _SEPARATOR.search(line)
    return match.group() if match else ","


def _is_last_point_outlier(fields: list[str]) -> bool:
    """Return whether the last two fields are too far from the polygon to be one of its points."""
    return _are_outliers(_to_points(fields), -1, margin_fraction=0.5)


def _are_outliers(points: np.ndarray, start: int, margin_fraction: float) -> bool:
    """Return whether all of `points[start:]` are outside the box around `points[:start]`.

    The box is enlarged on each side by `margin_fraction` of its longer side.
    """
    low, high = points[:start].min(0), points[:start].max(0)
    margin = margin_fraction * (high - low).max()
    return bool(((points[start:] < low - margin) | (points[start:] > high + margin)).any(1).all())


def _to_points(fields: list[str]) -> np.ndarray:
    return np.array([float(field.strip(' \t"')) for field in fields]).reshape(-1, 2)
