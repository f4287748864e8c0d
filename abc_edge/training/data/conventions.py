"""What a dataset's labels leave out. The recognizer must not learn to leave it out too."""

from collections.abc import Sequence
from typing import NamedTuple

PUNCTUATION = ".,:;-/'\"!?()"
# A feature that fewer of the labels have is an exception to their convention.
_MIN_FRACTION = 0.01


class LabelConventions(NamedTuple):
    has_case: bool = True
    has_punctuation: bool = True
    has_spaces: bool = True
    """False if a label joins groups of characters, as "AB123" for "AB 123"."""

    def normalize_text(self, text: str) -> str:
        """Return `text` in lowercase, without the characters that such labels omit."""
        omitted = PUNCTUATION * (not self.has_punctuation) + " " * (not self.has_spaces)
        return "".join(character for character in text.lower() if character not in omitted)


def infer_conventions(texts: Sequence[str]) -> LabelConventions:
    """Return the conventions of a dataset from all its label `texts`."""
    min_count = max(_MIN_FRACTION * len(texts), 1)
    case_counts = (
        sum(text != text.upper() for text in texts),
        sum(text != text.lower() for text in texts),
    )
    has_marks = sum(not set(PUNCTUATION).isdisjoint(text) for text in texts) >= min_count
    has_spaces = has_marks or any(" " in text for text in texts)
    return LabelConventions(min(case_counts) >= min_count, has_marks, has_spaces)
