from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from abc_edge import OptionError, _native
from abc_edge.runtime.decoding.character_class import parse_character_class
from abc_edge.runtime.decoding.decoder import AttentionDecoder, CtcDecoder
from abc_edge.text.charsets import PRINTABLE_ASCII

ALPHABET = "0Oolc .-12"
BLANK = "_"


def make_logits(*steps):
    """Each step is a certain character, or a dictionary of probabilities."""
    steps = [step if isinstance(step, dict) else {step: 1} for step in steps]
    return np.log([[step.get(c, 1e-9) for c in ALPHABET + BLANK] for step in steps], dtype="f4")


def decode(decoder, logits):
    result = decoder.apply_constraints(decoder(logits))
    return result and (result.text, pytest.approx(result.confidence, rel=1e-4))


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_confidence_equals_pytorch_ctc_likelihood(seed, step_count):
    logits = np.random.default_rng(seed).normal(0, 3, (step_count, 4)).astype(np.float32)
    result = CtcDecoder("abc")(logits)
    labels = torch.tensor(["abc".index(c) for c in result.text], dtype=torch.long)
    log_probabilities = torch.tensor(logits).log_softmax(1)
    lengths = (step_count,), (len(labels),)
    loss = torch.nn.functional.ctc_loss(log_probabilities, labels, *lengths, 3, "sum")
    assert result.confidence == pytest.approx(np.exp(-loss.item()), rel=1e-4)


def test_repeats_merge_unless_a_blank_separates_them():
    result = CtcDecoder(ALPHABET)(make_logits(*" cco_ol "))
    assert (result.text, result.character_scores) == ("cool", (1,) * 4)


def test_both_cases_of_a_letter_pool_their_probability():
    logits = make_logits({"0": 0.4, "O": 0.35, "o": 0.25})
    assert decode(CtcDecoder(ALPHABET), logits) == ("O", 0.6)


@pytest.mark.parametrize("option", [{"allow": "0cl"}, {"lexicon": ["c0l", "c0llo", "loo"]}])
def test_constrained_text_keeps_its_low_probability(option):
    logits = make_logits("c", {"o": 0.9, "0": 0.1}, "l", BLANK)
    assert decode(CtcDecoder(ALPHABET, **option), logits) == ("c0l", 0.1)
    assert decode(AttentionDecoder(ALPHABET, literal=True, **option), logits) == ("c0l", 0.1)


def test_attention_keeps_repeats_spaces_and_steps_after_the_end():
    logits = make_logits(*" coo_l", {"0": 0.4, "O": 0.35, "o": 0.25})
    assert decode(AttentionDecoder(ALPHABET, literal=True), logits) == (" cool0", 0.4)


def test_right_to_left_text_is_returned_in_logical_order():
    alphabet = text = "\u05d0\u05d112"
    visual_order = np.eye(5, dtype=np.float32)[[2, 3, 1, 0]] * 20
    assert CtcDecoder(alphabet)(visual_order).text == text
    assert decode(CtcDecoder(alphabet, lexicon=[text]), visual_order) == (text, 1)


@pytest.mark.parametrize("option", [{"allow": "0-2"}, {"pattern": r"\d+"}, {"lexicon": ["120"]}])
@pytest.mark.parametrize("text", ["12.0", "-120", ".120"])
def test_constraint_cannot_delete_a_sign_or_separator(option, text):
    steps = [c if c.isdigit() else {c: 0.55, BLANK: 0.45} for c in text]
    assert decode(CtcDecoder(ALPHABET, **option), make_logits(*steps)) is None
    trailing_dot = make_logits(*"120", {".": 0.55, BLANK: 0.45})
    assert decode(CtcDecoder(ALPHABET, **option), trailing_dot) == ("120", 0.45)


@given(st.integers(0, 2**32), st.sampled_from([CtcDecoder, AttentionDecoder]))
def test_pattern_search_agrees_with_path_enumeration(seed, decoder_type):
    probabilities = np.random.default_rng(seed).dirichlet([0.3] * 3, 4).clip(1e-9)
    decoder = decoder_type("a1", pattern="a?1")
    result = decoder.apply_constraints(decoder(np.log(probabilities, dtype=np.float32)))
    paths = {"1": [], "a1": []}
    for path in product(range(3), repeat=4):
        classes = [c for c, _ in groupby(path)] if decoder_type is CtcDecoder else path
        text = "".join("a1"[c] for c in classes if c < 2)
        paths.get(text, []).append(probabilities[range(4), path].prod())
    if result:
        assert 0 < result.confidence <= sum(paths[result.text]) * 1.001
    assert (result.confidence if result else 0) >= 0.1 * max(map(max, paths.values())) - 1e-3


