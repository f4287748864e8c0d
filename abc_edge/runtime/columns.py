"""Detection of text columns, which are read one after another, unlike the columns of a table."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

# In word heights. A gutter is free of words in all rows of its section.
_MIN_GUTTER_WIDTH, _MAX_ROW_GAP = 0.8, 3.0
# A gutter inside lines needs more rows, because the spaces of two rows can align by coincidence.
_MIN_COLUMN_LINES, _MIN_SPLIT_COLUMN_LINES = 2, 3
# In word heights. From this width one word counts as running text, for scripts without spaces.
_MIN_PROSE_WIDTH = 7.0
_MAX_PROSE_DIGIT_FRACTION = 0.25


class WordBox(NamedTuple):
    """The bounding box of a word on the deskewed page."""

    left: float
    right: float
    top: float
    bottom: float
    height: float
    """The height of the word itself, which is less than that of its box if it is curved."""
    text: str
    word_index: int
    line_index: int
    row_index: int


class Section(NamedTuple):
    """Consecutive rows."""

    row_indices: range
    columns: list[list[int]]
    """The word indices of each text column from left to right, or none if rows are read across."""


class _Strip(NamedTuple):
    """The horizontal extent of the words between two gutters."""

    left: float
    right: float


def find_sections(rows: Sequence[Sequence[WordBox]]) -> Iterator[Section]:
    """Partition `rows`, which are ordered from top to bottom."""
    start = unassigned = 0
    while start < len(rows):
        stop, strips = _extend_section(rows, start)
        if columns := _find_text_columns(rows[start:stop], strips):
            # One column can begin above the others.
            while start > unassigned and _can_prepend(rows[start - 1], rows[start], strips):
                start -= 1
                for box in rows[start]:
                    columns[_find_strip(strips, box)].append(box)
            yield Section(range(unassigned, start), [])
            yield Section(range(start, stop), [[box.word_index for box in c] for c in columns])
            unassigned = stop
        start = stop
    yield Section(range(unassigned, len(rows)), [])


def _extend_section(rows: Sequence[Sequence[WordBox]], start: int) -> tuple[int, list[_Strip]]:
    """Return the end of the rows from `start` that share a gutter, and their strips."""
    min_gutter = _MIN_GUTTER_WIDTH * median(box.height for box in rows[start])
    strips, stop = _merge_strips([], rows[start], min_gutter), start + 1
    while stop < len(rows) and _are_adjacent(rows[stop - 1], rows[stop]):
        merged = _merge_strips(strips, rows[stop], min_gutter)
        # A title or a page number that is centered in the gutter belongs to neither column.
        if len(merged) < 2 or _is_in_gutter(rows[stop], strips, merged):
            break
        if stop == start + 1 and _is_in_gutter(
            rows[start], _merge_strips([], rows[stop], 0), merged
        ):
            break
        strips, stop = merged, stop + 1
    return stop, strips


def _merge_strips(
    strips: Sequence[_Strip], row: Sequence[WordBox], min_gutter: float
) -> list[_Strip]:
    merged: list[_Strip] = []
    for left, right in sorted([*strips, *(box[:2] for box in row)]):
        if merged and left - merged[-1].right < min_gutter:
            merged[-1] = _Strip(merged[-1].left, max(right, merged[-1].right))
        else:
            merged.append(_Strip(left, right))
    return merged


def _is_in_gutter(row: Sequence[WordBox], strips: list[_Strip], merged: list[_Strip]) -> bool:
    """Return whether all of `row` lies between two of `strips`, and joins neither in `merged`."""
    index = _find_strip(merged, row[0])
    left, right = merged[index]
    return (
        0 < index < len(merged) - 1
        and all(left <= box.left <= right for box in row)
        and not any(left <= strip.left <= right for strip in strips)
    )


def _find_strip(strips: Sequence[_Strip], box: WordBox) -> int:
    """Return the index of the last strip that begins left of the center of `box`, or else 0."""
    return max(bisect(strips, (box.left + box.right) / 2, key=lambda strip: strip.left) - 1, 0)


def _are_adjacent(upper: Sequence[WordBox], lower: Sequence[WordBox]) -> bool:
    gap = min(box.top for box in lower) - max(box.bottom for box in upper)
    return gap < _MAX_ROW_GAP * lower[0].height


def _can_prepend(row: Sequence[WordBox], next_row: Sequence[WordBox], strips: list[_Strip]) -> bool:
    """Return whether `row` lies within one of `strips`, up to a word height."""
    left, right = strips[_find_strip(strips, row[0])]
    return _are_adjacent(row, next_row) and all(
        left - box.height < box.left and box.right < right + box.height for box in row
    )


def _find_text_columns(
    rows: Sequence[Sequence[WordBox]], strips: list[_Strip]
) -> list[list[WordBox]]:
    """Return the words of each strip, or nothing unless all strips hold running text."""
    if len(strips) < 2 or len(rows) < _MIN_COLUMN_LINES:
        return []
    columns: list[list[WordBox]] = [[] for _ in strips]
    for row in rows:
        for box in row:
            columns[_find_strip(strips, box)].append(box)
    line_indices = [{box.line_index for box in column} for column in columns]
    splits_lines = sum(map(len, line_indices)) > len(set().union(*line_indices))
    min_line_count = _MIN_SPLIT_COLUMN_LINES if splits_lines else _MIN_COLUMN_LINES
    for column in columns:
        lines = [list(boxes) for _, boxes in groupby(column, lambda box: box.row_index)]
        if len(lines) < min_line_count or 2 * sum(map(_is_prose, lines)) <= len(lines):
            return []
    return columns


def _is_prose(line: Sequence[WordBox]) -> bool:
    """Return whether `line` is running text, and not a table's value or a form's field name."""
    text = "".join(box.text for box in line)
    digit_count, letter_count = sum(map(str.isdigit, text)), sum(map(str.isalpha, text))
    return (
        (len(line) > 1 or line[0].right - line[0].left > _MIN_PROSE_WIDTH * line[0].height)
        and digit_count < _MAX_PROSE_DIGIT_FRACTION * (digit_count + letter_count)
        and ":" not in (text[0], text[-1])
    )
