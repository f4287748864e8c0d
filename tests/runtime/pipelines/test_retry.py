"""The retry stage, with a scripted reader in place of the recognizer."""

import numpy as np
import pytest

from abc_edge.bezier import fit_box
from abc_edge.graph.config import RecognitionConfig
from abc_edge.runtime.decoding.decoder import Transcription
from abc_edge.runtime.pipelines.edge.linking import link_lines
from abc_edge.runtime.pipelines.edge.retry import retry_low_confidence
from abc_edge.runtime.pipelines.edge.splitting import LineWords
from abc_edge.runtime.pipelines.records import Detections, Transcriptions


def make_words(lines, readings):
    items = [Transcription(text, confidence, (), np.empty(0)) for text, confidence in readings]
    return LineWords(Transcriptions(lines.members, items), list(range(len(items))))


def run_retry(first_pass, upright, flipped):
    """Return the texts for `first_pass`, which has a (text, confidence, score) for each line."""
    outlines = np.array([fit_box(0, 50 * i, 100, 50 * i + 20) for i in range(len(first_pass))])
    config, scores = RecognitionConfig(), np.array([row[2] for row in first_pass])
    lines = link_lines(Detections(outlines, scores), config)

    def read_lines(second_lines, crops):
        yield from ()
        return make_words(second_lines, [upright if c[0, 0] < c[3, 0] else flipped for c in crops])

    words = make_words(lines, [row[:2] for row in first_pass])
    with pytest.raises(StopIteration) as stop:
        next(retry_low_confidence(lines, words, read_lines, config))
    return [item.text for item in stop.value.value.items]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (("0PEN", 0.4, 0.7), "OPEN"),
        (("0PEN", 0.4, 0.4), "0PEN"),
        (("0", 0.4, 0.7), "0"),
        (("0PENING", 0.4, 0.7), "0PENING"),
    ],
)
def test_retry_replaces_a_well_detected_word_but_not_by_a_fragment(word, expected):
    assert run_retry([word], ("OPEN", 0.9), ("", 0)) == [expected]


def test_long_word_is_retried_despite_a_low_detection_score():
    assert run_retry([("0PENING", 0.4, 0.4)], ("OPENING", 0.9), ("", 0)) == ["OPENING"]


@pytest.mark.parametrize(
    ("other_text", "word", "expected"),
    [
        ("HOTEL", ("N3dO", 0.1, 0.7), "OPEN"),
        ("HOTEL", ("N3dO", 0.4, 0.7), "N3dO"),
        ("HOTEL", ("N3dO", 0.1, 0.55), "N3dO"),
        ("NO", ("N3dO", 0.4, 0.55), "OPEN"),
    ],
)
def test_fewer_lines_are_flipped_beside_a_long_upright_word(other_text, word, expected):
    texts = run_retry([(other_text, 0.99, 0.9), word], ("", 0), ("OPEN", 0.9))
    assert texts == [other_text, expected]
