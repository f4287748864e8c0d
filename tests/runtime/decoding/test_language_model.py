"""Rescoring with a language model, against enumeration of all CTC paths."""

import math
from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest

from abc_edge.graph.language_model import LanguageModel
from abc_edge.runtime.decoding.decoder import CtcDecoder
from tests.support.rescoring import ALPHABET, DECODER, MODEL, VALUES, make_logits


def compute_log_prior(text):
    symbols, total = f" {text} ", 0
    for stop in range(2, len(symbols) + 1):
        for start in range(stop - 1, max(stop - 6, -1), -1):
            if symbols[start:stop] not in VALUES:
                break
            total += VALUES[symbols[start:stop]]
    return total


@pytest.mark.parametrize("seed", range(20))
def test_result_is_the_text_with_the_best_posterior(seed):
    rng = np.random.default_rng(seed)
    choices = ["k", "i", "nm", "gc_", "d", "o", "mn"]
    steps = [dict(zip(c, rng.dirichlet([4] * len(c)), strict=True)) for c in choices]
    likelihoods = Counter()
    for path in product(*(step.items() for step in steps)):
        text = "".join(c for c, _ in groupby(c for c, _ in path)).replace("_", "")
        likelihoods[text] += math.prod(probability for _, probability in path)
    weights = {text: p * math.exp(compute_log_prior(text)) for text, p in likelihoods.items()}
    expected = max(weights, key=weights.get)
    logits = make_logits(*steps)
    for item in (DECODER(logits), DECODER.decode_words(logits)[0][0]):
        assert item.text == expected
        assert item.confidence == pytest.approx(weights[expected] / sum(weights.values()), 1e-3)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (("Kin", {"c": 0.6, "G": 0.4}, "dom"), "KinGdom"),
        (("do kin", {"c": 0.6, "g": 0.4}, ". do"), "do king. do"),
        (("北", {"哀": 0.7, "京": 0.3}, "0"), "北京0"),
        # A confident text, a code and a short text stay as they are read.
        (("kin", {"c": 0.97, "g": 0.03}, "dom"), "kincdom"),
        (("kin", {"c": 0.6, "g": 0.4}, "dom0"), "kincdom0"),
        (("in", {"c": 0.6, "g": 0.4}), "inc"),
        # Only letters change.
        (("kin", {".": 0.6, "g": 0.4}, "dom"), "kin.dom"),
    ],
)
def test_only_the_uncertain_letters_of_words_change(steps, expected):
    words = DECODER.decode_words(make_logits(*steps))
    assert " ".join(word.text for word, _, _ in words) == expected


def test_constraints_do_not_use_the_language_model():
    decoder = CtcDecoder(ALPHABET, allow="a-z", language_model=MODEL)
    item = decoder(make_logits("kin", {"c": 0.6, "g": 0.4}, "dom"))
    assert (item.text, decoder.apply_constraints(item).text) == ("kingdom", "kincdom")


@pytest.mark.parametrize("shape", [(0, 2), (5,), (5, 3)])
def test_table_of_another_shape_is_rejected(shape):
    with pytest.raises(ValueError, match="language model of int8"):
        LanguageModel(np.zeros(shape, np.int8))
