"""Training of class embeddings: their initial values, and the logits of a batch's classes."""

import math
from collections.abc import Sequence
from itertools import islice

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from abc_edge.nn.precision import copy_to_device
from abc_edge.synthesis.fonts import Font
from abc_edge.text.charsets import UNKNOWN_CHARACTER, split_alphabet

_GLYPH_SIZE, _MAX_GLYPH_FONTS = 20, 6
_INITIAL_NORM = 3.0
# CTC emits a character in one or two steps. The other steps need no distribution of their own.
_STEPS_PER_CHARACTER = 2
# Stands for all classes that no label of the batch has. No alphabet has a control character.
_OTHER_CLASSES = "\0"


def compute_glyph_embeddings(characters: str, fonts: Sequence[Font], size: int) -> np.ndarray:
    """Return float32 (characters, size): the principal components of each mean glyph.

    Similar glyphs get similar embeddings, so one character's samples also train the others.
    """
    images = np.zeros((len(characters), _GLYPH_SIZE**2), np.float32)
    for image, character in zip(images, characters, strict=True):
        glyphs = (glyph for font in fonts if (glyph := font.get_glyph(character)))
        for glyph in islice(glyphs, _MAX_GLYPH_FONTS):
            height, width = glyph.mask.shape
            x, y = (max(width, height) - width) // 2, (max(width, height) - height) // 2
            square = np.pad(glyph.mask, ((y, y), (x, x)))
            pixels = cv2.resize(square, (_GLYPH_SIZE,) * 2, interpolation=cv2.INTER_AREA).ravel()
            image += pixels / np.linalg.norm(pixels)
    images = _normalize_rows(images)
    components, singular_values, _ = np.linalg.svd(images - images.mean(0), full_matrices=False)
    # Partial whitening gives the fine strokes more weight than their variance does.
    embeddings = _normalize_rows((components * np.sqrt(singular_values))[:, :size])
    return np.pad(embeddings * _INITIAL_NORM, ((0, 0), (0, size - embeddings.shape[1])))


def _normalize_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-6)


class BatchClassSelector:
    """Converts the outputs of a recognizer with class embeddings to logits of a small alphabet."""

    def __init__(self, alphabet: str, embeddings: nn.Linear) -> None:
        self._direct, embedded = split_alphabet(alphabet)
        self._rows = {character: index for index, character in enumerate(embedded)}
        self._embeddings = embeddings

    def __call__(self, outputs: Tensor, texts: Sequence[str]) -> tuple[Tensor, str]:
        """Return logits (N, steps, classes) and their alphabet, which covers `texts`.

        At the steps where the unknown class is least probable, its division is taken as uniform.
        """
        blank, gate = len(self._direct), self._direct.index(UNKNOWN_CHARACTER)
        used = [character for character in "".join(texts) if character in self._rows]
        characters = sorted({*used, UNKNOWN_CHARACTER})
        has_embedded = [not self._rows.keys().isdisjoint(text) for text in texts]
        columns, is_eligible = (
            copy_to_device(np.array(values), outputs.device)
            for values in ([self._rows[character] for character in characters], has_embedded)
        )
        direct, queries = outputs[..., : blank + 1].log_softmax(2), outputs[..., blank + 1 :]
        priorities = direct[..., gate].detach().where(is_eligible[:, None], -math.inf).flatten()
        steps = priorities.topk(min(_STEPS_PER_CHARACTER * len(used) + 1, len(priorities))).indices

        logits = self._embeddings(queries.flatten(0, 1)[steps])
        others = logits.index_fill(1, columns, -1e4).logsumexp(1, keepdim=True)
        selected = torch.cat([logits[:, columns], others], 1).log_softmax(1)
        uniform = selected.new_full(
            (len(priorities), selected.shape[1]), -math.log(len(self._rows))
        )
        uniform[:, -1] += math.log(max(len(self._rows) - len(characters), 1e-9))
        embedded = uniform.index_copy(0, steps, selected).unflatten(0, outputs.shape[:2])
        parts = direct[..., :gate], embedded + direct[..., gate, None], direct[..., gate + 1 :]
        alphabet = self._direct.replace(UNKNOWN_CHARACTER, "".join(characters) + _OTHER_CLASSES)
        return torch.cat(parts, 2), alphabet
