"""Constraints for one call and for one region."""

import json

import pytest
from PIL import Image

from abc_edge import OptionError, Region, Spotter
from tests.support.environment import get_texts
from tests.support.text_images import render_texts

pytestmark = pytest.mark.unsanitized

IMAGE = render_texts((480, 240), 56, ("GATE", (240, 60)), ("4729", (240, 180)))
TOP, BOTTOM = (0, 0, 480, 120), (0, 120, 480, 240)


@pytest.fixture(scope="module")
def digit_spotter():
    return Spotter(size=320, pattern=r"\d+")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"allow": "0-9"}, "4729"),
        ({"pattern": "[A-Z]+"}, "GATE"),
        ({"lexicon": iter(["Gate", "Exit"])}, "Gate"),
    ],
)
def test_constraint_applies_to_one_call(spotter, options, expected):
    assert get_texts(spotter(IMAGE, **options)) == [expected]
    assert get_texts(spotter(IMAGE)) == ["4729", "GATE"]


def test_call_replaces_only_the_constraints_that_it_names(digit_spotter):
    assert get_texts(digit_spotter(IMAGE, pattern="[A-Z]+")) == ["GATE"]
    assert get_texts(digit_spotter(IMAGE, lexicon=["GATE", "4729"])) == ["4729"]


def test_lexicon_is_indexed_once_until_its_content_changes(spotter, caplog):
    lexicon = ["Gate", "\U0001f600"]
    for _ in range(2):
        assert get_texts(spotter(IMAGE, lexicon=lexicon)) == ["Gate"]
    assert len(caplog.records) == 1
    lexicon[0] = "4729"
    assert get_texts(spotter(IMAGE, lexicon=lexicon)) == ["4729"]


@pytest.mark.parametrize(
    "option", [{"allow": ["0"]}, {"lexicon": "GATE"}, {"lexicon": [["A"]]}, {"pattern": "("}]
)
def test_invalid_constraint_error_names_the_option(spotter, option):
    with pytest.raises(OptionError, match=next(iter(option))):
        spotter(IMAGE, **option)


def test_region_overrides_the_call_and_the_spotter(digit_spotter):
    regions = [Region(TOP, pattern="[A-Z]+"), BOTTOM]
    assert get_texts(digit_spotter(IMAGE, regions=regions)) == ["4729", "GATE"]
    assert get_texts(digit_spotter(IMAGE, regions=regions, pattern=r"\d{9}")) == ["GATE"]
    assert get_texts(digit_spotter.create_tracker(regions).update(IMAGE, 0).words) == [
        "4729",
        "GATE",
    ]


def test_overlapping_regions_with_different_constraints_return_a_word_once(digit_spotter):
    regions = [Region(BOTTOM, allow="0-9"), Region(BOTTOM, pattern=r"\d{4}")]
    assert get_texts(digit_spotter(IMAGE, regions=regions)) == ["4729"]


def test_region_option_takes_constraints(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(IMAGE).save("a.png")
    (tmp_path / "words.txt").write_text("Gate\n4729\n")

    def spot_regions(*regions):
        status, out, err = cli("spot", "a.png", "--json", *(f"--region={r}" for r in regions))
        return err if status else sorted(word["text"] for word in json.loads(out)["words"])

    top, bottom = "0,0,480,120", "0,120,480,240"
    assert spot_regions(f"{top}:lexicon=words.txt", rf"{bottom}:pattern=(?:\d:?)+") == [
        "4729",
        "Gate",
    ]
    assert spot_regions(top, f"{bottom}:allow=A-Z:pattern=.+") == ["GATE"]
    assert ":pattern=REGEX" in spot_regions(f"{top}:regex=A")
    assert "repeats" in spot_regions(f"{top}:allow=A:allow=B")
