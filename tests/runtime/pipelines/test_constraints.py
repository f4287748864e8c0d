"""`allow`, `lexicon`, `pattern` and `min_score`, through the shipped model."""

import string

import cv2
import numpy as np
import pytest

from abc_edge import OptionError, Spotter
from abc_edge.image.io import list_images, read_image
from abc_edge.runtime.pipelines.edge import scheduling
from tests.support.environment import get_texts
from tests.support.text_images import render_texts


def test_allow_and_lexicon_select_words(sample):
    assert get_texts(Spotter(allow="0123456789$.")(sample)) == ["$2.50", "1987"]
    assert get_texts(Spotter(allow="0-9")(sample)) == ["1987"]
    assert "ESPRESSO" in get_texts(Spotter(allow="A-Z")(sample))
    assert get_texts(Spotter(lexicon=["coffee", "Tea", "Harbour"])(sample)) == ["Harbour", "coffee"]
    assert Spotter(min_score=1)(sample) == []


def test_pattern_selects_words_and_sets_their_case(sample):
    assert get_texts(Spotter(pattern=r"\d{4}|\$\d\.\d\d")(sample)) == ["$2.50", "1987"]
    assert get_texts(Spotter(pattern="[A-Z]{8}")(sample)) == ["ESPRESSO"]
    assert get_texts(Spotter(pattern="C.*", lexicon=["Coffee", "Harbour"])(sample)) == ["Coffee"]
    assert Spotter(pattern=r"[A-Z]{2}\d{3}")(sample) == []
    with pytest.raises(OptionError, match="not a regular expression"):
        Spotter(pattern="[A-")


@pytest.mark.unsanitized
@pytest.mark.parametrize("option", [{"allow": "0123456789"}, {"pattern": r"\d+"}])
def test_constraint_never_returns_the_digits_of_a_decimal_number(option, spotter):
    constrained, read_count = Spotter(**option), 0
    for text in ("12.50", "3.75", "1,249.99", "-40", "12:30", "0.5", "31.12.2026"):
        for height, blur in ((18, 0.7), (30, 1.4), (60, 0.5)):
            image = render_texts((480, 240), height, (text, (240, 120)))
            image = cv2.GaussianBlur(image, (0, 0), blur)
            if get_texts(spotter(image)) == [text]:
                read_count += 1
                assert constrained(image) == [], (text, height)
    assert read_count > 12


@pytest.mark.parametrize(
    ("rows", "option", "expected"),
    [
        (["KTM 4827"], {"pattern": r"[A-Z]{3}\d{4}"}, ["KTM4827"]),
        (["KTM-4827"], {"pattern": r"[A-Z]{3}\d{4}"}, ["KTM4827"]),
        (["KTM", "4827"], {"pattern": r"[A-Z]{3}\d{4}"}, ["KTM4827"]),
        (["MSKU  482735  6"], {"pattern": r"[A-Z]{4} \d{6} \d"}, ["MSKU 482735 6"]),
        (["482  735"], {"pattern": r"\d+"}, ["482", "735"]),
        (["to New York"], {"lexicon": ["New York"]}, ["New York"]),
    ],
)
def test_constraint_spans_words_and_rows(rows, option, expected):
    centers = [(320, 200 + 52 * index) for index in range(len(rows))]
    words = Spotter(**option)(render_texts((640, 480), 48, *zip(rows, centers, strict=True)))
    assert get_texts(words) == expected
    polygons = [word.polygon.astype(np.float32) for word in words]
    if len(words) == 1:
        assert all(cv2.pointPolygonTest(polygons[0], center, False) > 0 for center in centers)


def test_constraint_does_not_affect_the_orientation_estimate(sample, spotter):
    image = np.rot90(sample)
    expected = [word.to_dict() for word in spotter(image) if word.text == "1987"]
    assert [word.to_dict() for word in Spotter(allow="0-9")(image)] == expected != []


def test_large_lexicon_recognizes_no_further_crop(sample, spotter, monkeypatch):
    letters = np.random.default_rng(0).choice(list(string.ascii_lowercase), (100_000, 7))
    constrained = Spotter(lexicon=[*map("".join, letters), "Bagels"])
    crop_counts, recognize = [], scheduling._recognize

    def count_crops(session, requests):
        crop_counts[-1] += sum(len(request.widths) for request in requests)
        return recognize(session, requests)

    monkeypatch.setattr(scheduling, "_recognize", count_crops)
    for each in (spotter, constrained):
        crop_counts.append(0)
        words = each(sample)
    assert get_texts(words) == ["Bagels"] and crop_counts[0] == crop_counts[1] >= 5


@pytest.mark.unsanitized
def test_min_score_only_filters_the_result(shared):
    paths = list_images(shared / "data/receipts/train/images")[:21:10]
    paths += list_images(shared / "data/mlt2017/train/images")[:300:50]
    spotters = {score: Spotter(min_score=score) for score in (0, 0.1, 0.2, 0.7)}
    low_score_count = 0
    for index, image in enumerate(map(read_image, paths)):
        regions = [(0, 0, 500, 600), (100, 200, 2000, 2000)] if index % 4 == 3 else None
        results = {s: [w.to_dict() for w in f(image, regions=regions)] for s, f in spotters.items()}
        for min_score, words in results.items():
            assert words == [word for word in results[0] if word["score"] >= min_score]
        low_score_count += len(results[0]) - len(results[0.2])
    assert low_score_count > 10
