from random import Random
from unittest.mock import patch

from abc_edge.synthesis.texts import TextSource


def test_sampling_needs_few_attempts_for_an_alphabet_without_digits():
    source, random = TextSource([["Espresso"]], "Esproinc"), Random(0)
    with patch.object(source, "is_in_alphabet", wraps=source.is_in_alphabet) as check:
        texts = [source.sample_text(random, code_probability=1) for _ in range(20)]
    assert set("".join(texts)) <= set("Esproinc") and check.call_count < 1000
