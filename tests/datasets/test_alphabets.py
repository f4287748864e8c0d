import pickle

import pytest

from abc_edge import DataError
from abc_edge.datasets.alphabets import read_characters


@pytest.fixture
def read_alphabet(tmp_path):
    def write_and_read(content):
        (tmp_path / "alphabet").write_bytes(content)
        return read_characters(tmp_path / "alphabet")

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        " é,中",
        " é,中  \n",
        " é,中\n   \n\n",
        "\ufeff \r\né\r\n,\r\n\r\n中\r\n",
        "   \né  \n, \n中\t\n",
        '" "\n"é"\n","\n"中"\n',
        " \ne\u0301\n,\n中\n",
    ],
)
def test_padding_and_quotes_do_not_shift_class_ids(read_alphabet, content):
    assert read_alphabet(content.encode()) == " é,中"


def test_space_can_be_the_last_class(read_alphabet):
    assert read_alphabet(b"ab\n \n") == "ab "


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b,c", "line 1: ',' is already on line 1"),
        (b" a\n b\n", "line 2: ' ' is already on line 1"),
        (b"a\t0\n", r"line 1: expected printable characters, got '\\t'"),
        (b"a\n   \nb\n", "line 2: '   ' is ambiguous"),
        (b"\n", "has no characters"),
    ],
)
def test_ambiguous_text_file_is_rejected(read_alphabet, content, message):
    with pytest.raises(DataError, match=message):
        read_alphabet(content)


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_pickled_code_points_are_read(read_alphabet, protocol):
    assert read_alphabet(pickle.dumps([32, 20013], protocol)) == " 中"


def test_pickle_cannot_reference_a_callable(read_alphabet):
    with pytest.raises(DataError, match=r"references the callable builtins\.print"):
        read_alphabet(pickle.dumps([print]))
