import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.bezier import change_order, to_polygon
from abc_edge.runtime.pipelines.edge.stacking import (
    find_stacked_runs,
    insert_letters,
    make_cells,
    orient_downward,
)
from abc_edge.runtime.pipelines.records import Detections

STACKED, BLANK = 2, 3


def make_logits(path):
    """Return logits whose last channel is a query that exceeds them all."""
    return np.column_stack([9 * np.eye(BLANK + 1)[path], 50 + np.arange(len(path))])


@given(st.floats(0, 7), st.floats(20, 60))
def test_cells_are_upright_squares_of_a_column(angle, pitch):
    def rotate(points):
        cos, sin = np.cos(angle), np.sin(angle)
        return np.array(points) @ [[cos, sin], [-sin, cos]]

    # A column from top to bottom, 20 wide, with a margin of 2 on each side.
    outline = change_order(rotate([(12, 0), (12, 3 * pitch), (-12, 3 * pitch), (-12, 0)]), 3)
    cells = make_cells(outline, np.array([1, 3, 5]) / 6, 0.1)
    square = np.array([(-10, -10), (10, -10), (10, 10), (-10, 10)])
    expected = [rotate(square + np.array([0, (index + 0.5) * pitch])) for index in range(3)]
    np.testing.assert_allclose(to_polygon(cells, 2), expected, atol=1e-6)


def test_each_stacked_run_becomes_the_central_letter_of_its_cell():
    logits = make_logits([STACKED, STACKED, BLANK, 0, BLANK, STACKED])
    runs = find_stacked_runs(logits, STACKED, BLANK)
    assert runs.tolist() == [[0, 2], [5, 6]]
    # A neighboring column shows at the edge of each cell.
    cells = [make_logits([1 - c, *[BLANK] * 4, c, *[BLANK] * 6]) for c in (1, 0)]
    actual = insert_letters(logits, runs, cells, STACKED, BLANK)
    assert actual[:, : BLANK + 1].argmax(1).tolist() == [1, 1, BLANK, 0, BLANK, 0]
    assert actual[:, -1].tolist() == [55, 55, 52, 53, 54, 55]


def test_only_upward_outlines_are_reversed():
    box = np.array([0, 50, 50 + 10j, 10j])
    corners = np.outer(np.exp(1j * np.radians([0, -45, -85, -95, 90])), box)
    outlines = change_order(np.stack([corners.real, corners.imag], 2), 3)
    oriented = orient_downward(Detections(outlines, np.ones(5))).outlines
    angles = np.angle((oriented[:, 3] - oriented[:, 0]) @ [1, 1j], deg=True)
    np.testing.assert_allclose(angles, [0, -45, 95, 85, 90], atol=1e-6)
