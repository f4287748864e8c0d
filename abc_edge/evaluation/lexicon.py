"""Benchmark lexicons, which correct predictions after spotting, as in AdelaiDet's evaluation."""

from collections.abc import Callable, Iterable
from pathlib import Path

from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import extractOne

from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.datasets.layouts import SidecarIndex
from abc_edge.datasets.text_files import read_words
from abc_edge.errors import DataError
from abc_edge.evaluation.protocols import Protocol

_MAX_EDIT_DISTANCE = 1


class Lexicon:
    """A case-insensitive word list."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._entries = list(dict.fromkeys(entry.upper() for entry in entries))
        self._entry_set = set(self._entries)

    def find_nearest(self, text: str) -> str | None:
        """Return the nearest entry in upper case, or None if it is more than one edit away."""
        if text.upper() in self._entry_set:
            return text.upper()
        match = extractOne(
            text.upper(),
            self._entries,
            scorer=Levenshtein.distance,
            score_cutoff=_MAX_EDIT_DISTANCE,
        )
        return match[0] if match else None


LexiconProvider = Callable[[AnnotatedImage], Lexicon]
"""Returns the lexicon of an image."""


def build_full_lexicon(samples: Iterable[AnnotatedImage], protocol: Protocol) -> LexiconProvider:
    """Return the "full" lexicon: all legible texts of `samples`, as `protocol` normalizes them."""
    texts = (annotation.text or "" for sample in samples for annotation in sample.annotations)
    lexicon = Lexicon(filter(None, map(protocol.normalize_label, texts)))
    return lambda _: lexicon


def load_lexicon(path: Path) -> LexiconProvider:
    """Load one word list for all images, or a directory with one per image. Raises DataError."""
    if not path.is_dir():
        if not (words := read_words(path)):
            raise DataError(f"{path}: the lexicon has no words")
        lexicon = Lexicon(words)
        return lambda _: lexicon
    index = SidecarIndex(path, [".txt"])

    def load_image_lexicon(sample: AnnotatedImage) -> Lexicon:
        if (lexicon_path := index.find_file(sample.image_path)) is None:
            raise DataError(f"{path}: the lexicon of {sample.image_path.name} is missing")
        return Lexicon(read_words(lexicon_path))

    return load_image_lexicon
