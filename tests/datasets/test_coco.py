import json

import numpy as np
import pytest

from abc_edge import DataError
from abc_edge.bezier import fit_polygon
from abc_edge.datasets.annotations import UNKNOWN_TEXT
from abc_edge.datasets.formats.coco import write_coco
from abc_edge.datasets.loading import load_dataset
from tests.datasets.samples import ARCH, WORDS, format_rows, load_texts, write_dataset


def write_coco_file(root, order=3, **changes):
    """Convert the sample to COCO, and set `changes` in its first annotation."""
    path = root / "train.json"
    write_coco(path, load_dataset(write_dataset(root, "labels/7.txt", format_rows())), order)
    content = json.loads(path.read_text())
    content["annotations"][0].update(changes)
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("order", [3, 5])
def test_written_file_has_adelaidet_fields_and_round_trips(tmp_path, order):
    path = write_coco_file(tmp_path, order)
    content = json.loads(path.read_text())
    word, illegible = content["annotations"]
    assert content["images"] == [{"id": 1, "file_name": "7.png", "width": 100, "height": 80}]
    assert word["rec"] == [ord(character) - 32 for character in "Joe's, caf"] + [95] + [96] * 14
    assert (word["bbox"], word["iscrowd"], illegible["iscrowd"]) == ([10, 10, 80, 35], 0, 1)
    assert load_texts(path) == [WORDS[0][1], None]
    outline = load_dataset(path)[0].get_outlines(order)[0]
    np.testing.assert_allclose(outline, fit_polygon(ARCH, order), atol=0.01)


def test_class_ids_are_decoded_without_text_and_images_are_found_by_file_name(tmp_path):
    path = write_coco_file(tmp_path, text=None)
    (tmp_path / "images").rename(tmp_path / "train_images")
    assert load_texts(path)[0] == f"Joe's, caf{UNKNOWN_TEXT}"


def test_class_ids_beyond_ascii_need_an_alphabet(tmp_path):
    path = write_coco_file(tmp_path, text=None, rec=[97, 0, 99])
    with pytest.raises(DataError, match=r"annotations\[0\].*pass --alphabet"):
        load_dataset(path)
    assert load_texts(path, characters="a" * 97 + "b")[0] == "ba"


@pytest.mark.parametrize(
    ("value", "is_legible"),
    [(value, True) for value in (0, 0.0, "0", "false", "False", False, None, "")]
    + [(value, False) for value in (1, 1.0, "1", "true", True)],
)
def test_iscrowd_is_read_by_value(tmp_path, value, is_legible):
    text = load_texts(write_coco_file(tmp_path, iscrowd=value))[0]
    assert text == (WORDS[0][1] if is_legible else None)
