"""Estimation of a model's character n-grams, from its word lists and training labels."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from abc_edge.graph.language_model import BOUNDARY, ORDER, LanguageModel
from abc_edge.synthesis.cjk_phrases import compute_rank_weights
from abc_edge.text.charsets import CJK_LETTER

_LETTERS = re.compile(r"[^\W\d_]+")
# The total count of a list of dictionary words, and of one that is sorted by frequency.
_ASCII_LIST_COUNT, _OTHER_LIST_COUNT, _CJK_LIST_COUNT = 30_000, 7_500, 3_000_000
# A word of the labels counts this times the square root of its frequency.
_LABEL_COUNT = 4
# Witten-Bell smoothing: each distinct successor of a context adds this count to its backoff.
_BACKOFF_COUNT = 4
# The exponent of the prior. The recognizer has already learned part of it.
_WEIGHT = 0.5
_MAX_LOAD_FACTOR = 0.6


def count_words(
    word_lists: Sequence[Sequence[str]],
    ranked_word_lists: Sequence[Sequence[str]],
    labels: Iterable[str],
) -> dict[str, float]:
    """Return a count for each lowercase word. `ranked_word_lists` are by descending frequency."""
    counts: dict[str, float] = defaultdict(float)
    for words in word_lists:
        total = _ASCII_LIST_COUNT if "".join(words).isascii() else _OTHER_LIST_COUNT
        for word in words:
            counts[word.lower()] += total / len(words)
    for words in ranked_word_lists:
        for word, weight in zip(words, compute_rank_weights(len(words)), strict=True):
            counts[word] += _CJK_LIST_COUNT * weight
    for word, count in Counter(_LETTERS.findall(" ".join(labels).lower())).items():
        counts[word] += _LABEL_COUNT * math.sqrt(count)
    return counts


def estimate_language_model(
    word_counts: Mapping[str, float], alphabet: str, slot_count: int
) -> LanguageModel:
    """Return the model of those words that consist of letters of `alphabet`.

    Its prior is the ratio of a text's probability to that of independent letters. CJK text has no
    spaces, so the end of a CJK word counts as backoff instead of as a boundary.
    """
    letters = {character for character in alphabet if character.isalpha()}
    counts: dict[str, float] = defaultdict(float)
    backoff_counts: dict[str, float] = defaultdict(float)
    for word, count in word_counts.items():
        if not letters.issuperset(word):
            continue
        is_cjk = CJK_LETTER.match(word)
        symbols = word if is_cjk else BOUNDARY + word + BOUNDARY
        for stop in range(1 if is_cjk else 2, len(symbols) + 1):
            for start in range(max(stop - ORDER, 0), stop):
                counts[symbols[start:stop]] += count
        for start in range(max(len(word) - ORDER + 1, 0), len(word)) if is_cjk else ():
            backoff_counts[word[start:]] += count

    # An n-gram is at most as frequent as its parts, so they precede it.
    ngrams = sorted(counts, key=lambda ngram: (len(ngram) > 1, -counts[ngram], len(ngram)))
    max_count = int(_MAX_LOAD_FACTOR * slot_count)
    kept_counts: dict[str, float] = defaultdict(float)
    for ngram in ngrams[:max_count]:
        kept_counts[ngram[:-1]] += counts[ngram]
        backoff_counts[ngram[:-1]] += min(counts[ngram], _BACKOFF_COUNT)
    for ngram in ngrams[max_count:]:
        backoff_counts[ngram[:-1]] += counts[ngram]

    def get_backoff(context: str) -> float:
        is_context = kept_counts.get(context) and not context[1:].endswith(BOUNDARY)
        total = kept_counts.get(context, 0) + backoff_counts.get(context, 0)
        return backoff_counts[context] / total if is_context else 1

    def get_prepaid_backoff(context: str) -> float:
        """A context's value includes its backoff, since the next n-gram may be missing."""
        return 1 if context == BOUNDARY else get_backoff(context)

    # Each script has its own distribution of 1-grams.
    script_totals: dict[bool, float] = defaultdict(float)
    for ngram in filter(lambda ngram: len(ngram) == 1, ngrams):
        script_totals[bool(CJK_LETTER.match(ngram))] += counts[ngram]
    probabilities, values = dict[str, float](), dict[str, float]()
    for ngram in sorted(ngrams[:max_count], key=len):
        if len(ngram) == 1:
            probabilities[ngram] = counts[ngram] / script_totals[bool(CJK_LETTER.match(ngram))]
            gain = 1.0
        elif ngram[1:] in probabilities:
            context = ngram[:-1]
            lower = get_backoff(context) * probabilities[ngram[1:]]
            total = kept_counts[context] + backoff_counts[context]
            probabilities[ngram] = counts[ngram] / total + lower
            gain = probabilities[ngram] / probabilities[ngram[1:]] / get_prepaid_backoff(context)
        else:
            continue
        values[ngram] = _WEIGHT * math.log(gain * get_prepaid_backoff(ngram))
    return LanguageModel.from_values(((g, values[g]) for g in ngrams if g in values), slot_count)
