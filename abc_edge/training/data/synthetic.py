"""The synthetic text of a run: its fonts, words and textures, and what is rendered from them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from random import Random

import cv2
import numpy as np

from abc_edge.bezier import change_order
from abc_edge.synthesis.cjk_phrases import CjkPhraseSource
from abc_edge.synthesis.crops import LineCrop, generate_line_crops
from abc_edge.synthesis.fonts import Font, load_fonts
from abc_edge.synthesis.phrases import PhraseSource
from abc_edge.synthesis.renderer import Renderer
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.styles import DEFAULT_STYLE_WEIGHTS, STYLES
from abc_edge.synthesis.texts import TextSource
from abc_edge.text.charsets import CJK_LETTER, STACKED_CHARACTER, UNKNOWN_CHARACTER
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.data.labels import read_word_lists

MAX_LINE_LENGTH = 40
"""In characters."""
# The styles are flat, so the detector's curved text comes from `Renderer`.
_CURVED_SIGN_PROBABILITY = 0.25
# The sign style's weight is for crops. The real scenes already show the detector many signs.
_DETECTOR_SIGN_FACTOR = 0.4
_MAX_BORDER_FRACTION = 0.35


class SyntheticText:
    def __init__(
        self, recipe: Recipe, label_words: Sequence[str], textures: np.ndarray | None
    ) -> None:
        """`textures` are uint8 BGR (patches, size, size, 3) without text, by default generated."""
        alphabet = recipe.alphabet.replace(UNKNOWN_CHARACTER, "").replace(STACKED_CHARACTER, "")
        self._alphabet = CJK_LETTER.sub("", alphabet) if recipe.cjk_fonts else alphabet
        self._order = recipe.detector_network.order
        self._style_weights = recipe.styles or DEFAULT_STYLE_WEIGHTS
        self._word_lists = [*read_word_lists(recipe.word_lists), sorted(set(label_words))]
        fonts, foreign_fonts, cjk_fonts = (
            load_fonts(Path(path)) if path else []
            for path in (recipe.fonts, recipe.foreign_fonts, recipe.cjk_fonts)
        )
        foreign_words = read_word_lists(recipe.foreign_word_lists)
        phrases = PhraseSource(self._word_lists, self._alphabet, foreign_words)
        cjk_words = read_word_lists(recipe.cjk_word_lists)
        cjk_phrases = CjkPhraseSource(cjk_words, alphabet, phrases) if cjk_words else None
        self._resources = StyleResources(
            fonts, phrases, textures, foreign_fonts, cjk_fonts, cjk_phrases
        )

    @property
    def cjk_fonts(self) -> list[Font]:
        return self._resources.cjk_fonts

    def generate_lines(self, random: Random) -> Iterator[LineCrop]:
        return generate_line_crops(
            self._resources,
            random,
            self._style_weights,
            max_length=MAX_LINE_LENGTH,
            order=self._order,
        )

    def sample_texture(self, random: Random) -> np.ndarray:
        return self._resources.textures[random.randrange(len(self._resources.textures))]

    def render_scene(self, random: Random) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Return a BGR image, and the outlines and texts of its words. A curved one has no text."""
        if random.random() < _CURVED_SIGN_PROBABILITY:
            image, outlines = self._renderer.render_sign(random)
            return image, outlines, [""] * len(outlines)
        weights = [
            weight * (_DETECTOR_SIGN_FACTOR if name == "sign" else 1)
            for name, weight in self._style_weights.items()
        ]
        (name,) = random.choices(list(self._style_weights), weights)
        patch = STYLES[name].render_patch(self._resources, random)
        height, width = patch.image.shape[:2]
        border = int(random.uniform(0, _MAX_BORDER_FRACTION) * min(height + width, 300))
        image = cv2.resize(self.sample_texture(random), (width + 2 * border, height + 2 * border))
        image[border : border + height, border : border + width] = patch.image
        words = [word for line in patch.lines for word in line.split_words()]
        corners = np.array([word.corners for word in words], np.float64) + border
        return image, change_order(corners, self._order), [word.text for word in words]

    @cached_property
    def _renderer(self) -> Renderer:
        texts = TextSource([words for words in self._word_lists if words], self._alphabet)
        return Renderer(self._resources.fonts, texts, self._resources.textures, self._order)
