"""Greedy decoding of logits, and decoding under `allow`, `lexicon` and `pattern`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np

from abc_edge import _native
from abc_edge.graph.class_embeddings import ClassEmbeddings
from abc_edge.graph.language_model import LanguageModel
from abc_edge.runtime.decoding.character_class import parse_character_class
from abc_edge.runtime.decoding.class_sets import ClassSet, EmbeddedClasses
from abc_edge.runtime.decoding.lexicon import index_lexicon
from abc_edge.runtime.decoding.pattern import Pattern
from abc_edge.runtime.decoding.value_marks import count_value_marks
from abc_edge.text.bidi import compute_visual_order, is_right_to_left
from abc_edge.text.charsets import split_alphabet

# A less probable text scores below the default `min_score` with the shipped calibrations.
_MIN_PROBABILITY = 1e-3
_BEAM_WIDTH = 32
_CERTAIN_LOGIT = 100
_LOOK_ALIKE_PROBABILITY = 0.85


@dataclass(frozen=True)
class Transcription:
    text: str
    confidence: float
    """The probability of `text`, summed over its alignments."""
    character_scores: tuple[float, ...]
    logits: np.ndarray = field(repr=False, compare=False)
    """float32 (steps, channels), from which it was decoded."""


class Decoder:
    """Decodes logits (steps, classes), whose last class is the blank or the end of the text.

    Args:
        alphabet: The character of each other class.
        allow: With `lexicon` and `pattern`, the constraints that `apply_constraints` enforces.
        literal: Take each step's best class, as AdelaiDet does. Otherwise the two cases of a
            letter pool their probability before the case is chosen, and outer spaces are removed.
        class_embeddings: With these, the logits are the outputs of a recognizer that has them.
        language_model: The prior of unconstrained CTC decoding.
    """

    _merges_repeats: ClassVar[bool]

    def __init__(
        self,
        alphabet: str,
        allow: str | None = None,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
        literal: bool = False,
        class_embeddings: ClassEmbeddings | None = None,
        language_model: LanguageModel | None = None,
    ) -> None:
        self.is_constrained = not (allow is None and lexicon is None and pattern is None)
        self._literal = literal and lexicon is None and pattern is None
        self.direct_alphabet = direct = split_alphabet(alphabet, class_embeddings is not None)[0]
        """The characters of the first channels of the logits."""
        ids = {character: index for index, character in reversed(list(enumerate(direct)))}
        self._space_id = ids.get(" ", -1)
        letter_ids = ids if self._literal else {c: ids.get(c.lower(), ids[c]) for c in ids}
        letters = [letter_ids[c] if ids[c] == i else i for i, c in enumerate(direct)]
        characters = frozenset(alphabet)
        self._allowed = characters if allow is None else parse_character_class(allow, characters)
        # A gap between words is not a character that `allow` could list.
        is_allowed = [c in self._allowed or (c == " " and pattern is not None) for c in direct]
        prior = None if language_model is None else _native.LanguageModel(language_model.table)
        self._classes = ClassSet(direct, letters, is_allowed, self._merges_repeats, prior)
        self._embedded = class_embeddings and EmbeddedClasses(
            alphabet, class_embeddings, self._allowed
        )

        self._pattern = None if pattern is None else Pattern(pattern)
        self._lexicon = (
            None if lexicon is None else index_lexicon(lexicon, characters, self._pattern)
        )
        self.spans_words = self._space_id >= 0 and (
            self._pattern is not None
            if self._lexicon is None
            else any(" " in key for key in self._lexicon)
        )
        """Whether the constraints can accept the result of `join_words`."""

    def __call__(self, logits: np.ndarray) -> Transcription:
        """Return the best transcription, without constraints."""
        expanded, classes = self._expand(logits)
        return self._make_transcription(classes, *classes.greedy.decode(expanded, ()), logits)

    def apply_constraints(self, transcription: Transcription) -> Transcription | None:
        """Return the most probable text that satisfies the constraints, or None if there is none.

        Its confidence is not renormalized, so a text that the image does not show scores low. A
        number that has lost a sign or a separator of `transcription` is never returned.
        """
        if not self.is_constrained:
            return transcription
        count_marks = partial(count_value_marks, with_spaces=self._pattern is None)
        min_mark_count = count_marks(transcription.text)
        with suppress(TimeoutError):
            for candidate in self._generate_candidates(transcription.logits):
                has_digit = any(map(str.isdigit, candidate.text))
                if not has_digit or count_marks(candidate.text) >= min_mark_count:
                    return candidate if candidate.text else None
        return None

    def decode_words(
        self, logits: np.ndarray, at_spaces: bool = True
    ) -> list[tuple[Transcription, int, int]]:
        """Return the words of CTC logits from left to right, without constraints.

        Each comes with the steps of its first and last character.
        """
        words, (expanded, classes) = [], self._expand(logits)
        for labels, scores, confidence, first, last, start, stop in classes.greedy.decode_words(
            expanded, self._space_id if at_spaces else -1
        ):
            item = self._make_transcription(classes, labels, scores, confidence, logits[start:stop])
            words.append((item, first, last))
        return words

    def join_words(self, words: Sequence[Transcription]) -> Transcription:
        """Return the transcription of consecutive CTC words, with spaces between them."""
        gap = np.zeros((1, words[0].logits.shape[1]), np.float32)
        gap[0, self._space_id] = _CERTAIN_LOGIT
        return self(np.concatenate([part for word in words for part in (gap, word.logits)][1:]))

    def _expand(self, logits: np.ndarray) -> tuple[np.ndarray, ClassSet]:
        """Return logits with one column per class, and these classes."""
        if self._embedded:
            return self._embedded.expand(logits, self._classes)
        return logits, self._classes

    def _generate_candidates(self, logits: np.ndarray) -> Iterator[Transcription]:
        """Yield texts that satisfy the constraints, at a cost independent of the lexicon size."""
        expanded, classes = self._expand(logits)

        def decode_path(path: Sequence[int]) -> Transcription:
            """Decode `path`, one letter per step, or if it is empty the best allowed path."""
            decoded = classes.restricted.decode(expanded, path)
            return self._make_transcription(classes, *decoded, logits)

        greedy = decode_path(())
        if self._lexicon is None and self._pattern is None:
            yield greedy
            return
        if match := self._match(greedy):
            yield match
        probabilities = classes.greedy.compute_letter_probabilities(expanded)
        allowed_probabilities = probabilities * classes.is_letter_allowed
        for labels, path in _native.run_beam_search(
            allowed_probabilities, self._merges_repeats, _BEAM_WIDTH, _MIN_PROBABILITY
        ):
            text = self._to_text(classes, labels)[0].strip()
            if self._can_match(text) and (match := self._match(decode_path(path))):
                yield match

    def _can_match(self, text: str) -> bool:
        if self._lexicon is not None:
            return text.lower() in self._lexicon
        assert self._pattern is not None
        return self._pattern.adapt_text(text) is not None

    def _match(self, item: Transcription) -> Transcription | None:
        """Return `item` as the lexicon or the pattern spells it, or None if it does not match."""
        if self._lexicon is not None:
            entry = self._lexicon.get(item.text.lower())
            return replace(item, text=entry) if entry else None
        assert self._pattern is not None
        if not (characters := self._pattern.adapt_text(item.text)):
            return None
        substitutes = [c for index, c in characters.items() if c != item.text[index]]
        if not self._allowed.issuperset(substitutes):
            return None
        return Transcription(
            self._pattern.apply_case("".join(characters.values())),
            item.confidence * _LOOK_ALIKE_PROBABILITY ** len(substitutes),
            tuple(item.character_scores[index] for index in characters),
            item.logits,
        )

    def _make_transcription(
        self,
        classes: ClassSet,
        labels: list[int],
        scores: list[float],
        confidence: float,
        logits: np.ndarray,
    ) -> Transcription:
        text, order = self._to_text(classes, labels)
        scores = [scores[index] for index in order] if order else scores
        if self._literal:
            return Transcription(text, confidence, tuple(scores), logits)
        start, text = len(text) - len(text.lstrip()), text.strip()
        return Transcription(text, confidence, tuple(scores[start : start + len(text)]), logits)

    def _to_text(self, classes: ClassSet, labels: Sequence[int]) -> tuple[str, list[int] | None]:
        """Return the text in logical order, and the permutation applied to `labels`, if any."""
        text = "".join([classes.characters[label] for label in labels])
        order = self._get_visual_order(text)
        return ("".join(text[index] for index in order) if order else text), order

    def _get_visual_order(self, text: str) -> list[int] | None:
        """CTC emits characters from left to right. An attention decoder emits the logical order."""
        is_reordered = self._merges_repeats and is_right_to_left(text)
        return compute_visual_order(text) if is_reordered else None


class CtcDecoder(Decoder):
    _merges_repeats = True


class AttentionDecoder(Decoder):
    _merges_repeats = False
