"""The classes that the columns of logits stand for, and the native decoders over them."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from abc_edge import _native
from abc_edge.graph.class_embeddings import ClassEmbeddings
from abc_edge.text.charsets import UNKNOWN_CHARACTER, split_alphabet

# The embedded classes are evaluated where the unknown class is within this of the best logit.
_MIN_RELATIVE_LOGIT = -6.0
_CANDIDATES_PER_STEP = 4
_IMPOSSIBLE_LOGIT = -1e4
# The column of all embedded classes that are not candidates. No alphabet has a control character.
_RESIDUAL = "\0"


class ClassSet:
    """One character per column, before the last, which is the blank or the end of the text.

    Args:
        characters: Of equal characters, the first is decoded.
        letters: For each of them, the class that stands for both cases of the character.
        is_allowed: For each of them, whether constrained decoding may select it.
        language_model: Rescores the words of `greedy`.
    """

    def __init__(
        self,
        characters: str,
        letters: list[int],
        is_allowed: list[bool],
        merges_repeats: bool,
        language_model: _native.LanguageModel | None,
    ) -> None:
        self.characters, self._merges_repeats = characters, merges_repeats
        self._letters, self._is_allowed = [*letters, len(letters)], [*is_allowed, True]
        is_decodable = [*(character != _RESIDUAL for character in characters), True]
        self.greedy = _native.GreedyDecoder(self._letters, is_decodable, merges_repeats)
        self._language_model = language_model
        if language_model:
            self.greedy.set_language_model(language_model, characters)

    @cached_property
    def restricted(self) -> _native.GreedyDecoder:
        return _native.GreedyDecoder(self._letters, self._is_allowed, self._merges_repeats)

    @cached_property
    def is_letter_allowed(self) -> np.ndarray:
        return np.isin(np.arange(len(self._letters)), np.compress(self._is_allowed, self._letters))

    def extend(self, characters: str, allowed: Collection[str]) -> "ClassSet":
        """Return a copy with more `characters` before the blank, which have no other case."""
        count = len(self.characters)
        return ClassSet(
            self.characters + characters,
            [*self._letters[:-1], *range(count, count + len(characters))],
            [*self._is_allowed[:-1], *(character in allowed for character in characters)],
            self._merges_repeats,
            self._language_model,
        )


class EmbeddedClasses:
    """Expands the outputs of a recognizer with class embeddings to logits of the likely classes."""

    def __init__(
        self, alphabet: str, embeddings: ClassEmbeddings, allowed: Collection[str]
    ) -> None:
        direct, self._characters = split_alphabet(alphabet)
        self._blank, self._gate = len(direct), direct.index(UNKNOWN_CHARACTER)
        self._embeddings, self._allowed = embeddings, allowed
        self._is_allowed = np.array([character in allowed for character in self._characters])

    def expand(self, outputs: np.ndarray, classes: ClassSet) -> tuple[np.ndarray, ClassSet]:
        """Return the logits of `outputs`, and `classes` extended by the candidates among them."""
        blank, gate = self._blank, self._gate
        direct = outputs[:, : blank + 1]
        steps = np.flatnonzero(direct[:, gate] - direct.max(1) > _MIN_RELATIVE_LOGIT)
        if not len(steps):
            return np.ascontiguousarray(direct), classes
        scores = self._embeddings.compute_logits(outputs[steps, blank + 1 :])
        probabilities = np.exp(scores - scores.max(1, keepdims=True))
        probabilities /= probabilities.sum(1, keepdims=True)
        candidates = self._select_candidates(probabilities[:, :-1])
        selected = probabilities[:, [*candidates, -1]]
        shares = np.column_stack([selected, 1 - selected.sum(1)])
        expanded = np.log(np.maximum(shares, 1e-12)) + direct[steps, gate, None]

        logits = np.full((len(outputs), blank + len(candidates) + 2), _IMPOSSIBLE_LOGIT, np.float32)
        logits[:, :blank], logits[:, -1] = direct[:, :-1], direct[:, -1]
        logits[steps[:, None], [*range(blank, blank + len(candidates)), gate, -2]] = expanded
        characters = "".join([self._characters[index] for index in candidates]) + _RESIDUAL
        return logits, classes.extend(characters, self._allowed)

    def _select_candidates(self, probabilities: np.ndarray) -> list[int]:
        """Return the best classes of each row, and its best allowed classes."""
        tables = [probabilities.copy()]
        if not self._is_allowed.all():
            tables.append(probabilities * self._is_allowed[:-1])
        table, candidates = np.concatenate(tables), set[int]()
        for _ in range(_CANDIDATES_PER_STEP):
            best = table.argmax(1)
            table[np.arange(len(table)), best] = -1
            candidates.update(best.tolist())
        return sorted(candidates)
