from collections import Counter
from itertools import islice
from random import Random

import cv2
import numpy as np
import pytest

from abc_edge.errors import DataError
from abc_edge.synthesis import crops
from abc_edge.synthesis.bending import map_strip_to_scene
from abc_edge.synthesis.patches import Patch, TextLine
from abc_edge.synthesis.styles import DEFAULT_STYLE_WEIGHTS, STYLES


def generate_crops(resources, count, *arguments, **options):
    return list(
        islice(crops.generate_line_crops(resources, Random(0), *arguments, **options), count)
    )


def test_crops_are_reproducible_and_cover_every_style(resources):
    first, second = (generate_crops(resources, 400, order=4, max_length=20) for _ in range(2))
    assert {crop.style for crop in first} == set(DEFAULT_STYLE_WEIGHTS)
    for crop, repeated in zip(first, second, strict=True):
        assert crop.text == repeated.text and np.array_equal(crop.image, repeated.image)
        assert 0 < len(crop.text) <= 20 and crop.outline.shape == (10, 2)
        corners = crop.outline[[0, 4, 5, 9]]
        assert (corners > 0).all() and (corners < crop.image.shape[1::-1]).all()


def test_style_weights_are_crop_frequencies(resources):
    counts = Counter(crop.style for crop in generate_crops(resources, 400, {"plate": 3, "page": 1}))
    assert set(counts) == {"plate", "page"} and 270 < counts["plate"] < 330
    with pytest.raises(DataError, match="'plates'"):
        generate_crops(resources, 1, {"plates": 1})


def test_characters_outside_the_alphabet_are_labeled_unknown(resources):
    complete, restricted = (
        "".join(
            crop.text for crop in generate_crops(resources, 30, {"plate": 1}, alphabet=alphabet)
        )
        for alphabet in (None, "0123456789")
    )
    assert restricted == "".join(c if c.isdigit() else "\ufffd" for c in complete) != complete


@pytest.mark.parametrize("is_vertical", [False, True])
def test_outline_maps_to_the_line_box(is_vertical, monkeypatch):
    monkeypatch.setattr(crops, "apply_lighting", lambda image, *_: image)
    monkeypatch.setattr(crops, "degrade_image", lambda image, *_: image)
    # The first two channels hold each pixel's x and y.
    image = np.dstack([*np.mgrid[:250, :250][::-1], np.zeros((250, 250))]).astype(np.uint8)
    line = TextLine([("a", (60, 50, 90, 200) if is_vertical else (50, 60, 200, 90))], is_vertical)
    along, across = np.meshgrid(np.arange(57, 200, 15), np.arange(64.5, 90, 10))
    expected = np.dstack([across[::-1], along] if is_vertical else [along, across])
    for seed in range(60):
        crop, outline = crops.capture_line(
            Patch(image, [line]), line, STYLES["sign"], 3, Random(seed)
        )
        sampled = cv2.remap(crop, map_strip_to_scene(outline, 3, 10), None, cv2.INTER_LINEAR)
        error = np.abs(sampled[..., :2] - expected)
        # Perspective shifts pixels along the line only.
        assert error[..., int(not is_vertical)].max() <= 1.5 and error.max() < 12
