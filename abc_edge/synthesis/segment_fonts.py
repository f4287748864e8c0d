"""Procedural seven-segment and fourteen-segment typefaces."""

from functools import lru_cache
from random import Random

import cv2
import numpy as np

from abc_edge.synthesis.fonts import Glyph, GlyphSource, trim_glyph

ALL_SEGMENTS = "\u2588"
"""The character that lights every segment of a cell."""

# The endpoints (x0, y0, x1, y1) in a unit cell. a to g have their conventional meaning. p and q
# are the halves of g, and h to m are the diagonals and the center verticals.
_SEGMENTS = {
    "a": (0, 0, 1, 0), "b": (1, 0, 1, 0.5), "c": (1, 0.5, 1, 1), "d": (0, 1, 1, 1),
    "e": (0, 0.5, 0, 1), "f": (0, 0, 0, 0.5), "g": (0, 0.5, 1, 0.5),
    "p": (0, 0.5, 0.5, 0.5), "q": (0.5, 0.5, 1, 0.5),
    "h": (0.08, 0.05, 0.46, 0.47), "i": (0.5, 0.03, 0.5, 0.5), "j": (0.92, 0.05, 0.54, 0.47),
    "k": (0.46, 0.53, 0.08, 0.95), "l": (0.5, 0.5, 0.5, 0.97), "m": (0.54, 0.53, 0.92, 0.95),
}  # fmt: skip
# Each entry is a character and its segments. "|" separates variants.
_DIGITS = (
    "0abcdef 1bc 2abged 3abgcd 4fgbc 5afgcd 6afgedc|afgedc|fgedc 7abc|abc|fabc 8abcdefg "
    "9abcdfg|abcdfg|abcfg -g "
)
_SEVEN_SEGMENT_GLYPHS = _DIGITS + (
    "Aabcefg bcdefg Cadef cdeg dbcdeg Eadefg Faefg Hbcefg hcefg Jbcde Ldef nceg ocdeg Pabefg reg "
    f"tdefg Ubcdef ucde ybcdfg °abfg {ALL_SEGMENTS}abcdefg"
)
_FOURTEEN_SEGMENT_GLYPHS = _DIGITS.replace("0abcdef", "0abcdefjk|abcdef") + (
    "Aabcefg Babcdilq Cadef Dabcdil Eadefg Faefp Gacdefq Hbcefg Iadil Jbcde Kefpjm Ldef Mbcefhj "
    "Nbcefhm Oabcdef Pabefg Qabcdefm Rabefgm Safgcd|ahqcd Tail Ubcdef Vefkj Wbcefkm Xhjkm Yhjl "
    f"Zajkd +gil /jk °abfg {ALL_SEGMENTS}abcdefghijklm"
)
_SUPERSAMPLING = 3
_VARIANT_COUNT = 1000


class SegmentFont(GlyphSource):
    """A monospaced display. The decimal point has no advance: it lies between two cells."""

    def __init__(self, seed: int, has_fourteen_segments: bool) -> None:
        super().__init__(44)
        random = Random(seed)
        table = _FOURTEEN_SEGMENT_GLYPHS if has_fourteen_segments else _SEVEN_SEGMENT_GLYPHS
        self._segments = {entry[0]: random.choice(entry[1:].split("|")) for entry in table.split()}
        self._has_split_bar = has_fourteen_segments
        self._width = self.cap_height * random.uniform(0.52 if has_fourteen_segments else 0.3, 0.66)
        self._thickness = max(
            self._width * random.uniform(0.09, 0.15 if has_fourteen_segments else 0.27), 1.9
        )
        self._joint_gap = random.uniform(0.1, 1.3)
        self._tip_length = self._thickness * random.choice((0.5, 0.5, 0.3, 0.05))
        self._has_flat_sides = random.random() < 0.5
        self._slant = random.choice((0, random.uniform(0.04, 0.2)))
        self._dot_size = max(self._thickness * random.uniform(0.6, 1.25), 2.4)
        self._cell_gap = round(self._dot_size + random.uniform(1.2, 7))
        self._dot_drop = random.choice((0, 0, random.uniform(0, 3)))
        self._colon_advance = random.choice((0, random.randint(3, 12)))
        self.pitch = round(self._width) + self._cell_gap
        """The distance between two cells in pixels."""

    def _create_glyph(self, character: str) -> Glyph | None:
        if character in ".:":
            advance = self._colon_advance if character == ":" else 0
            bottom = self.cap_height - self._dot_size / 2 + self._dot_drop
            rows = [bottom] if character == "." else [0.3 * self.cap_height, 0.72 * self.cap_height]
            square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * self._dot_size / 2
            return self._rasterize(
                [square + np.array([(advance - self._cell_gap) / 2, y]) for y in rows], advance
            )
        if character not in self._segments:
            return None
        names = self._segments[character]
        names = names.replace("g", "pq") if self._has_split_bar else names
        return self._rasterize([self._compute_polygon(name) for name in names], self.pitch)

    def _compute_polygon(self, name: str) -> np.ndarray:
        """Return the (N, 2) vertices of a segment, in pixels of the upright cell."""
        size, half = np.array([self._width, self.cap_height]), self._thickness / 2
        start, end = np.reshape(_SEGMENTS[name], (2, 2)) * (size - self._thickness) + half
        along = (end - start) / np.hypot(*(end - start))
        across = along[::-1] * (-half, half)
        inset = self._joint_gap + half - self._tip_length
        if self._has_flat_sides and name in "abcdef":
            # A trapezoid whose long side is the outside of the cell.
            across *= np.sign(across @ (start + end - size))
            # It extends into a corner of the cell, but not past the middle bar.
            outer_start = start + along * (self._joint_gap - (name not in "ce") * half / 2)
            outer_end = end - along * (self._joint_gap - (name not in "bf") * half / 2)
            inner = along * (self._joint_gap + half)
            return np.array(
                [
                    outer_start + across,
                    outer_end + across,
                    end - inner - across,
                    start + inner - across,
                ]
            )
        start, end, tip = (
            start + along * inset * 0.7,
            end - along * inset * 0.7,
            along * self._tip_length,
        )
        return np.array(
            [
                start,
                start + tip + across,
                end - tip + across,
                end,
                end - tip - across,
                start + tip - across,
            ]
        )

    def _rasterize(self, polygons: list[np.ndarray], advance: int) -> Glyph:
        padding = 16
        width, height = self.pitch + 2 * padding, self.cap_height + 4
        canvas = np.zeros((height * _SUPERSAMPLING, width * _SUPERSAMPLING), np.uint8)
        for polygon in polygons:
            polygon[:, 0] += padding + self._slant * (self.cap_height - polygon[:, 1])
            cv2.fillConvexPoly(canvas, (polygon * _SUPERSAMPLING).astype(np.int32), 255)
        mask = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
        return trim_glyph(mask, -padding, -self.cap_height, advance)


_get_segment_font = lru_cache(2 * _VARIANT_COUNT)(SegmentFont)


def sample_segment_font(random: Random, has_fourteen_segments: bool) -> SegmentFont:
    return _get_segment_font(
        random.randrange(_VARIANT_COUNT // (4 if has_fourteen_segments else 1)),
        has_fourteen_segments,
    )
