"""Decoding with class embeddings, against decoding of the equivalent dense logits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.runtime.decoding.decoder import CtcDecoder
from tests.support.class_embeddings import (
    ALPHABET,
    DIRECT,
    compute_dense_logits,
    make_embeddings,
    make_outputs,
)

RNG = np.random.default_rng(0)
EMBEDDINGS = make_embeddings(RNG)


@given(st.text(ALPHABET + "____", min_size=1, max_size=20), st.integers(0, 1000))
def test_words_match_those_of_dense_logits(path, seed):
    outputs = make_outputs(path, EMBEDDINGS, np.random.default_rng(seed))
    actual = CtcDecoder(ALPHABET, class_embeddings=EMBEDDINGS).decode_words(outputs)
    expected = CtcDecoder(ALPHABET).decode_words(compute_dense_logits(outputs, EMBEDDINGS))
    assert [(w.text, *steps) for w, *steps in actual] == [(w.text, *s) for w, *s in expected]
    for (word, _, _), (dense, _, _) in zip(actual, expected, strict=True):
        assert word.confidence == pytest.approx(dense.confidence, abs=0.01)
        assert word.character_scores == pytest.approx(dense.character_scores, abs=0.01)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "中国1"),
        ({"allow": "中人1"}, "中人1"),
        ({"lexicon": ["北京", "中人1"]}, "中人1"),
        ({"pattern": r"[中北][人大]\d"}, "中人1"),
        ({"lexicon": ["北京"]}, None),
    ],
)
def test_constraints_select_the_second_best_embedded_class(options, expected):
    first, second = (make_outputs(path, EMBEDDINGS, RNG, 12) for path in ("中_国_1", "中_人_1"))
    decoder = CtcDecoder(ALPHABET, class_embeddings=EMBEDDINGS, **options)
    item = decoder.apply_constraints(decoder(0.58 * first + 0.42 * second))
    assert (item and item.text) == expected


def test_uncertain_letter_is_a_guess_with_a_low_confidence():
    outputs = make_outputs("_中_", EMBEDDINGS, RNG)
    outputs[1, len(DIRECT) + 1 :] = 1.5 * EMBEDDINGS.matrix[:, 0]
    item = CtcDecoder(ALPHABET, class_embeddings=EMBEDDINGS)(outputs)
    assert item.text == "中" and item.confidence < 0.5


def test_joined_words_keep_their_embedded_classes():
    decoder = CtcDecoder(ALPHABET, class_embeddings=EMBEDDINGS)
    words = [decoder(make_outputs(path, EMBEDDINGS, RNG)) for path in ("京A", "1_1")]
    assert decoder.join_words(words).text == "京A 11"
