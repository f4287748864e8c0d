import json
import re
from dataclasses import replace
from itertools import count, pairwise, product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge import Word, group_lines
from abc_edge.bezier import fit_sides, to_polygon
from tests.support.images import make_word


@given(st.integers(0, 2**32), st.floats(-3.1, 3.1))
def test_reading_order_is_invariant_to_page_rotation(seed, angle):
    rng, page = np.random.default_rng(seed), []
    for row, left in product(range(4), (0, 900)):
        page.append([])
        for index in range(rng.integers(1, 5)):
            width, top = rng.uniform(12, 150), 27 * row + rng.uniform(-1, 1)
            text = f"{row}.{left:.0f}.{index}"
            page[-1].append(make_word(text, left, top, left + width, top + 20))
            left += width + rng.uniform(4, 22)
    rotation = cv2.getRotationMatrix2D((0, 0), np.degrees(angle), 1)[:, :2]
    words = [replace(word, bezier=word.bezier @ rotation) for line in page for word in line]
    lines = group_lines(rng.permutation(words))
    assert [line.text for line in lines] == [" ".join(w.text for w in line) for line in page]


def test_curved_and_rotated_words_form_lines(spotter, sample):
    texts = {line.text for line in group_lines(spotter(sample))}
    assert texts >= {"Fresh Bagels", "OPEN DAILY", "HARBOUR"}


def test_right_to_left_line_starts_at_the_right():
    words = [make_word("\u05d1", 0, 0, 40, 20), make_word("\u05d0", 50, 0, 90, 20)]
    assert [line.text for line in group_lines(words)] == ["\u05d0 \u05d1"]


def test_line_links_across_blocks_of_the_gap_matrix():
    words = [make_word(str(index), 50 * index, 0, 50 * index + 40, 20) for index in range(600)]
    assert [line.words for line in group_lines(words[::-1])] == [tuple(words)]


def test_no_words_give_no_lines():
    assert group_lines([]) == []


LEFT_COLUMN = ["It was the best of", "times, it was the", "worst of times, it", "was the age"]
RIGHT_COLUMN = ["of wisdom, it was", "the age of", "foolishness, it was", "the epoch"]


def typeset_lines(texts, left, top, pitch=28):
    """Return words that are 20 pixels high, with 10 pixels for each character."""
    return [
        make_word(match[0], left + 10 * match.start(), y, left + 10 * match.end(), y + 20)
        for text, y in zip(texts, count(top, pitch))
        for match in re.finditer(r"\S+", text)
    ]


def get_line_texts(words, angle=0):
    rotation = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2]
    rotated = [replace(word, bezier=word.bezier @ rotation) for word in words]
    return [line.text for line in group_lines(np.random.default_rng(0).permutation(rotated))]


@given(st.integers(20, 400), st.integers(-30, 30), st.floats(-180, 180))
def test_text_columns_are_read_in_turn(gutter, offset, angle):
    words = typeset_lines(LEFT_COLUMN, 0, 0) + typeset_lines(RIGHT_COLUMN, 180 + gutter, offset)
    assert get_line_texts(words, angle) == LEFT_COLUMN + RIGHT_COLUMN


@pytest.mark.parametrize(
    "title", ["A tale of two cities, by Charles Dickens", "                    I"]
)
def test_title_and_page_number_enclose_the_columns(title):
    words = typeset_lines([title], 20, 0) + typeset_lines(["7"], 220, 150)
    words += typeset_lines(LEFT_COLUMN, 0, 30) + typeset_lines(RIGHT_COLUMN, 270, 30)
    assert get_line_texts(words) == [title.strip(), *LEFT_COLUMN, *RIGHT_COLUMN, "7"]


def test_three_columns_are_read_in_turn():
    columns = [LEFT_COLUMN, RIGHT_COLUMN, LEFT_COLUMN[:2]]
    words = [word for i, texts in enumerate(columns) for word in typeset_lines(texts, 250 * i, 0)]
    assert get_line_texts(words) == [text for texts in columns for text in texts]


def test_right_to_left_columns_start_at_the_right():
    left, right = ["\u05d0\u05d0 \u05d0\u05d0"] * 3, ["\u05d1\u05d1 \u05d1\u05d1"] * 3
    assert get_line_texts(typeset_lines(left, 0, 0) + typeset_lines(right, 200, 0)) == right + left


@pytest.mark.parametrize(
    "rows",
    [
        [("Flat white", "3.20 EUR"), ("Blueberry muffin", "2.50 EUR"), ("Total due", "5.70 EUR")],
        [("First name:", "Mary Ann"), ("Last name:", "de Vries"), ("Home town:", "The Hague")],
        [("Color", "Red"), ("Size", "Large"), ("Origin", "Spain")],
        [("Hex bolt", "Zinc plated", "40"), ("Wing nut", "Stainless steel", "12")],
    ],
)
def test_table_is_read_across(rows):
    columns = enumerate(zip(*rows, strict=True))
    words = [word for index, texts in columns for word in typeset_lines(texts, 250 * index, 0)]
    assert get_line_texts(words) == [text for row in rows for text in row]


def test_real_receipt_keeps_each_amount_in_its_row(shared):
    """A line is never followed by one that lies wholly above it, as at the top of a new column."""
    for path in sorted((shared / "data/receipts/train/labels").iterdir())[::10]:
        rows = [row.split(",", 8) for row in path.read_text().splitlines()]
        words = [make_word(row[8], *map(float, row[:2] + row[4:6])) for row in rows]
        for first, second in pairwise(line.polygon[:, 1] for line in group_lines(words)):
            assert second.max() > first.min(), path.name


@pytest.mark.parametrize("text", ["A", "\u05d0"])
def test_line_outline_follows_its_words_along_an_arc(text):
    def make_arc_word(start):
        points = np.exp(1j * np.radians(np.linspace(start, start + 20, 5)))
        outline = fit_sides(*(np.c_[(r * points).real, (r * points).imag] for r in (230, 200)))
        return Word(text, start / 400, to_polygon(outline), outline, 1, ())

    words = [make_arc_word(start) for start in (230, 255, 280)]
    (line,) = group_lines(words)
    record = json.loads(json.dumps(line.to_dict()))
    np.testing.assert_allclose(
        np.hypot(*np.transpose(record["polygon"])), [230] * 10 + [200] * 10, 0.01
    )
    np.testing.assert_allclose(line.bezier[[0, 3]], [words[0].bezier[0], words[2].bezier[3]])
    assert (record["text"], record["score"], len(record["words"])) == (line.text, 0.575, 3)
