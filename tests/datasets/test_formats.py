import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge import DataError
from abc_edge.datasets.loading import load_dataset
from tests.datasets.samples import (
    ARCH,
    FILES,
    QUAD,
    WORDS,
    format_points,
    load_texts,
    load_words,
    write_dataset,
)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("prefix", "line_ending"), [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_all_formats_give_the_same_annotations(tmp_path, name, prefix, line_ending):
    content = prefix + FILES[name].replace("\n", line_ending)
    assert load_words(write_dataset(tmp_path, name, content)) == WORDS


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("labels/7.txt", "5,60,60", "x,60,60", "7.txt, line 2: expected x1,y1"),
        ("labels/poly_gt_7.txt", "[[5 60", "[[60", "line 3: got 3 values of x and 4 of y"),
        ("labels/7.xml", "###", "", "7.xml, line 5: expected a text"),
        ("labels/7.xml", "</image>", "", "not valid XML.*line 7"),
        ("7.json", '"###"', "null", r"7.json, line 34, shapes\[1\]: expected a text.*got None"),
        ("7.json", '"polygon"', '"circle"', "line 4.*got 'circle'"),
        ("7.json", "75", "NaN", "expected coordinates.*got nan"),
        ("7.json", "]\n}", "", "not valid JSON.*line"),
        ("Label.txt", "7.png", "8.png", "line 1: the image .*8.png is missing"),
        ("Label.txt", '"points"', '"dots"', 'line 1: "points" is missing'),
        ("Label.txt", "false", '"maybe"', "line 1: .*\"difficult\", got 'maybe'"),
        ("labels/7.txt", format_points(ARCH), "200,200,300,300", "outside the image of 100x80"),
    ],
)
def test_error_gives_the_location_and_cause(tmp_path, name, old, new, message):
    with pytest.raises(DataError, match=message):
        load_dataset(write_dataset(tmp_path, name, FILES[name].replace(old, new)))


@given(
    st.sampled_from(list(FILES)),
    st.integers(0, 10**6),
    st.integers(0, 9),
    st.text('[]{}",:\n\\\0<>0-x', max_size=3),
)
def test_mutated_file_is_parsed_or_raises_data_error(
    tmp_path_factory, name, offset, length, replacement
):
    content, offset = FILES[name], offset % len(FILES[name])
    mutant = content[:offset] + replacement + content[offset + length :]
    root = write_dataset(tmp_path_factory.mktemp("mutant"), name, mutant)
    try:
        assert all(np.isfinite(sample.get_outlines()).all() for sample in load_dataset(root))
    except DataError as error:
        assert str(root) in str(error)


@pytest.mark.parametrize("transcriptions", ["[]", "[ ]", "[u'']"])
def test_empty_total_text_transcription_is_illegible(tmp_path, transcriptions):
    name = "labels/poly_gt_7.txt"
    content = FILES[name].replace("transcriptions: [u'#']", f"transcriptions: {transcriptions}")
    assert load_words(write_dataset(tmp_path, name, content)) == WORDS


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"transcription": "*"}, None),
        ({"transcription": "TEMPORARY"}, None),
        ({"transcription": "待识别"}, None),
        ({"transcription": "Temporary"}, "Temporary"),
        ({"transcription": "5*"}, "5*"),
        ({"transcription": "EXIT", "difficult": True}, None),
        ({"transcription": "EXIT", "difficult": "False"}, "EXIT"),
    ],
)
def test_paddle_placeholders_and_difficult_words_are_illegible(tmp_path, fields, expected):
    content = f"7.png\t{json.dumps([{'points': QUAD, **fields}], ensure_ascii=False)}\n"
    assert load_texts(write_dataset(tmp_path, "Label.txt", content)) == [expected]


def test_paddle_file_with_quoted_cells_is_read(tmp_path):
    cells = FILES["Label.txt"].strip().replace('"', '""').split("\t")
    content = "\t".join(f'"{cell}"' for cell in cells)
    assert load_words(write_dataset(tmp_path, "Label.txt", content)) == WORDS
