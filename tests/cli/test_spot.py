import json

import pytest

from tests.support.environment import SAMPLE, SAMPLE_TEXTS
from tests.support.images import PAGE_TEXTS, write_pages


def test_json_equals_the_python_result(cli, spotter):
    status, out, err = cli("spot", SAMPLE, "--json")
    words = [word.to_dict() for word in spotter(SAMPLE)]
    assert (status, err) == (0, "")
    assert json.loads(out) == {"source": str(SAMPLE), "frame": None, "words": words}
    assert {"text", "score", "polygon", "bezier", "track"} <= words[0].keys()


def test_table_lists_every_word(cli):
    status, out, _ = cli("spot", SAMPLE)
    title, header, *rows = out.splitlines()
    assert status == 0 and title.endswith("10 words") and header.split()[:2] == ["text", "score"]
    assert sorted(row.split()[0] for row in rows) == SAMPLE_TEXTS


def test_json_lines_index_the_words(cli):
    status, out, _ = cli("spot", SAMPLE, "--lines", "--json")
    record = json.loads(out)
    assert status == 0 and "Fresh Bagels" in [line["text"] for line in record["lines"]]
    for line in record["lines"]:
        assert line["text"] == " ".join(record["words"][i]["text"] for i in line["words"])


def test_each_page_has_its_own_result(cli, tmp_path):
    path = write_pages(tmp_path / "scan.tif")
    status, out, err = cli("spot", path, "--json")
    records = list(map(json.loads, out.splitlines()))
    assert (status, err) == (0, "")
    assert [(r["frame"], r["words"][0]["text"]) for r in records] == list(enumerate(PAGE_TEXTS))
    status, out, _ = cli("spot", path, "--lines")
    assert status == 0 and "scan.tif, page 2 of 3: 1 word\n  SECOND\n" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["spot", "."], "holds no readable images"),
        (["spot", SAMPLE, "--model", SAMPLE], "not a model"),
        (["spot", SAMPLE, "--size", "3"], "size must be"),
        (["spot", SAMPLE, "--view", "8000"], "all inputs are images"),
        (["spot", SAMPLE, "--view", "http"], "not 'http'"),
        (["spot", SAMPLE, "--save", "out.gif"], "an image ends in"),
        (["spot", SAMPLE, SAMPLE, "--save", "out.png"], "is one file"),
        (["train", "recipe.toml"], "No such file"),
    ],
)
def test_error_is_one_line_on_standard_error(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err


def test_lexicon_file_may_have_a_bom_crlf_and_padding(cli, tmp_path):
    (tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbfcoffee\r\n\r\n tea \r\n")
    status, out, _ = cli("spot", SAMPLE, "--json", "--lexicon", tmp_path / "words.txt")
    assert status == 0 and [word["text"] for word in json.loads(out)["words"]] == ["coffee"]


def test_shared_file_cases_give_their_expected_results(cli, shared):
    cases = json.loads((shared / "cases" / "expected.json").read_text())["files"]
    assert cases
    for name, expected_texts in cases.items():
        status, out, err = cli("spot", shared / "cases" / name, "--json")
        if expected_texts is None:
            assert status == 1 and name in err and ("truncated" in err.split(name)[-1])
        else:
            texts = {w["text"] for line in out.splitlines() for w in json.loads(line)["words"]}
            assert (status, texts) == (0, set(expected_texts)), name
