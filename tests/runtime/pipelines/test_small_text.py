"""The regions of the small-text stage, against OpenCV's connected components."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.bezier import fit_box
from abc_edge.runtime.pipelines.edge.small_text import compute_region_boxes


@given(st.integers(0, 2**32), st.integers(0, 30))
def test_regions_are_the_components_of_the_blocks_near_outlines(seed, count):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(-100, 700, (count, 2))
    corners = np.stack([starts, starts + rng.uniform(1, 60, (count, 2))], axis=1)
    mask = np.zeros((15, 20), np.uint8)
    for first, last in ((corners + np.array([[-8], [8]])) // 32).astype(int).tolist():
        cv2.rectangle(mask, first, last, 1, cv2.FILLED)
    expected = 32 * cv2.connectedComponentsWithStats(mask, connectivity=4)[2][1:, :4]
    outlines = np.array([fit_box(*box.flat) for box in corners]).reshape(-1, 8, 2)
    assert sorted(compute_region_boxes(outlines, (640, 480), 1)) == sorted(
        map(tuple, expected.tolist())
    )
