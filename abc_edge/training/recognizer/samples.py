"""Real text for the recognizer: labeled words, and the lines that they form."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from abc_edge.bezier import add_margins, compute_dimensions, to_polygon
from abc_edge.bezier.line_fitting import fit_lines
from abc_edge.bezier.linking import link_outlines
from abc_edge.datasets.word_crops import make_crop_outline
from abc_edge.text.bidi import is_right_to_left
from abc_edge.text.charsets import UNKNOWN_CHARACTER
from abc_edge.training.data.conventions import LabelConventions
from abc_edge.training.data.dataset import TrainingDataset, TrainingScene
from abc_edge.training.data.synthetic import MAX_LINE_LENGTH

_MAX_PATCH_TEXT_HEIGHT = 36
# In word heights. A wider gap may hide a symbol that has no label.
_MAX_GAP = 1.2
_MAX_LINE_RESIDUAL = 0.3
_MAX_LINE_WORDS = 4
_ASCII_PUNCTUATION = str.maketrans("‘’´`“”„–—−‐", "''''\"\"\"----")  # noqa: RUF001
_UNKNOWN_RUN = re.compile(f"{UNKNOWN_CHARACTER}(?: ?{UNKNOWN_CHARACTER})+")


class Label(NamedTuple):
    text: str
    conventions: LabelConventions = LabelConventions()


class TextSample(NamedTuple):
    image: np.ndarray
    """uint8 BGR."""
    outline: np.ndarray
    """(control points, 2), in pixels of `image`, without margins."""
    label: Label
    weight: float = 1.0

    def resize(self, scale: float, interpolation: int) -> "TextSample":
        """Return the sample with its image scaled by `scale`."""
        old_size = self.image.shape[1::-1]
        size = [max(round(side * scale), 1) for side in old_size]
        image = cv2.resize(self.image, size, interpolation=interpolation)
        return self._replace(image=image, outline=self.outline * np.divide(size, old_size))


def encode_text(text: str, alphabet: frozenset[str]) -> str | None:
    """Return `text` in `alphabet`, or None if that has no class for one of its characters.

    A run of other characters is one `UNKNOWN_CHARACTER`, since an unknown script cannot be counted.
    """
    if alphabet.issuperset(text) and UNKNOWN_CHARACTER not in text:
        return text
    characters = []
    for character in text:
        equivalent = unicodedata.normalize("NFKC", character.translate(_ASCII_PUNCTUATION))
        if character not in alphabet:
            is_known = len(equivalent) == 1 and equivalent in alphabet
            character = equivalent if is_known else UNKNOWN_CHARACTER
        characters.append(character)
    encoded = _UNKNOWN_RUN.sub(UNKNOWN_CHARACTER, "".join(characters))
    return encoded if alphabet.issuperset(encoded) else None


def make_sample(
    image: np.ndarray, outline: np.ndarray, text: str, scene: TrainingScene
) -> TextSample:
    return TextSample(image, outline, Label(text, scene.conventions), scene.source.weight)


def iterate_labeled_texts(dataset: TrainingDataset, with_lines: bool) -> Iterator[TextSample]:
    """Yield each legible label in its whole image, and `with_lines` also runs of adjacent ones."""
    for scene in dataset.scenes:
        image = dataset.cache.load_image(scene.path)
        labeled = zip(scene.outlines, scene.texts, strict=True)
        for outline, text in [*labeled, *(_iterate_lines(scene) if with_lines else ())]:
            if text:
                yield make_sample(image, outline, text, scene)
    for path, text, conventions in dataset.iterate_crops():
        image = dataset.cache.load_image(path)
        yield TextSample(image, make_crop_outline(image, dataset.order), Label(text, conventions))


def _iterate_lines(scene: TrainingScene) -> Iterator[tuple[np.ndarray, str]]:
    if len(scene.texts) < 2 or scene.source.has_lines:
        return
    chains = link_outlines(scene.outlines, _MAX_GAP)
    positions = np.arange(len(chains.indices)) - chains.starts[chains.chain_indices]
    # Labels that overlap are parts of one word, or two labels of it.
    overlaps = chains.spans[:-1, 1] > chains.spans[1:, 0]
    is_start = (positions % _MAX_LINE_WORDS == 0) | np.append(False, overlaps)
    chains = replace(chains, counts=np.diff(np.flatnonzero(is_start), append=len(is_start)))
    lines = fit_lines(scene.outlines, chains)
    for run, outline, residual in zip(
        chains.to_lists(), lines.outlines, lines.residuals, strict=True
    ):
        words = [word for index in run if (word := scene.texts[index])]
        text = " ".join(words)
        is_usable = len(text) <= MAX_LINE_LENGTH and not is_right_to_left(text)
        if is_usable and len(words) == len(run) > 1 and residual < _MAX_LINE_RESIDUAL:
            yield outline, text


def extract_patch(sample: TextSample) -> TextSample | None:
    """Return the text in a small image with room for jitter, or None if it is too small."""
    length, height = compute_dimensions(sample.outline)
    polygon = to_polygon(add_margins(sample.outline, 1.1, 0.45))
    left, top = np.maximum(polygon.min(0), 0).astype(int)
    right, bottom = np.maximum(polygon.max(0) + 1, 0).astype(int)
    patch = sample.image[top:bottom, left:right]
    if height < 5 or length < 2 or min(patch.shape[:2]) < 2:
        return None
    cropped = sample._replace(image=patch, outline=sample.outline - (left, top))
    return cropped.resize(min(_MAX_PATCH_TEXT_HEIGHT / height, 1), cv2.INTER_AREA)
