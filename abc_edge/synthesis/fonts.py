"""Fonts scaled to a common cap height, with a glyph cache."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageFont, features

from abc_edge.errors import DataError
from abc_edge.text.bidi import needs_shaping

CAP_HEIGHT = 26
FONT_SUFFIXES = frozenset({".ttf", ".otf", ".ttc", ".woff", ".woff2"})

_PROBE_SIZE = 100
_DEFAULT_CAP_HEIGHT = 72
# For Latin, Cyrillic and Greek: a flat-topped capital, then lowercase letters whose shapes differ
# from those of their capitals.
_PROBES = ("Haehr", "\u041d\u0430\u0431\u0435", "\u0397\u03b1\u03b4\u03bb")
_MISSING_CHARACTER = "\uffff"
_BLANK_CHARACTERS = " \u200c\u200d"
# Fontsource splits a face into files named FAMILY-SUBSET-WEIGHT-STYLE.
_SUBSET_PATTERN = re.compile(
    r"-(latin-ext|cyrillic|greek|chinese-[a-z]+|japanese|korean)"
    r"(?=-\d+-(normal|italic)\.woff2?$)"
)


@dataclass(frozen=True, slots=True)
class Glyph:
    """A uint8 coverage mask, its offset from the origin on the baseline, and its advance."""

    mask: np.ndarray
    left: int
    top: int
    advance: float


class GlyphSource(ABC):
    """A typeface that renders each glyph once. `cap_height` is in pixels."""

    def __init__(self, cap_height: int) -> None:
        self.cap_height = cap_height
        self.is_uppercase_only = False
        self._glyphs: dict[str, Glyph | None] = {}

    def apply_case(self, text: str) -> str:
        """Return `text` in the case in which this typeface displays it."""
        return convert_to_uppercase(text) if self.is_uppercase_only else text

    def get_glyph(self, character: str) -> Glyph | None:
        """Return the glyph of `character`, or None if the typeface lacks it."""
        if character not in self._glyphs:
            self._glyphs[character] = self._create_glyph(character)
        return self._glyphs[character]

    def get_glyphs(self, text: str) -> list[Glyph] | None:
        """Return one glyph for each character, or None if the typeface lacks one."""
        glyphs = [glyph for character in text if (glyph := self.get_glyph(character))]
        return glyphs if len(glyphs) == len(text) else None

    @abstractmethod
    def _create_glyph(self, character: str) -> Glyph | None: ...


class Font(GlyphSource):
    def __init__(
        self, path: Path | None, cap_height: int = CAP_HEIGHT, subset_paths: Sequence[Path] = ()
    ) -> None:
        """Load the font at `path`, or Pillow's built-in font if it is None.

        `cap_height` is in pixels. `subset_paths` are files with more characters of the same face.
        """
        super().__init__(cap_height)
        face = _open_face(path, _PROBE_SIZE)
        missing = _render_glyph(face, _MISSING_CHARACTER)
        probe = next((p for p in _PROBES if _is_defined(_render_glyph(face, p[0]), missing)), "")
        probe_height = _DEFAULT_CAP_HEIGHT
        if probe:
            probe_height = max(-int(face.getbbox(probe[0], anchor="ls")[1]), 30)
        self._face = face.font_variant(size=_PROBE_SIZE * cap_height / probe_height)
        self.em_size = float(self._face.size)
        self._faces = [(self._face, _render_glyph(self._face, _MISSING_CHARACTER))]
        self._subset_paths = subset_paths
        self.is_uppercase_only = bool(probe) and all(map(self._resembles_capital, probe[1:]))

    def get_glyphs(self, text: str) -> list[Glyph] | None:
        """Return one glyph for each character, or a single glyph if `text` needs shaping.

        Return None if the font lacks a character.
        """
        glyphs = super().get_glyphs(text)
        if glyphs is None or not needs_shaping(text):
            return glyphs
        # Shaping uses one file, so every character must be in the main one.
        missing = self._faces[0][1]
        if self._subset_paths and not all(
            _is_defined(_render_glyph(self._face, character), missing) for character in text
        ):
            return None
        return [_render_glyph(self._shaping_face, text)]

    def _create_glyph(self, character: str) -> Glyph | None:
        if character in _BLANK_CHARACTERS:
            return _render_glyph(self._face, character)
        for index in range(1 + len(self._subset_paths)):
            if index == len(self._faces):
                face = _open_face(self._subset_paths[index - 1], self._face.size)
                self._faces.append((face, _render_glyph(face, _MISSING_CHARACTER)))
            face, missing = self._faces[index]
            glyph = _render_glyph(face, character)
            if _is_defined(glyph, missing):
                # Some fonts map an accented letter to the glyph of its base letter.
                decomposed = unicodedata.normalize("NFD", character)
                base_glyph = self.get_glyph(decomposed[0]) if len(decomposed) > 1 else None
                return glyph if base_glyph is None or _is_defined(glyph, base_glyph) else None
        return None

    @cached_property
    def _shaping_face(self) -> ImageFont.FreeTypeFont:
        if not features.check("raqm"):
            raise DataError(
                "this script needs Pillow's text shaping: install FriBiDi (Debian's libfribidi0)"
            )
        return self._face.font_variant(layout_engine=ImageFont.Layout.RAQM)

    def _resembles_capital(self, letter: str) -> bool:
        lower, upper = (_render_glyph(self._face, c) for c in (letter, letter.upper()))
        return compute_glyph_similarity(lower, upper) > 0.6


def convert_to_uppercase(text: str) -> str:
    """Return `text` in uppercase, keeping the micro sign, which `str.upper` makes a Greek mu."""
    return "µ".join(part.upper() for part in text.split("µ"))


def trim_glyph(mask: np.ndarray, left: int, top: int, advance: float) -> Glyph:
    """Return the glyph of `mask` without its blank border. (`left`, `top`) locates `mask`."""
    x, y, width, height = cv2.boundingRect(mask)
    return Glyph(
        mask[y : y + (height or 1), x : x + (width or 1)].copy(), left + x, top + y, advance
    )


def compute_glyph_similarity(first: Glyph, second: Glyph) -> float:
    """Return the correlation, from -1 to 1, of two glyphs that are resized to the same shape."""
    masks = [cv2.resize(glyph.mask, (12, 16)) for glyph in (first, second)]
    return float(cv2.matchTemplate(masks[0], masks[1], cv2.TM_CCOEFF_NORMED)[0, 0])


def load_fonts(source: Path, cap_height: int = CAP_HEIGHT) -> list[Font]:
    """Load the font file `source`, or every font in the directory tree `source`.

    The Unicode subsets of a Fontsource face become one font.
    """
    candidates = sorted(source.rglob("[!.]*")) if source.is_dir() else [source]
    subsets: dict[Path, list[Path]] = {
        path: [] for path in candidates if path.suffix.lower() in FONT_SUFFIXES and path.is_file()
    }
    if not subsets:
        raise DataError(f"{source}: no fonts ({', '.join(sorted(FONT_SUFFIXES))})")
    for path in sorted(subsets, reverse=True):  # latin-ext is needed most often.
        main_path = path.with_name(_SUBSET_PATTERN.sub("-latin", path.name))
        if main_path != path and main_path in subsets:
            subsets[main_path].append(path)
            del subsets[path]
    return [Font(path, cap_height, subset_paths) for path, subset_paths in subsets.items()]


def _open_face(path: Path | None, size: float) -> ImageFont.FreeTypeFont:
    source: Path | BytesIO
    if path is None:
        built_in = ImageFont.load_default(size)
        assert isinstance(built_in, ImageFont.FreeTypeFont)
        source = BytesIO(built_in.font_bytes)
    else:
        source = path
    try:
        return ImageFont.truetype(source, size, layout_engine=ImageFont.Layout.BASIC)
    except OSError as error:
        raise DataError(f"{path}: not a usable font ({error})") from error


def _render_glyph(face: ImageFont.FreeTypeFont, text: str) -> Glyph:
    bitmap, (left, top) = face.getmask2(text, "L", anchor="ls")
    mask = np.frombuffer(bytes(bitmap), np.uint8).reshape(bitmap.size[::-1])
    return trim_glyph(
        mask if mask.size else np.zeros((1, 1), np.uint8), left, top, face.getlength(text)
    )


def _is_defined(glyph: Glyph, substitute: Glyph) -> bool:
    """Return whether `glyph` is neither blank nor identical to `substitute`."""
    return bool(glyph.mask.any()) and not np.array_equal(glyph.mask, substitute.mask)
