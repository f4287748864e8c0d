import pytest

from abc_edge import DataError
from abc_edge.datasets.word_crops import load_word_crops
from tests.datasets.samples import write_dataset


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('\ufeffFile\tText\r\n\r\n7.png\t"6"" nails, new"\r\n', '6" nails, new'),
        ("7.png\tone, two\tchecked", "one, two"),
        ("7.png;one, two", "one, two"),
        ('"7.png","one, two"', "one, two"),
    ],
)
def test_table_saved_by_a_spreadsheet_is_read(tmp_path, content, expected):
    write_dataset(tmp_path, "labels.tsv", content)
    for source in (tmp_path, tmp_path / "labels.tsv"):
        assert load_word_crops(source) == [(tmp_path / "7.png", expected)]


def test_missing_image_is_reported_with_its_line(tmp_path):
    write_dataset(tmp_path, "labels.tsv", "7.png\tone\n8.png\ttwo\n")
    with pytest.raises(DataError, match=r"line 2: the image 8\.png is missing"):
        load_word_crops(tmp_path)
