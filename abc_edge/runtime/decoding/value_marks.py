"""Which marks of a text carry value, and which a pattern may skip."""

import re

from abc_edge.text.charsets import UNKNOWN_CHARACTER

# A separator between digits, or a sign or decimal point before them. O, I and l may be digits.
_VALUE_MARK = re.compile(r"(?<=[\dOoIl])[.,:/](?=[\dOoIl])|(?<!\w)[-+.](?=\.?[\dOoIl])")
_SPACE_IN_NUMBER = re.compile(r"(?<=[\dOoIl]) (?=[\dOoIl])")
# A gap, or a dash, dot or emblem within the text, or a dash before its first letter. An unknown
# mark in a number may carry value.
_SEPARATOR = re.compile(
    rf" |^-(?=[^\W\d])|(?<=.)(?:[-.:·]|(?<!\d){UNKNOWN_CHARACTER}|{UNKNOWN_CHARACTER}(?!\d))(?=.)"
)


def count_value_marks(text: str, with_spaces: bool) -> int:
    """Return the number of signs and of separators within numbers, which may include spaces."""
    return len(_VALUE_MARK.findall(text)) + with_spaces * len(_SPACE_IN_NUMBER.findall(text))


def find_separators(text: str) -> set[int]:
    """Return the indices of the gaps and separators in `text` that carry no value."""
    separators, value_marks = (
        {match.start() for match in pattern.finditer(text)} for pattern in (_SEPARATOR, _VALUE_MARK)
    )
    return separators - value_marks
