import numpy as np
import pytest

from abc_edge.runtime.decoding.decoder import CtcDecoder
from abc_edge.training.language_model import count_words, estimate_language_model

ALPHABET = "abcdefghijklmnopqrstuvwxyz 北京银行很哀"


@pytest.mark.parametrize(
    ("misread", "expected"),
    [("kincdom", "kingdom"), ("bakerv", "bakery"), ("北哀很行", "北京银行")],
)
def test_words_of_lists_and_labels_win_over_slightly_likelier_misreadings(misread, expected):
    word_lists = [["kingdom", "king", "coffee", "vat", "quiz", "wax"]]
    counts = count_words(word_lists, [["北京", "银行", "很", "哀", "行"]], ["Fresh BAKERY"] * 100)
    decoder = CtcDecoder(ALPHABET, language_model=estimate_language_model(counts, ALPHABET, 10007))
    probabilities = np.full((len(expected), len(ALPHABET) + 1), 1e-9, np.float32)
    for text, probability in ((misread, 0.55), (expected, 0.45)):
        probabilities[np.arange(len(text)), [ALPHABET.index(c) for c in text]] += probability
    assert CtcDecoder(ALPHABET)(np.log(probabilities)).text == misread
    assert decoder(np.log(probabilities)).text == expected
