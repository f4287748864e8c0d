"""Procedural typefaces from one table of skeletons: stamped capitals and dot matrices."""

from functools import lru_cache
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.fonts import Glyph, GlyphSource, trim_glyph

_OVAL = "20 40~ 46~ 06~ 00~ 20"
# A point is "xy" on a grid of 5 columns and 7 rows, and "~" rounds the corner at that point.
# "," separates the strokes of a glyph, and "|" its variants.
_SKELETONS = {
    "A": "06 20 46,14 34|06 00~ 40~ 46,04 44|06 03 20 43 46,04 44",
    "B": "03 43~ 46~ 06 00 40~ 43~ 03",
    "C": "41 40~ 00~ 06~ 46~ 45|40 00~ 06~ 46",
    "D": "00 40~ 46~ 06 00|00 40~ 46~ 06,10 16",
    "E": "40 00 06 46,03 33",
    "F": "40 00 06,03 33",
    "G": "41 40~ 00~ 06~ 46~ 43 23|40 00~ 06~ 46 43 23",
    "H": "00 06,40 46,03 43",
    "I": "20 26,10 30,16 36",
    "J": "40 46~ 06~ 05|20 40 46~ 06~ 04",
    "K": "00 06,40 13 46,03 13",
    "L": "00 06 46",
    "M": "06 00 23 40 46|06 00 24 40 46",
    "N": "06 00 46 40|06 00,01 45,46 40",
    "O": _OVAL,
    "P": "06 00 40~ 43~ 03",
    "Q": _OVAL + ",24 46",
    "R": "06 00 40~ 43~ 03,23 46|06 00 40~ 43~ 03,13 46",
    "S": "41 40~ 00~ 03~ 43~ 46~ 06~ 05|40 00~ 03~ 43~ 46~ 06",
    "T": "00 40,20 26",
    "U": "00 06~ 46~ 40",
    "V": "00 26 40|00 03 26 43 40",
    "W": "00 16 22 36 40|00 06 23 46 40",
    "X": "00 46,40 06",
    "Y": "00 23 40,23 26",
    "Z": "00 40 06 46",
    "0": f"{_OVAL}|{_OVAL}|{_OVAL}|42 46~ 06~ 00~ 30|{_OVAL},05 41",
    "1": "11 20 26|11 20 26,16 36|20 26|12 30 36|10 20 26,06 46",
    "2": "01 00~ 40~ 42~ 06 46|01 00~ 40~ 43~ 03~ 06 46",
    "3": "01 00~ 40~ 43~ 23,23 43~ 46~ 06~ 05|00 40 22 42~ 46~ 06~ 05",
    "4": "36 30 04 44|20 04 44,33 36|30 04 44,33 36",
    "5": "40 00 02 42~ 46~ 06~ 05|40 00 03,02 42~ 46~ 06",
    "6": "41 40~ 00~ 06~ 46~ 43~ 03|30 03 06~ 46~ 43~ 03|30 00~ 06~ 46~ 43~ 03",
    "7": "00 40 16|01 00 40 16|00 40 41 23 26",
    "8": "23 03~ 00~ 40~ 43~ 23 03~ 06~ 46~ 43~ 23",
    "9": "05 06~ 46~ 40~ 00~ 03~ 43|16 43 40~ 00~ 03~ 43|16 46~ 40~ 00~ 03~ 43",
    "-": "13 33",
    ".": "26 26",
    ":": "22 22,25 25",
    "/": "06 40|05 41",
    "+": "03 43,21 25",
    "(": "30 12 14 36",
    ")": "10 32 34 16",
}  # fmt: skip
_SUPERSAMPLING = 3
_VARIANT_COUNT = 400
_CORNER_T = np.linspace(0, 1, 7)[:, None]


class StrokeFont(GlyphSource):
    """Capitals of constant stroke width, as on license plates and containers."""

    def __init__(self, seed: int, cap_height: int) -> None:
        super().__init__(cap_height)
        self.is_uppercase_only = True
        random = Random(seed)
        self._skeletons = _choose_skeletons(random)
        self._width = round(cap_height * random.uniform(0.42, 0.68))
        self._stroke_width = self._width * random.uniform(0.17, 0.29)
        self._radius = self._width * random.uniform(0.2, 0.6)
        self._is_monospaced, self._has_square_ends = random.random() < 0.6, random.random() < 0.65

    def _create_glyph(self, character: str) -> Glyph | None:
        if character not in self._skeletons:
            return None
        size = np.array([self._width, self.cap_height]) * _SUPERSAMPLING
        canvas = np.zeros(size[::-1], np.uint8)
        thickness = round(self._stroke_width * _SUPERSAMPLING)
        for points, is_rounded in _parse_strokes(self._skeletons[character]):
            points = points / (4, 6) * (size - thickness) + thickness / 2
            path = _round_corners(points, is_rounded, self._radius * _SUPERSAMPLING, _CORNER_T)
            cv2.polylines(canvas, [path], False, 255, thickness)
            if self._has_square_ends:
                for point in points[~is_rounded]:
                    corner = (point - thickness / 2).round().astype(int).tolist()
                    cv2.rectangle(canvas, (*corner, thickness, thickness), 255, -1)
        mask = cv2.resize(canvas, (self._width, self.cap_height), interpolation=cv2.INTER_AREA)
        glyph = trim_glyph(mask, 0, -self.cap_height, self._width)
        if self._is_monospaced and character.isalnum():
            return glyph
        return Glyph(glyph.mask, 0, glyph.top, glyph.mask.shape[1])


