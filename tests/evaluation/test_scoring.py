from dataclasses import astuple
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from abc_edge.datasets.annotations import UNKNOWN_TEXT, AnnotatedImage, Annotation, make_annotation
from abc_edge.evaluation.lexicon import Lexicon, build_full_lexicon
from abc_edge.evaluation.protocols import PROTOCOLS
from abc_edge.evaluation.scoring import MatchCounts, Score
from tests.evaluation.reference import count_matches


def make_box(left, width=100):
    return np.array([(left, 0), (left + width, 0), (left + width, 20), (left, 20)], float)


def score_image(labels, words, protocol="total-text", lexicon=None):
    """Score one image. `labels` and `words` are lists of (polygon, text)."""
    score = Score(PROTOCOLS[protocol])
    predictions = [SimpleNamespace(polygon=polygon, text=text) for polygon, text in words]
    score.add_image([Annotation(*label) for label in labels], predictions, lexicon)
    return score


def score_text(label, text, protocol):
    return score_image([(make_box(0), label)], [(make_box(0), text)], protocol).end_to_end


@pytest.mark.parametrize(
    ("left", "text", "is_detected", "is_correct"),
    [(0, "JOE", 1, 1), (33, "joe", 1, 1), (34, "joe", 0, 0), (0, "jo3", 1, 0)],
)
def test_match_needs_iou_above_half_and_equal_text(left, text, is_detected, is_correct):
    score = score_image([(make_box(0), "Joe")], [(make_box(left), text)])
    assert score.detection == MatchCounts(is_detected, 1, 1)
    assert score.end_to_end == MatchCounts(is_correct, 1, 1)


@pytest.mark.parametrize(
    ("label", "text", "is_correct"),
    [
        ("Joe's", "JOE", 1),
        ("Joe's", "Joe's", 0),
        ("(Cafe)...", "cafe", 1),
        ("Cafe.", "Cafe.", 0),
        ("Cafe", "Cafe!", 0),
        ("e-mail", "E-MAIL", 1),
        ("e-mail", "email", 0),
        ("-the-", "the", 1),
        ("Café", "CAFÉ", 1),
        ("вход", "ВХОД", 1),
    ],
)
def test_total_text_normalizes_the_label_only(label, text, is_correct):
    assert score_text(label, text, "total-text") == MatchCounts(is_correct, 1, 1)


@pytest.mark.parametrize("label", ["of", "B2B", "it's", "don't", "U.S.A", "two words", "@home"])
def test_total_text_ignores_labels_that_are_not_dictionary_words(label):
    assert score_text(label, label, "total-text") == MatchCounts(0, 0, 0)


@pytest.mark.parametrize(
    ("label", "text", "is_correct"),
    [
        ("Open 24/7", "OPEN 24/7", 1),
        ('"42!', "42", 1),
        ("(a)", "a)", 1),
        ("42", "42.", 0),
        ("Joe's", "Joe", 0),
        ("no...", "no", 0),
    ],
)
def test_ctw1500_scores_all_labels_and_allows_one_missing_mark_per_end(label, text, is_correct):
    assert score_text(label, text, "ctw1500") == MatchCounts(is_correct, 1, 1)


