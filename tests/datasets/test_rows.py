import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge import DataError
from abc_edge.datasets.annotations import UNKNOWN_TEXT
from abc_edge.datasets.formats.rows import parse_row, read_rows

CLEAN = "10,10,90,10,90,30,10,30,Cafe\n5,40,60,55,###\n"
QUAD = "10,10,90,10,90,30,10,30,"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("Cafe", '"Cafe"').replace("###", "##,,,,"),
    ],
)
def test_separators_quotes_and_line_endings_do_not_change_the_result(tmp_path, content):
    (tmp_path / "1.txt").write_bytes(content.encode())
    actual = [(row.polygon.ravel().tolist(), row.text) for row in read_rows(tmp_path / "1.txt")]
    assert actual == [([10, 10, 90, 10, 90, 30, 10, 30], "Cafe"), ([5, 40, 60, 55], None)]


@pytest.mark.parametrize(
    "text",
    ["2024", "1,000", "1,250", "100,000,000", "12,345,678", "yes,no", "end,", ",", "#1", "*"],
)
def test_text_may_contain_numbers_and_commas(text):
    annotation = parse_row(QUAD + text)
    assert (len(annotation.polygon), annotation.text) == (4, text)


@pytest.mark.parametrize("text", ["1,2,3", "0,1,2,3"])
def test_numbers_far_from_a_quadrilateral_are_text(text):
    annotation = parse_row(f"738,273,779,273,779,283,738,282,{text}")
    assert (len(annotation.polygon), annotation.text) == (4, text)


@pytest.mark.parametrize("text", ["###", "7"])
def test_distant_points_after_a_concave_start_belong_to_the_polygon(text):
    annotation = parse_row(f"10,50,80,50,80,10,100,10,120,300,20,300,{text}")
    assert len(annotation.polygon) == 6


def test_space_separated_rows_of_icdar_2013_are_parsed():
    annotation = parse_row('5 60  60 75 "Two words"')
    assert (annotation.polygon.tolist(), annotation.text) == ([[5, 60], [60, 75]], "Two words")


def test_first_ctw1500_release_has_outlines_without_text():
    offsets = [(x, 0) for x in range(0, 61, 10)] + [(x, 20) for x in range(60, -1, -10)]
    annotation = parse_row("10,30,70,50," + ",".join(f"{x},{y}" for x, y in offsets))
    assert annotation.polygon.tolist() == [[x + 10, y + 30] for x, y in offsets]
    assert annotation.text == UNKNOWN_TEXT


@given(st.text(string.printable[:95], max_size=30) | st.text('0123456789,.-e"', max_size=30))
def test_arbitrary_line_is_parsed_or_raises_a_known_error(line):
    try:
        assert parse_row(line).polygon.shape[1] == 2
    except ValueError as error:
        assert any(cause in str(error) for cause in ("expected", "has no text", "limit"))


@pytest.mark.parametrize("line", [QUAD, QUAD[:-1], QUAD + ",,"])
def test_row_without_text_is_rejected(line):
    with pytest.raises(ValueError, match="has no text"):
        parse_row(line)


def test_error_has_the_line_number(tmp_path):
    (tmp_path / "bad.txt").write_text(CLEAN + "\n12,word\n")
    with pytest.raises(DataError, match=r"bad\.txt, line 4: expected x1,y1"):
        read_rows(tmp_path / "bad.txt")
