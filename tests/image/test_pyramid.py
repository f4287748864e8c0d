from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.image.pyramid import MAX_TILE_SIZE, generate_levels, split_into_tiles
from abc_edge.image.resizing import PADDING_VALUE, Box, resize_image


def compute_centroid(level):
    """Return the centroid of the pixels that are brighter than the padding, in image pixels."""
    mass = level.image[..., 0] - float(PADDING_VALUE)
    centroid = (np.indices(mass.shape)[::-1] * mass).sum((1, 2)) / mass.sum() + 0.5
    return (centroid + level.origin) * level.scale


@pytest.mark.parametrize(("height", "width"), [(333, 500), (1081, 1921), (3000, 4001)])
def test_each_level_maps_to_image_coordinates(height, width):
    image = np.full((height, width, 3), PADDING_VALUE, np.uint8)
    top, left = height // 2, width * 2 // 3
    image[top : top + 100, left : left + 100] = 255
    for level in islice(generate_levels(image, Box(0, 0, width, height), 640, 32, resize_image), 5):
        assert not np.remainder(level.image.shape[:2], 32).any()
        np.testing.assert_allclose(compute_centroid(level), (left + 50, top + 50), atol=1)


@given(st.integers(0, 300), st.integers(0, 200), st.integers(64, 500))
def test_level_of_a_region_maps_to_image_coordinates(left, top, size):
    image = np.full((600, 800, 3), PADDING_VALUE, np.uint8)
    image[250:290, 330:370] = 255
    level = next(generate_levels(image, Box(left, top, 401, 333), size, 32, resize_image))
    np.testing.assert_allclose(compute_centroid(level), (350, 270), atol=1.5)


@given(st.integers(1, 5000), st.integers(1, 2600))
def test_tiles_cover_each_pixel_once(width, height):
    def resize_shape(_, plan):
        return np.broadcast_to(0, (*plan.padded_size[::-1], 3))

    size = max(width, height, 32)
    level = next(generate_levels(None, Box(0, 0, width, height), size, 32, resize_shape))
    tiles = split_into_tiles(level, 32, resize_shape)
    assert sum(np.prod(np.subtract(t.extent, t.margin)) for t in tiles) == np.prod(level.extent)
    assert len({tuple(np.add(t.origin, t.margin)) for t in tiles}) == len(tiles)
    assert all(max(t.image.shape) <= MAX_TILE_SIZE and not t.image.shape[1] % 32 for t in tiles)
