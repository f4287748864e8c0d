"""A character n-gram model, which decides between similar readings of a word."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from abc_edge.graph.nodes import INT8_LIMIT
from abc_edge.utils.schema import require

LANGUAGE_MODEL = "language_model"
"""The name of the table in model files and checkpoints."""
# These constants are part of the model format. native/decoding/language_model.cpp has them too.
ORDER = 5
BOUNDARY = " "
"""The symbol before and after a word, and for any character that has no 1-gram."""
HASH_MULTIPLIER, HASH_MODULUS, CHECK_COUNT = 1_000_003, 2**31 - 1, 127
VALUE_SCALE = 1 / 16
MAX_SLOT_COUNT = 2**24


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """A hash table of lowercase n-grams.

    The log prior of a text is a sum over its symbols. Each adds the values of the n-grams that end
    in it, from the shortest to the first that is missing or starts with the boundary.
    """

    table: np.ndarray
    """int8 (slots, 2): the check byte of an n-gram's hash, or 0, and its value."""

    def __post_init__(self) -> None:
        table = self.table
        require(
            (table.dtype, table.shape[1:]) == (np.int8, (2,)) and 0 < len(table) <= MAX_SLOT_COUNT,
            f"expected a language model of int8 (1 to {MAX_SLOT_COUNT}, 2), "
            f"got {table.dtype} {table.shape}",
        )

    @classmethod
    def from_values(cls, values: Iterable[tuple[str, float]], slot_count: int) -> "LanguageModel":
        """Store n-grams with their values. Of those that share a slot, the first is kept."""
        table = np.zeros((slot_count, 2), np.int8)
        for ngram, value in values:
            slot, check = _locate_ngram(ngram, slot_count)
            if not table[slot, 0]:
                quantized = max(min(round(value / VALUE_SCALE), INT8_LIMIT), -INT8_LIMIT)
                table[slot] = check, quantized
        return cls(table)

    def to_symbol(self, character: str) -> str:
        """Return `character` in lowercase if it has a 1-gram, and otherwise the boundary."""
        letter = character.lower()[0]
        slot, check = _locate_ngram(letter, len(self.table))
        return letter if self.table[slot, 0] == check else BOUNDARY


def _locate_ngram(ngram: str, slot_count: int) -> tuple[int, int]:
    """Return the slot of `ngram` and its check byte."""
    code = 0
    for symbol in reversed(ngram):
        code = (code * HASH_MULTIPLIER + ord(symbol)) % HASH_MODULUS
    quotient, slot = divmod(code, slot_count)
    return slot, quotient % CHECK_COUNT + 1
