"""Symbols, accents, color contrast and other scripts, through the default model."""

import json

import pytest

from abc_edge import Spotter
from tests.support.environment import get_texts

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def cases(shared):
    return json.loads((shared / "cases/expected.json").read_text())


def test_images_are_read_exactly(shared, cases, spotter):
    actual = {name: get_texts(spotter(shared / "cases" / name)) for name in cases["images"]}
    assert actual == {name: sorted(texts) for name, texts in cases["images"].items()}


def test_other_scripts_score_low(shared, cases):
    spotter = Spotter(min_score=0)
    for name in cases["foreign"]:
        path = shared / "cases" / name
        assert spotter.detect(path) and all(word.score < 0.5 for word in spotter(path))


def test_patterns_give_one_word(shared, cases, spotter):
    for name, case in cases["patterns"].items():
        assert get_texts(spotter(shared / "cases" / name, pattern=case["pattern"])) == [
            case["text"]
        ]
