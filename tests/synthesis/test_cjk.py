from collections import Counter
from random import Random

import pytest

from abc_edge.datasets.loading import load_dataset
from abc_edge.synthesis.cjk_phrases import CjkPhraseSource
from abc_edge.synthesis.phrases import PhraseSource
from abc_edge.text.charsets import PRINTABLE_ASCII
from tests.support.environment import require_chinese_font


def test_phrases_cover_the_alphabet_and_favor_frequent_words():
    letters = "".join(map(chr, range(0x4E00, 0x4E00 + 900)))
    words = [letter * 2 for letter in letters[:800]]
    source = CjkPhraseSource([words], letters + "0123456789。", PhraseSource([], PRINTABLE_ASCII))
    counts = Counter(source.sample_run(Random(0), 60_000, 0.2))
    assert set(counts) == set(letters + "0123456789。")
    frequent, rare = (sum(map(counts.get, part)) for part in (letters[:50], letters[750:800]))
    assert frequent > 2 * rare


@pytest.fixture
def run_synth(cli, tmp_path):
    def run(words, *options):
        (tmp_path / "words.txt").write_text(words, "utf-8")
        options += "--fonts", require_chinese_font(), "--words", tmp_path / "words.txt"
        return cli("synth", tmp_path / "scenes", "--style", "cjk", *options)

    return run


def test_synth_renders_the_words_of_the_list(run_synth, tmp_path):
    assert run_synth("北京\n银行\n", "--count", 6)[0] == 0
    texts = [label.text for s in load_dataset(tmp_path / "scenes") for label in s.annotations]
    assert {c for text in texts for c in text or "" if c.isalpha() and not c.isascii()} == set(
        "北京银行"
    )


def test_synth_rejects_a_list_without_cjk_letters(run_synth):
    status, _, stderr = run_synth("exit\n")
    assert status != 0 and "Chinese, Japanese or Korean" in stderr
