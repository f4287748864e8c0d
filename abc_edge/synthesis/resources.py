"""The fonts, texts and textures that styles render from."""

from collections.abc import Callable, Sequence
from functools import cached_property
from random import Random

import numpy as np

from abc_edge.errors import DataError
from abc_edge.synthesis.backgrounds import BackgroundSource, sample_textures
from abc_edge.synthesis.cjk_phrases import CjkPhraseSource
from abc_edge.synthesis.fonts import Font, GlyphSource, compute_glyph_similarity
from abc_edge.synthesis.phrases import PhraseSource
from abc_edge.synthesis.typesetting import LineMask, typeset_line
from abc_edge.text.charsets import EUROPEAN_LATIN

_FONT_ATTEMPTS = 12
_TEXT_ATTEMPTS = 200
_SHAPE_PROBE = "aehnsERHS2357"


class StyleResources:
    def __init__(
        self,
        fonts: Sequence[Font] = (),
        phrases: PhraseSource | None = None,
        textures: np.ndarray | None = None,
        fallback_fonts: Sequence[Font] = (),
        cjk_fonts: Sequence[Font] = (),
        cjk_phrases: CjkPhraseSource | None = None,
    ) -> None:
        """The defaults are Pillow's built-in font, pseudo-words and generated textures.

        `textures` are uint8 BGR images without text, of shape (N, H, W, 3). `fallback_fonts` are
        used only for texts that `fonts` do not cover. Only the style `cjk` needs the last two.
        """
        self._built_in_font = Font(None)
        self.fonts = list(fonts) or [self._built_in_font]
        self.phrases = phrases or PhraseSource([], EUROPEAN_LATIN)
        self.textures = _generate_textures() if textures is None else textures
        self._fallback_fonts = list(fallback_fonts)
        self.cjk_fonts, self.cjk_phrases = list(cjk_fonts), cjk_phrases

    @cached_property
    def print_fonts(self) -> list[Font]:
        """The half of the fonts whose shapes are closest to a plain sans-serif font."""

        def compute_similarity(font: Font) -> float:
            pairs = ((font.get_glyph(c), self._built_in_font.get_glyph(c)) for c in _SHAPE_PROBE)
            return sum(compute_glyph_similarity(a, b) for a, b in pairs if a and b)

        return sorted(self.fonts, key=compute_similarity)[len(self.fonts) // 2 :]

    @cached_property
    def sans_fonts(self) -> list[Font]:
        """The plainest third of `print_fonts`."""
        return self.print_fonts[len(self.print_fonts) * 2 // 3 :]

    @cached_property
    def monospaced_fonts(self) -> list[Font]:
        """The monospaced fonts with the plain ones repeated, or `print_fonts` if there are none."""

        def is_monospaced(font: Font) -> bool:
            return len({glyph.advance for glyph in font.get_glyphs("iM.") or ()}) == 1

        return list(filter(is_monospaced, self.fonts + 3 * self.print_fonts)) or self.print_fonts

    def typeset_text(self, text: str, font: GlyphSource, random: Random) -> LineMask:
        """Typeset `text` with normal spacing, in another font if `font` lacks a character.

        If no font covers `text`, the characters that `font` lacks are left out, also of the label.
        """
        if line := self._typeset_words(text.split(), font, random, True):
            return line
        words = "".join(c for c in font.apply_case(text) if c == " " or font.get_glyph(c)).split()
        line = typeset_line(words, font, random, True) if words else None
        return line or self.typeset_sample(
            lambda: self.phrases.sample_words(random, 1), font, random
        )

    def typeset_sample(
        self,
        sample_words: Callable[[], Sequence[str]],
        font: GlyphSource,
        random: Random,
        is_plain: bool = True,
    ) -> LineMask:
        """Typeset the first result of `sample_words` that `font` or another font covers."""
        for _ in range(_TEXT_ATTEMPTS):
            words = sample_words()
            if line := self._typeset_words(words, font, random, is_plain):
                return line
        raise DataError(f"no font has the characters of texts such as {' '.join(words)!r}")

    def _typeset_words(
        self, words: Sequence[str], font: GlyphSource, random: Random, is_plain: bool
    ) -> LineMask | None:
        # Changing the font instead of the text preserves the frequency of rare characters.
        if line := typeset_line(words, font, random, is_plain):
            return line
        for fonts in (
            self.print_fonts if is_plain else self.fonts,
            self._fallback_fonts,
            [self._built_in_font],
        ):
            for other_font in random.sample(fonts, min(len(fonts), _FONT_ATTEMPTS)):
                if line := typeset_line(words, other_font, random, is_plain):
                    return line
        return None


def _generate_textures() -> np.ndarray:
    random, backgrounds = Random(0), BackgroundSource(None, 192)
    images = (backgrounds.sample_image(192, 192, random) for _ in range(16))
    return np.concatenate([sample_textures(image, random) for image in images])