def test_icdar2015_scores_the_minimum_area_rectangle():
    concave = np.array([(0, 0), (100, 0), (100, 20), (90, 2), (10, 2), (0, 20)], float)
    for protocol, expected in (("ctw1500", 0), ("icdar2015", 1)):
        score = score_image([(make_box(0), "a")], [(concave, "a")], protocol)
        assert score.end_to_end.correct_count == expected


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_counts_equal_the_reference_on_random_images(protocol):
    random, total = Random(0), np.zeros(3, int)
    prefixes = ["", "", "", "(", "-", '"', "#", "(-"]
    suffixes = ["", "", "", ".", "'s", "'S", "-", "!!", "'s.", "+"]
    stems = ["the", "The", "THE", "the", "café", "e-mail", "of", "B2B", "a.b.c", "a b"]

    def make_word():
        # Real-valued coordinates avoid ties at the thresholds.
        left = random.uniform(0, 120)
        text = "".join(map(random.choice, (prefixes, stems, suffixes)))
        return left, left + random.uniform(40, 120), text

    def to_polygon(left, right, text):
        return make_box(left, right - left), text

    for _ in range(1000):
        labels = [make_word() for _ in range(random.randint(0, 4))]
        labels += [(*make_word()[:2], "###")] * (random.random() < 0.2)
        words = [make_word() for _ in range(random.randint(0, 5))]
        words += [(left + 1, right, random.choice(stems)) for left, right, _ in labels[:2]]
        score = Score(PROTOCOLS[protocol])
        score.add_image(
            [make_annotation(*to_polygon(*label)) for label in labels],
            [SimpleNamespace(polygon=to_polygon(*word)[0], text=word[2]) for word in words],
        )
        expected = count_matches(labels, words, protocol == "total-text")
        assert (astuple(score.detection), astuple(score.end_to_end)) == expected, (labels, words)
        total += expected[1]
    assert 10 < total[0] < total[1]


def test_duplicate_prediction_is_a_false_positive():
    counts = score_image([(make_box(0), "word")], [(make_box(0), "word")] * 2).end_to_end
    expected = {"hmean": 66.7, "precision": 50, "recall": 100}
    assert counts.to_dict() == {**expected, "right": 1, "found": 2, "labelled": 1}


def test_dont_care_label_excludes_predictions_that_are_mostly_inside_it():
    labels = [(make_box(0), None), (make_box(200), "42")]
    words = [(make_box(10, 30), "any"), (make_box(200), "4Z"), (make_box(260), "off")]
    score = score_image(labels, words)
    assert (score.end_to_end, score.detection) == (MatchCounts(0, 1, 0), MatchCounts(1, 2, 1))


def test_images_without_labels_or_predictions_are_counted():
    assert score_image([], []).end_to_end.hmean == 0
    assert score_image([], [(make_box(0), "extra")]).end_to_end == MatchCounts(0, 1, 0)
    assert score_image([(make_box(0), "missed")], []).end_to_end == MatchCounts(0, 0, 1)


def test_lexicon_corrects_one_edit_and_discards_more():
    labels = [(make_box(0), "bakery"), (make_box(200), "market")]
    words = [(make_box(0), "bakary"), (make_box(200), "morkat"), (make_box(400), "zzz")]
    score = score_image(labels, words, lexicon=Lexicon(["Bakery", "market"]))
    assert (score.end_to_end, score.with_lexicon) == (MatchCounts(0, 3, 2), MatchCounts(1, 1, 2))


def test_full_lexicon_holds_the_normalized_labels():
    label = (make_box(0), "Cafe.")
    sample = AnnotatedImage(Path("1.png"), [Annotation(*label)])
    lexicon = build_full_lexicon([sample], PROTOCOLS["total-text"])(sample)
    assert score_image([label], [label], lexicon=lexicon).with_lexicon == MatchCounts(1, 1, 1)


def test_unmatched_words_have_edit_distance_one():
    boxes = [make_box(left) for left in range(0, 1000, 200)]
    labels = list(zip(boxes[:4], ["abcd", "\uff21\u53f7", "missed", None], strict=True))
    words = [(boxes[0], "abc"), (boxes[1], "a\u53f7"), (boxes[3], "any"), (boxes[4], "extra")]
    expected = 100 * (1 - (0.25 + 0 + 1 + 1) / 4)
    assert score_image(labels, words).one_minus_ned == pytest.approx(expected)


def test_untranscribed_label_counts_only_in_detection():
    score = score_image([(make_box(0), UNKNOWN_TEXT)], [(make_box(0), "word")], "ctw1500")
    assert (score.detection, score.end_to_end) == (MatchCounts(1, 1, 1), MatchCounts(0, 0, 0))
