from random import Random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from abc_edge import bezier_align
from abc_edge.bezier import fit_box
from abc_edge.synthesis import bending


@given(st.integers(0, 2**32), st.integers(3, 5))
def test_bezier_align_inverts_the_band_warp(seed, order):
    band = bending.sample_band(300, 50, order, True, Random(seed)) + 200
    coordinates = bending.map_scene_to_strip(band, (400, 400), (100, 250))
    image = (
        np.dstack([coordinates + 0.5, coordinates[..., 0]]).clip(0, 255).round().astype(np.uint8)
    )
    crop = bezier_align(image, [bending.extract_box_outline(band, 0.2, 0.2, 0.8, 0.8)], 20, 50)[0]
    expected = np.dstack(np.meshgrid(np.arange(51.5, 200, 3), np.arange(21.5, 80, 3)))
    assert np.abs(crop[..., :2] - expected).max() < 1


@given(st.floats(70, 900), st.sampled_from([1, -1]))
def test_bezier_align_inverts_the_circular_warp(radius, direction):
    strip = np.add(*np.mgrid[:60, :180]).astype(np.uint8)
    warped, outlines = bending.bend_around_circle(
        strip, fit_box(30, 10, 130, 50)[None], direction * radius
    )
    crop = bezier_align(warped[..., None], outlines, 10, 25)[0, ..., 0]
    assert np.abs(crop - np.add(*np.mgrid[11.5:50:4, 31.5:130:4])).max() < 1.5
