"""The interpretation of labels: their conventions, direction, words and splits."""

from pathlib import Path

import numpy as np
import pytest

from abc_edge.bezier import fit_box, fit_polygon
from abc_edge.text.charsets import PRINTABLE_ASCII
from abc_edge.training.data.conventions import LabelConventions, infer_conventions
from abc_edge.training.data.labels import Labels
from abc_edge.training.data.line_splitting import split_line
from abc_edge.training.data.orientation import LabelOrienter
from abc_edge.training.recognizer.samples import encode_text
from tests.support.text_images import render_texts

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Open", "9:30"], (True, True, True)),
        (["TOTAL 9.50", "CASH"], (False, True, True)),
        (["AB123", "CD456"], (False, False, False)),
        (["ab 123"], (False, False, True)),
        (["AB123"] * 200 + ["ab-123"], (False, False, False)),
    ],
)
def test_conventions_are_inferred_from_the_texts(texts, expected):
    assert infer_conventions(texts) == LabelConventions(*expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("it\u2019s \uff11", "it's 1"), ("\u0416\u0416 \u0416 12\u20bd", "\ufffd 12\ufffd")],
)
def test_run_of_other_characters_is_one_unknown_character(text, expected):
    assert encode_text(text, frozenset(PRINTABLE_ASCII + "\ufffd")) == expected
    assert encode_text(text, frozenset(PRINTABLE_ASCII)) == (
        expected if expected.isascii() else None
    )


@pytest.mark.parametrize("quarter_turns", range(4))
def test_labels_of_a_rotated_image_get_their_reading_direction(quarter_turns):
    """The last label is not what the image shows, as in a script that the model cannot read."""
    items = ("Harbour", (200, 100)), ("Coffee", (200, 200)), ("7", (200, 300))
    image = np.ascontiguousarray(np.rot90(render_texts((400, 400), 48, *items), quarter_turns))
    texts, outlines = ["Harbour", "Coffee", "\u4e03"], []
    for text, half_width, y in zip(texts, (95, 78, 16), (-100, 0, 100), strict=True):
        corners = np.array([-half_width - 22j, half_width + 22j]) + 1j * y
        corners = corners * (-1j) ** quarter_turns + 200 + 200j
        (left, right), (top, bottom) = np.sort([corners.real, corners.imag])
        polygon = [(left, top), (right, top), (right, bottom), (left, bottom)]
        outlines.append(fit_polygon(polygon, 3, len(text)))
    oriented = LabelOrienter().orient_outlines(image, np.array(outlines), texts) @ [1, 1j]
    directions = oriented[:, 3] - oriented[:, 0]
    np.testing.assert_allclose(
        directions / abs(directions), [(-1j) ** quarter_turns] * 3, atol=0.01
    )


def test_line_is_split_at_its_gaps_unless_they_contradict_the_label():
    image = render_texts((400, 60), 30, ("TOTAL", (70, 30)), ("19.50", (320, 30)))
    outline = fit_box(10, 14, 390, 46)
    centers = split_line(image, outline, "TOTAL 19.50").mean(1)
    np.testing.assert_allclose(centers, [(70, 30), (320, 30)], atol=4)
    assert split_line(image, outline, "T OTAL19.50") is None


@pytest.mark.parametrize(("text_count", "shared_count"), [(125, 0), (7, 7)])
def test_crops_of_one_text_are_in_one_split_unless_texts_are_few(text_count, shared_count):
    crops = [(Path(f"{i}.png"), f"AB{i % text_count}") for i in range(500)]
    splits = (Labels([], [("crops", crops)]).select(split) for split in ("train", "validation"))
    training, validation = (split.list_texts() for split in splits)
    assert len(training) + len(validation) == 500 and 50 <= len(validation) <= 52
    assert len(set(training) & set(validation)) == shared_count