class DotMatrixFont(GlyphSource):
    """Monospaced glyphs of dots: 5 by 7 skeletons, or `outline_font` sampled on a finer grid."""

    def __init__(self, seed: int, outline_font: GlyphSource | None = None) -> None:
        random = Random(seed)
        self._row_count = random.choice((9, 11, 12)) if outline_font else 7
        self._pitch_y = 3 if outline_font else 4
        super().__init__(self._row_count * self._pitch_y)
        self._pitch_x = self._pitch_y if outline_font else random.choice((3, 3, 4, 4, 5))
        self._outline_font = outline_font
        self.is_uppercase_only = outline_font.is_uppercase_only if outline_font else True
        self._skeletons = _choose_skeletons(random)
        self._column_gap = random.choice((1, 1, 2))
        distance = np.linalg.norm(np.mgrid[-2:3, -2:3], random.choice((2, 2, np.inf)), axis=0)
        radius = self._pitch_y * random.uniform(0.3, 0.6)
        self._dot = (radius + 0.5 - distance).clip(0, 1).astype(np.float32)

    def _create_glyph(self, character: str) -> Glyph | None:
        dots = (
            self._sample_outline(character)
            if self._outline_font
            else self._trace_skeleton(character)
        )
        if dots is None:
            return None
        row_count, column_count = dots.mask.shape
        impulses = np.zeros(
            (row_count * self._pitch_y + 4, column_count * self._pitch_x + 4), np.uint8
        )
        impulses[2 : -2 : self._pitch_y, 2 : -2 : self._pitch_x] = dots.mask
        mask = cv2.filter2D(impulses, -1, self._dot, borderType=cv2.BORDER_CONSTANT)
        left, top = dots.left * self._pitch_x, dots.top * self._pitch_y
        return trim_glyph(mask, left, top, dots.advance * self._pitch_x)

    def _trace_skeleton(self, character: str) -> Glyph | None:
        """Return a glyph with one pixel for each dot."""
        if character not in self._skeletons:
            return None
        dots = np.zeros((7, 5), np.uint8)
        # The last variants suit a coarse grid where the first have shallow diagonals.
        skeleton = (
            _SKELETONS[character].split("|")[-1]
            if character in "ANVW"
            else self._skeletons[character]
        )
        for points, is_rounded in _parse_strokes(skeleton):
            cv2.polylines(dots, [_round_corners(points, is_rounded, 1, _CORNER_T[::6])], False, 255)
        return Glyph(dots, 0, -7, 5 + self._column_gap)

    def _sample_outline(self, character: str) -> Glyph | None:
        """Return a glyph with one pixel for each dot."""
        assert self._outline_font is not None
        glyph = self._outline_font.get_glyph(character)
        if glyph is None:
            return None
        scale = self._row_count / self._outline_font.cap_height
        size = [max(round(side * scale), 1) for side in glyph.mask.shape[::-1]]
        coverage = cv2.resize(glyph.mask, size, interpolation=cv2.INTER_AREA)
        # A threshold relative to the neighborhood keeps thin strokes and accents.
        neighborhood = cv2.dilate(coverage, np.ones((3, 3), np.uint8))
        dots = ((coverage > 0.55 * neighborhood) & (coverage > 30)).astype(np.uint8) * np.uint8(255)
        advance = max(round(glyph.advance * scale), size[0] + 1)
        return Glyph(dots, (advance - size[0]) // 2, round(glyph.top * scale), advance)


_get_stroke_font = lru_cache(_VARIANT_COUNT)(StrokeFont)
_get_dot_matrix_font = lru_cache(2 * _VARIANT_COUNT)(DotMatrixFont)


def sample_stroke_font(random: Random) -> StrokeFont:
    """Return a random stroke font with a cap height of 36 pixels."""
    return _get_stroke_font(random.randrange(_VARIANT_COUNT), 36)


def sample_dot_matrix_font(
    random: Random, outline_font: GlyphSource | None = None
) -> DotMatrixFont:
    """Return a random dot-matrix font, which is derived from `outline_font` if that is given."""
    return _get_dot_matrix_font(
        random.randrange(3 if outline_font else _VARIANT_COUNT), outline_font
    )


def _choose_skeletons(random: Random) -> dict[str, str]:
    return {key: random.choice(variants.split("|")) for key, variants in _SKELETONS.items()}


def _parse_strokes(skeleton: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each stroke, its points (N, 2) and whether each is a rounded corner (N,)."""
    return [
        (np.array([(int(p[0]), int(p[1])) for p in points]), np.array(["~" in p for p in points]))
        for points in map(str.split, skeleton.split(","))
    ]


def _round_corners(
    points: np.ndarray, is_rounded: np.ndarray, radius: float, t: np.ndarray
) -> np.ndarray:
    """Return an int32 polyline in which each rounded corner is a quadratic curve sampled at `t`."""
    path = []
    for index, point in enumerate(points):
        if not is_rounded[index]:
            path.append(point[None])
            continue
        start, end = (
            point
            + (points[other] - point)
            * min(radius / np.hypot(*(points[other] - point)), 0.5 if is_rounded[other] else 1)
            for other in (index - 1, index + 1)
        )
        path.append((1 - t) ** 2 * start + 2 * t * (1 - t) * point + t**2 * end)
    return np.concatenate(path).round().astype(np.int32)
