"""The rules of each benchmark, as in AdelaiDet's `text_eval_script.py`."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from abc_edge.errors import OptionError

DEFAULT_PROTOCOL = "total-text"

_MIN_WORD_LENGTH = 3
_PUNCTUATION = "!?.:,*\"()\u00b7[]/'"
_PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys(_PUNCTUATION, " "))


@dataclass(frozen=True)
class Protocol:
    """The end-to-end rule of a benchmark. Both predicates take the normalized label."""

    includes_label: Callable[[str], bool]
    """Whether a legible label is scored end to end. If not, it is a don't-care region."""
    matches_text: Callable[[str, str], bool]
    """Whether a label (the first argument) accepts a predicted text (the second)."""
    normalize_label: Callable[[str], str] = str
    """Applied to labels only, never to predictions."""
    uses_rectangles: bool = False
    """Whether a prediction is scored by its minimum-area rectangle."""
    min_detection_score: float = 0.0
    """Predictions with a lower detection score are discarded before scoring."""


def normalize_word_label(label: str) -> str:
    """Remove a final 's, then outer hyphens, and replace punctuation with spaces."""
    stem = label[:-2] if label.endswith(("'s", "'S")) else label
    return stem.strip("-").translate(_PUNCTUATION_TO_SPACES).strip()


def is_dictionary_word(text: str) -> bool:
    """Return whether `text` has at least 3 characters, all of them letters or hyphens.

    The official script accepts Latin and Greek letters. This accepts those of all scripts.
    """
    return len(text) >= _MIN_WORD_LENGTH and all(
        character == "-" or unicodedata.category(character)[0] in "LM" for character in text
    )


def matches_ignoring_case(label: str, prediction: str) -> bool:
    """Return whether the texts are equal in upper case."""
    return label.upper() == prediction.upper()


def matches_with_optional_punctuation(label: str, prediction: str) -> bool:
    """Like `matches_ignoring_case`, but `prediction` may omit one mark at each end of `label`."""
    starts = {0, int(label.startswith(tuple(_PUNCTUATION)))}
    stops = {len(label), len(label) - label.endswith(tuple(_PUNCTUATION))}
    return any(
        matches_ignoring_case(label[start:stop], prediction) for start in starts for stop in stops
    )


PROTOCOLS = {
    "total-text": Protocol(is_dictionary_word, matches_ignoring_case, normalize_word_label),
    "ctw1500": Protocol(bool, matches_with_optional_punctuation),
    "icdar2015": Protocol(
        bool, matches_with_optional_punctuation, uses_rectangles=True, min_detection_score=0.45
    ),
}


def get_protocol(name: str) -> Protocol:
    """Return the protocol called `name`. Raises OptionError."""
    if name not in PROTOCOLS:
        raise OptionError(f"--protocol must be one of {', '.join(PROTOCOLS)}, got {name!r}")
    return PROTOCOLS[name]