@given(st.integers(0, 2**32), st.booleans())
def test_unpruned_beam_search_ranks_like_path_enumeration(seed, is_ctc):
    probabilities = np.random.default_rng(seed).dirichlet([1] * 3, 4).astype(np.float32)

    def collapse(path):
        return tuple(c for c in ([c for c, _ in groupby(path)] if is_ctc else path) if c < 2)

    totals = Counter()
    for path in product(range(3), repeat=4):
        totals[collapse(path), path[-1]] += probabilities[range(4), path].prod(dtype=float)
    results = _native.run_beam_search(probabilities, is_ctc, 100, 0)
    assert all(collapse(path) == tuple(labels) for labels, path in results)
    actual = [totals[tuple(labels), path[-1]] for labels, path in results]
    assert actual == pytest.approx(sorted(totals.values(), reverse=True))


@pytest.mark.parametrize(
    ("pattern", "times_out"), [(r"([A-Z0-9]+-?)+\.", False), (r"(\d|\d\d)+[ol]", True)]
)
def test_backtracking_pattern_terminates(pattern, times_out, caplog):
    # With an unbounded backtracking matcher, either pattern takes years on 80 digits.
    assert decode(CtcDecoder(ALPHABET, pattern=pattern), make_logits(*"12" * 40)) is None
    assert ("backtracks" in caplog.text) == times_out


def test_pattern_supports_lookahead_and_backreferences():
    decoder = CtcDecoder(ALPHABET, pattern=r"(?!0)(\d\d)\1")
    assert decode(decoder, make_logits(*"1212")) == ("1212", 1)
    assert decode(decoder, make_logits(*"0101")) is None


def test_words_have_their_own_steps_and_share_the_probability_of_their_space():
    decoder = CtcDecoder(ALPHABET)
    gap = {" ": 0.6, BLANK: 0.4}, {" ": 0.25, BLANK: 0.75}
    logits = make_logits(*"_ c", {"o": 0.9, "0": 0.1}, *gap, *"12_ -")
    words = [(w.text, w.confidence, *steps) for w, *steps in decoder.decode_words(logits)]
    expected = [("co", 0.9 * 0.7, 2, 3), ("12", 0.7, 6, 7), ("-", 1, 10, 10)]
    assert words == [(text, pytest.approx(p, rel=1e-4), *steps) for text, p, *steps in expected]
    assert [decoder(w.logits).text for w, *_ in decoder.decode_words(logits)] == ["co", "12", "-"]
    assert [w.text for w, *_ in decoder.decode_words(logits, at_spaces=False)] == ["co 12 -"]


@pytest.mark.parametrize("option", [{"allow": "0-2"}, {"lexicon": ["120"]}])
def test_only_a_pattern_closes_a_gap_between_digits(option):
    logits = make_logits(*"12", {" ": 0.55, BLANK: 0.45}, "0")
    assert decode(CtcDecoder(ALPHABET, **option), logits) is None
    assert decode(CtcDecoder(ALPHABET, pattern=r"\d+"), logits) == ("120", 0.55)


@pytest.mark.parametrize(
    ("text", "pattern", "expected"),
    [
        ("cl-12", r"[a-z]{2}\d\d", ("cl12", 1)),
        ("c 12 0", r"[a-z] \d{3}", ("c 120", 1)),
        ("c -12", r"[a-z] ?\d\d", None),
        ("c1.2", r"[a-z]\d\d", None),
        ("c0 12", r"[A-Z]{2}\d\d", ("CO12", 0.85)),
        ("lO", r"\d+", None),
        ("1OlO", r"\d+", None),
    ],
)
def test_pattern_skips_separators_and_decides_between_look_alikes(text, pattern, expected):
    assert decode(CtcDecoder(ALPHABET, pattern=pattern), make_logits(*text)) == expected


def test_unreadable_lexicon_entries_are_reported(caplog):
    assert decode(CtcDecoder(ALPHABET, lexicon=["lo", "caf\u00e9"]), make_logits(*"lo"))
    assert "caf\u00e9" in caplog.text
    with pytest.raises(OptionError, match="cannot read"):
        CtcDecoder(ALPHABET, lexicon=["caf\u00e9"])


@pytest.mark.parametrize(
    ("allow", "expected"),
    [
        ("0-9", "0123456789"),
        ("A-C0-2.", "ABC012."),
        ("-0-2", "-012"),
        ("0-2-", "012-"),
        ("-", "-"),
        ("789-.", "789-."),
        ("a-c-e", "abc-e"),
        ("x-\u00ff", "xyz{|}~"),
    ],
)
def test_allow_parses_ranges(allow, expected):
    assert parse_character_class(allow, PRINTABLE_ASCII) == set(expected)


@pytest.mark.parametrize(
    ("allow", "cause"), [("9-0", "reversed"), ("\u0430-\u044f", "cannot read"), ("", "non-empty")]
)
def test_invalid_allow_raises(allow, cause):
    with pytest.raises(OptionError, match=cause):
        parse_character_class(allow, PRINTABLE_ASCII)
