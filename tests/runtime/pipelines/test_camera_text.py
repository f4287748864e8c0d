"""Rotated, small, stacked and numeric text, through the shipped models."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge import Spotter, Word
from abc_edge.image.resizing import rotate_image
from abc_edge.runtime.pipelines.edge.orientation import undo_rotation
from tests.support.environment import SAMPLE_TEXTS, SHIPPED_MODELS, get_texts
from tests.support.text_images import render_texts


@pytest.mark.parametrize("model", SHIPPED_MODELS)
@pytest.mark.parametrize(("quarter_turns", "angle"), [(0, 0), (1, -90), (2, 180), (3, 90)])
def test_rotated_image_is_read_and_its_angle_reported(model, sample, quarter_turns, angle):
    rotated = np.rot90(sample, quarter_turns)
    words = Spotter(model)(rotated)
    assert get_texts(words) == SAMPLE_TEXTS
    (word,) = (word for word in words if word.text == "Espresso")
    assert abs((word.angle - angle + 180) % 360 - 180) < 4
    assert word.to_dict()["angle"] == round(word.angle, 1)
    assert get_texts(Spotter(model)(word.crop(rotated, margin=0.3))) == ["Espresso"]


@given(st.integers(1, 3), st.integers(0, 6), st.integers(0, 4))
def test_undo_rotation_maps_to_the_original_pixel(quarter_turns, x, y):
    image = np.zeros((5, 7), np.uint8)
    image[y, x] = 1
    points = np.argwhere(rotate_image(image, quarter_turns))[:, ::-1] + 0.5
    word = undo_rotation(Word("a", 1, points, points, 1, (1,)), quarter_turns, 7, 5)
    np.testing.assert_allclose([word.polygon, word.bezier], [[(x + 0.5, y + 0.5)]] * 2)


def test_vertical_word_among_horizontal_words_is_read(spotter, sample):
    image = sample.copy()
    image[150:450, 40:130] = np.rot90(render_texts((300, 90), 48, ("Library", (150, 45))), -1)
    angles = {word.text: word.angle for word in spotter(image)}
    assert abs(angles["Library"] - 90) < 5 and abs(angles["Espresso"]) < 5


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_single_character_is_a_word(model):
    spotter = Spotter(model)
    for character, height in zip("379AK", (50, 200, 90, 60, 120), strict=True):
        assert get_texts(spotter(render_texts((640, 480), height, (character, (250, 200))))) == [
            character
        ]


def test_stacked_letters_are_read_downwards(spotter):
    letters = ((letter, (320, 100 + 52 * i)) for i, letter in enumerate("HOTEL"))
    (word,) = spotter(render_texts((640, 480), 48, *letters))
    assert word.text == "HOTEL" and abs(word.angle - 90) < 5


def test_small_text_pass_finds_more_words(spotter):
    lines = ["keep this side facing upward", "store below twenty degrees", "made from clean paper"]
    image = render_texts(
        (1920, 1080), 16, *((t, (1400, 700 + 24 * i)) for i, t in enumerate(lines))
    )
    expected, model = set(" ".join(lines).split()), spotter.model
    single_pass = Spotter(replace(model, detection=model.detection.replace(small_text_height=0)))
    refined_count, single_pass_count = (
        len(expected.intersection(get_texts(s(image)))) for s in (spotter, single_pass)
    )
    assert refined_count >= 11 and single_pass_count <= refined_count - 4
    assert not model.detection.with_size(320).small_text_height


@pytest.mark.parametrize(
    "text",
    [
        "$1,249.99",
        "2027-01-05",
        "31.12.2026",
        "SN-4471902",
        pytest.param(
            "7/4/2025",
            marks=pytest.mark.xfail(
                strict=True, reason="the default model reads this font's narrow slash as 1"
            ),
        ),
    ],
)
def test_codes_are_read_whole(spotter, text):
    image = cv2.GaussianBlur(render_texts((640, 480), 36, (text, (320, 240))), (0, 0), 0.8)
    assert get_texts(spotter(image)) == [text]


def test_long_code_is_one_word(spotter):
    text = "7Q4X9-KD28M-3RT6W-H5N2Z-" * 3 + "B8F4"
    assert get_texts(spotter(render_texts((1600, 400), 30, (text, (800, 200))))) == [text]


@pytest.mark.parametrize("length", [20, 26, 32, 40])
def test_long_code_without_separators_is_not_returned_in_parts(spotter, length):
    text = "DL8E3MRK47WF9HVE6B3KH2KPTEA5CPX7UM8NW3HA"[:length]
    assert get_texts(spotter(render_texts((1280, 720), 32, (text, (640, 360))))) == [text]


def test_small_text_in_4k_is_found_by_default(spotter):
    image = render_texts((3840, 2160), 26, ("Loading zone", (3000, 500)))
    assert get_texts(spotter(image)) == ["Loading", "zone"]


def test_tiles_find_small_words_in_4k_across_their_seams(sample):
    image = np.full((2160, 3840, 3), 120, np.uint8)
    image[1000:1200, 1650:2050] = cv2.resize(sample, (400, 200), interpolation=cv2.INTER_AREA)
    words = Spotter(tile=True)(image)
    assert get_texts(words) == SAMPLE_TEXTS
    points = np.concatenate([word.polygon for word in words])
    assert (points > (1650, 1000)).all() and (points < (2050, 1200)).all()
