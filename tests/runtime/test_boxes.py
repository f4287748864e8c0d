"""`Spotter.detect`, `recognize` and `spot_batch`."""

import io
import json
from itertools import repeat

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shapely import Polygon

from abc_edge import ImageError, OptionError, Spotter, group_lines
from abc_edge.bezier import to_polygon
from abc_edge.runtime.boxes import convert_boxes
from tests.support.environment import SAMPLE_TEXTS, get_texts
from tests.support.images import PAGE_TEXTS, render_page
from tests.support.text_images import render_texts

IMAGE = render_texts((640, 240), 56, ("NORTH GATE", (240, 60)), ("4729", (240, 180)))
LINE_BOX, NUMBER_BOX, BLANK_BOX = (55, 28, 425, 92), (165, 148, 315, 212), (450, 150, 620, 210)


def compute_iou(first, second):
    first, second = Polygon(first), Polygon(second)
    return (first & second).area / (first | second).area


@pytest.mark.unsanitized
@given(st.floats(-60, 60), st.integers(1, 4), st.integers(0, 15), st.booleans())
def test_polygon_of_any_start_and_winding_keeps_its_shape(angle, segment_count, start, is_reversed):
    x = np.linspace(0, 200, segment_count + 1)
    points = np.r_[np.c_[x, 0 * x], np.c_[x[::-1], 0 * x + 40]]
    points = points @ cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2]
    (outline,) = convert_boxes([np.roll(points[:: -1 if is_reversed else 1], start, 0)], 3)
    assert compute_iou(to_polygon(outline), points) > 0.99


def test_detections_outline_the_words_and_are_recognized(spotter, sample):
    detections = spotter.detect(sample)
    scores = [detection.score for detection in detections]
    assert scores == sorted(scores, reverse=True) and 0 < scores[-1] <= scores[0] <= 1
    assert json.loads(json.dumps(detections[0].to_dict())).keys() == {"score", "polygon", "bezier"}
    for word in spotter(sample):
        assert max(compute_iou(word.polygon, item.polygon) for item in detections) > 0.6
    words = spotter.recognize(sample, [detection.bezier for detection in detections])
    assert get_texts(word for word in words if word.text) == SAMPLE_TEXTS
    assert np.array_equal([word.bezier for word in words], [item.bezier for item in detections])
    assert spotter.detect(np.zeros((3, 50), np.uint8)) == []


def test_boxes_of_every_form_are_read_in_order(spotter):
    left, top, right, bottom = NUMBER_BOX
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    line, _ = group_lines(spotter(IMAGE))
    boxes = [LINE_BOX, BLANK_BOX, corners, corners[::-1, None], line, line.words[1]]
    expected = ["NORTH GATE", "", "4729", "4729", "NORTH GATE", "GATE"]
    assert [word.text for word in spotter.recognize(IMAGE, boxes)] == expected
    words = spotter.recognize(IMAGE, np.float32([LINE_BOX, NUMBER_BOX]), allow="0-9")
    assert [word.text for word in words] == ["", "4729"]
    assert spotter.recognize(IMAGE, np.empty((0, 4))) == []


def test_whole_image_is_the_default_box(spotter):
    left, top, right, bottom = NUMBER_BOX
    (word,) = spotter.recognize(Image.fromarray(IMAGE[top:bottom, left:right]))
    assert word.text == "4729" and np.allclose(word.polygon.max(0), (150, 64))


@pytest.mark.filterwarnings("error")
def test_degenerate_or_outside_box_gives_an_empty_word(spotter):
    boxes = [(9, 9, 9, 9), (0, 60, 640, 60), (900, 0, 990, 50), (-9e6, -9e6, 9e6, 9e6)]
    words = spotter.recognize(IMAGE, [*boxes, [(5, 5)] * 8, [(0, 0), (5, 5), (9, 9)]])
    assert [(word.text, word.score) for word in words] == [("", 0)] * 6
    assert spotter.recognize(np.zeros((1, 1), np.uint8))[0].text == ""


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        (NUMBER_BOX, r"pass one box as \[box\]"),
        ("rgb", "got str"),
        ([NUMBER_BOX, (165, 148, 150, 64)], r"boxes\[1\].*not a width and a height"),
        ([(1, 2, 3, 4, 0.9)], r"got shape \(5,\)"),
        ([(0, 0, np.nan, 9)], "finite"),
        ([{"x": 1}], r"boxes\[0\] must be"),
        (repeat(NUMBER_BOX), "limit of 10,000"),
    ],
)
def test_invalid_box_error_names_the_cause(spotter, boxes, message):
    with pytest.raises(OptionError, match=message):
        spotter.recognize(IMAGE, boxes)


def test_batch_equals_single_calls(tmp_path):
    spotter = Spotter(size=160, threads=2)
    pages = [render_page(text, (300 + 20 * i, 120)) for i, text in enumerate(PAGE_TEXTS)]
    pages[0].save(tmp_path / "a.png")
    pages[1].save(file := io.BytesIO(), "PNG")
    kinds = [tmp_path / "a.png", file, file.getvalue(), pages[2], np.zeros((2, 2), np.uint8)]
    expected = [[word.to_dict() for word in spotter(image)] for image in kinds]
    results = spotter.spot_batch(iter(kinds * 4))
    assert [[word.to_dict() for word in words] for words in results] == expected * 4
    results = spotter.spot_batch(pages, lexicon=["Third"])
    assert list(map(get_texts, results)) == [[], [], ["Third"]] and spotter.spot_batch([]) == []


@pytest.mark.parametrize(
    ("images", "message"),
    [(IMAGE, "got one ndarray"), ("a.png", "got one str"), ([IMAGE, b"x"], r"images\[1\]: ")],
    ids=["array", "path", "damaged"],
)
def test_invalid_batch_error_names_the_cause(spotter, images, message):
    with pytest.raises(ImageError, match=message):
        spotter.spot_batch(images)


@pytest.mark.unsanitized
@pytest.mark.parametrize("backend", ["reference", "onnxruntime"])
def test_other_backend_detects_recognizes_and_batches(backend):
    spotter, pages = Spotter(backend=backend, size=160), list(map(render_page, PAGE_TEXTS[:2]))
    assert get_texts(spotter.recognize(pages[0], spotter.detect(pages[0]))) == ["FIRST"]
    assert list(map(get_texts, spotter.spot_batch(pages))) == [["FIRST"], ["SECOND"]]
