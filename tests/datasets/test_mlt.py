import pytest

from abc_edge import DataError
from tests.datasets.samples import QUAD, format_points, load_texts, write_sample


def write_files(root, *files, separator=","):
    """Write one label file for each list of row endings."""
    for index, endings in enumerate(files):
        content = "".join(f"{format_points(QUAD)},{ending}\n" for ending in endings)
        label_path = root / f"gt_img_{index}.txt"
        write_sample(root / f"img_{index}.png", label_path, content.replace(",", separator))
    return root


@pytest.mark.parametrize(
    "script",
    "Arabic Latin Chinese Japanese Korean Bangla Hindi Symbols Mixed None".split(),  # noqa: SIM905
)
def test_script_column_is_not_part_of_the_text(tmp_path, script):
    write_files(tmp_path, [f"{script},EXIT", f"{script},###"])
    assert load_texts(tmp_path) == ["EXIT", None]


@pytest.mark.parametrize("separator", [";", "\t", ", "])
def test_other_separators_are_accepted(tmp_path, separator):
    write_files(tmp_path, ["Latin,EXIT", '"Korean","출구"'], separator=separator)
    assert load_texts(tmp_path) == ["EXIT", "출구"]


def test_text_after_the_script_may_contain_commas_and_script_names(tmp_path):
    write_files(tmp_path, ["Latin,1,250", "Symbols,,", "Latin,Latin,America", "Latin,Latin"])
    assert load_texts(tmp_path) == ["1,250", ",", "Latin,America", "Latin"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([["Latin,EXIT"]], ["EXIT"]),
        ([["Latin,EXIT"], ["Latin,IN", "Arabic,###"]], ["EXIT", "IN", None]),
        ([["Latin,America", "Cafe"]], ["Latin,America", "Cafe"]),
        ([["Latin,America"], ["Cafe"]], ["Latin,America", "Cafe"]),
        ([["Latin, America"]], ["Latin, America"]),
        ([['"Latin,America"']], ["Latin,America"]),
        ([["Latin,###"], ["Cafe"], ["Bar"]], [None, "Cafe", "Bar"]),
    ],
)
def test_script_column_is_detected_from_the_other_rows_and_files(tmp_path, files, expected):
    assert load_texts(write_files(tmp_path, *files)) == expected


def test_row_without_a_known_script_is_rejected_in_an_mlt_file(tmp_path):
    write_files(tmp_path, ["Latin,IN", "Latin,OUT", "Cyrillic,EXIT"])
    with pytest.raises(DataError, match=r"line 3: expected x1,\.\.\.,y4,script,text.*Cyrillic"):
        load_texts(tmp_path)
