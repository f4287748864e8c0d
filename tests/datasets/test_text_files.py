import csv

import pytest

from abc_edge import DataError
from abc_edge.datasets.text_files import read_words

WORDS = ["EXIT", "1,250", '6" nails', "New York", "café"]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("empty_column_count", [0, 1, 2])
def test_word_list_saved_by_a_spreadsheet_is_unquoted(
    tmp_path, quoting, delimiter, empty_column_count
):
    path = tmp_path / "words.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=quoting, delimiter=delimiter)
        writer.writerows([word, *[""] * empty_column_count] for word in [*WORDS, ""])
    assert read_words(path) == WORDS


def test_plain_word_list_keeps_its_punctuation(tmp_path):
    (tmp_path / "words.txt").write_text(' 1,250 \n\n6"\nend,\n"a" or "b"\ncafe\u0301\n', "utf-8")
    assert read_words(tmp_path / "words.txt") == ["1,250", '6"', "end,", '"a" or "b"', "café"]


def test_utf16_is_rejected(tmp_path):
    (tmp_path / "words.txt").write_text("EXIT", "utf-16")
    with pytest.raises(DataError, match="save it as UTF-8"):
        read_words(tmp_path / "words.txt")
