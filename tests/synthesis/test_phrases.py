import unicodedata
from collections import Counter
from random import Random

import pytest

from abc_edge.synthesis.phrases import PhraseSource
from abc_edge.synthesis.values import sample_code
from abc_edge.text.charsets import EUROPEAN_LATIN, PRINTABLE_ASCII

WORD_LISTS = [["market", "bread"], ["straße", "café", "İzmir"]]


def test_european_charset_extends_ascii_with_unique_composed_characters():
    assert EUROPEAN_LATIN.startswith(PRINTABLE_ASCII)
    assert len(set(EUROPEAN_LATIN)) == len(EUROPEAN_LATIN)
    assert unicodedata.is_normalized("NFC", EUROPEAN_LATIN)
    text = "Příliš žluťoučký kůň zażółć gęślą jaźń árvíztűrő cœur șțăîâ þð ķģļņ ėįų ħġċ ğşı ŵ"
    assert set(text + text.upper()) <= set(EUROPEAN_LATIN)


@pytest.mark.parametrize("alphabet", [EUROPEAN_LATIN, PRINTABLE_ASCII], ids=["european", "ascii"])
def test_phrases_cover_exactly_the_alphabet(alphabet):
    source, random = PhraseSource(WORD_LISTS, alphabet), Random(0)
    counts = Counter("".join(" ".join(source.sample_phrase(random)) for _ in range(20000)))
    assert set(counts) == set(alphabet) and min(counts.values()) >= 10


def test_foreign_phrases_exclude_words_that_look_latin():
    homoglyphs, distinct = "\u0441\u043e\u0440", "\u0436\u0443\u043a"
    source, random = PhraseSource(WORD_LISTS, EUROPEAN_LATIN, [[homoglyphs, distinct]]), Random(0)
    phrases = [" ".join(source.sample_foreign_phrase(random)) for _ in range(500)]
    assert not any(set(phrase) <= set(EUROPEAN_LATIN) for phrase in phrases)
    assert distinct in phrases and homoglyphs not in " ".join(phrases).lower()


def test_codes_have_up_to_40_characters():
    random = Random(0)
    assert max(len(sample_code(random)) for _ in range(3000)) == 40
