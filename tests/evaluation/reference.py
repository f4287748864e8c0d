"""A slow, independent statement of AdelaiDet's scoring rule, for horizontal intervals.

A word is (left, right, text), and all words have the same height. It shares no code with abc_edge.
"""

import re

MARK = r"""[!?.:,*"()·\[\]/']"""


def count_matches(labels, predictions, is_word_spotting):
    """Return (correct, predictions, labels) for detection, and the same for end to end."""
    legible = [label if label[2] != "###" else (*label[:2], None) for label in labels]
    scored = legible
    if is_word_spotting:
        scored = [(left, right, text and _to_word(text)) for left, right, text in legible]
    accepts = _is_same_word if is_word_spotting else _is_same_line
    return _count(legible, predictions, lambda *_: True), _count(scored, predictions, accepts)


def _to_word(text):
    stem = re.sub("^-+|-+$", "", re.sub("'[sS]$", "", text))
    match = re.fullmatch(f"(?:{MARK}| )*([-A-Za-zÀ-ÖØ-öø-ƿ]{{3,}})(?:{MARK}| )*", stem)
    return match and match[1]


def _is_same_word(label, text):
    return label.upper() == text.upper()


def _is_same_line(label, text):
    return bool(re.fullmatch(f"{MARK}?{re.escape(text.upper())}{MARK}?", label.upper()))


def _count(labels, predictions, accepts):
    ignored = [label for label in labels if not label[2]]
    scored = [label for label in labels if label[2]]
    unmatched = [
        word
        for word in predictions
        if all(2 * _intersect(word, label) <= word[1] - word[0] for label in ignored)
    ]
    prediction_count, correct_count = len(unmatched), 0
    for label in scored:
        for word in unmatched:
            if 2 * _intersect(word, label) > max(word[1], label[1]) - min(word[0], label[0]):
                correct_count += accepts(label[2], word[2])
                unmatched.remove(word)
                break
    return correct_count, prediction_count, len(scored)


def _intersect(first, second):
    return max(min(first[1], second[1]) - max(first[0], second[0]), 0)
