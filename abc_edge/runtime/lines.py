"""Grouping of words into lines, in reading order.

Points and directions are complex numbers, x + iy, so that division by a direction rotates.
"""

from collections.abc import Iterable

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.bezier.linking import compute_centerlines, link_outlines, normalize_vectors
from abc_edge.runtime.columns import WordBox, find_sections
from abc_edge.runtime.results import Line, Word
from abc_edge.text.bidi import is_right_to_left

# The gap between consecutive words along the line, in word heights.
_MAX_GAP = 1.6


def group_lines(words: Iterable[Word]) -> list[Line]:
    """Group `words` into lines, which may be curved.

    Lines are ordered from top to bottom after the page's skew is removed. Columns of running text
    are read one after another, and other lines that lie side by side, as in a table, across. Both
    go from left to right, or from right to left if they hold a right-to-left script.
    """
    words = list(words)
    if not words:
        return []
    outlines = np.array([word.bezier for word in words])
    centerlines, heights = compute_centerlines(outlines)
    chains = link_outlines(outlines, _MAX_GAP).to_lists()
    page_direction = normalize_vectors((centerlines[:, -1] - centerlines[:, 0]).sum())
    centers = [centerlines[chain].mean() / page_direction for chain in chains]

    rows: list[list[int]] = []
    for index in sorted(range(len(chains)), key=lambda i: centers[i].imag):
        half_height = heights[chains[index]].mean() / 2
        if not rows or (centers[index] - centers[rows[-1][0]]).imag > half_height:
            rows.append([])
        rows[-1].append(index)
    for row in rows:
        row.sort(key=lambda index: centers[index].real)

    points = to_polygon(outlines, 3) @ [1, 1j] / page_direction
    bounds = [*_compute_range(points.real), *_compute_range(points.imag), heights]
    values = np.column_stack(bounds).tolist()
    boxes = [
        [
            WordBox._make((*values[i], words[i].text, i, index, row_index))
            for index in row
            for i in chains[index]
        ]
        for row_index, row in enumerate(rows)
    ]
    lines = []
    for row_indices, columns in find_sections(boxes):
        if columns:
            column_words = [[words[i] for i in column] for column in columns]
            rtl_count = sum(is_right_to_left(word.text) for c in column_words for word in c)
            for column in column_words[:: -1 if 2 * rtl_count > sum(map(len, columns)) else 1]:
                lines += group_lines(column)
            continue
        for row_index in row_indices:
            direction = -1 if any(is_right_to_left(box.text) for box in boxes[row_index]) else 1
            for index in rows[row_index][::direction]:
                lines.append(Line(tuple(words[i] for i in chains[index][::direction])))
    return lines


def _compute_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values.min(1), values.max(1)
