"""Compose scenes: lines of text that are warped and painted onto a background."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.datasets.annotations import Annotation
from abc_edge.synthesis import bending
from abc_edge.synthesis.backgrounds import BackgroundSource, sample_textures
from abc_edge.synthesis.camera import degrade_image, sample_log_uniform
from abc_edge.synthesis.fonts import Font
from abc_edge.synthesis.painting import paint_text
from abc_edge.synthesis.texts import randomize_case
from abc_edge.synthesis.typesetting import LineMask, typeset_line

CAP_HEIGHT = 36
_MARGIN = 10
_MIN_CAP_PIXELS = 12
_PLACEMENT_ATTEMPTS = 6


@dataclass(frozen=True)
class SceneConfig:
    size: int = 640
    curved_probability: float = 0.5
    order: int = 3


class SceneRenderer:
    def __init__(
        self,
        fonts: list[Font],
        words: Sequence[str],
        backgrounds: BackgroundSource,
        style: SceneConfig,
    ) -> None:
        """Each of `words` must be covered by at least one of `fonts`."""
        self._fonts, self._words, self._backgrounds, self._style = fonts, words, backgrounds, style

    def render_scene(self, random: Random) -> tuple[np.ndarray, list[Annotation]]:
        """Return a uint8 BGR image and the annotations of its words."""
        width, height = sample_scene_size(self._style.size, random)
        image = self._backgrounds.sample_image(width, height, random)
        textures, occupancy = sample_textures(image, random), np.zeros((height, width), np.uint8)
        annotations: list[Annotation] = []
        for _ in range(random.randint(3, 9)):
            line = self._sample_line(random)
            strip = np.pad(line.mask, _MARGIN)
            band = self._find_free_band(strip.shape, occupancy, random)
            if band is None:
                continue
            _paint_strip(image, strip, band, textures, random)
            for text, box in line.words:
                sides = (np.add(box, _MARGIN) / np.tile(strip.shape[::-1], 2)).tolist()
                outline = bending.extract_box_outline(band, *sides)
                annotations.append(Annotation(to_polygon(outline), text, outline))
        return degrade_image(image, random, 0.7, 0.7), annotations

    def _sample_line(self, random: Random) -> LineMask:
        first, *others = random.choices(self._words, k=random.choice((1, 1, 1, 2, 2, 3)))
        fonts = random.sample(self._fonts, len(self._fonts))
        # Words of one line may be in scripts that no font shares, and capitals may be missing.
        for texts in ([randomize_case(word, random) for word in (first, *others)], [first]):
            for font in fonts:
                if line := typeset_line(texts, font, random):
                    return line
        raise AssertionError(f"no font covers {first!r}")

    def _find_free_band(
        self, strip: tuple[int, ...], occupancy: np.ndarray, random: Random
    ) -> np.ndarray | None:
        """Return a band inside the image that overlaps no other, and add it to `occupancy`."""
        style = self._style
        is_curved = random.random() < style.curved_probability
        min_cap_height = max(style.size / 50, _MIN_CAP_PIXELS)
        for attempt in range(_PLACEMENT_ATTEMPTS):
            scale = (
                sample_log_uniform(random, min_cap_height, min_cap_height * 4.5 * 0.8**attempt)
                / CAP_HEIGHT
            )
            length = strip[1] * scale * random.uniform(0.85, 1.1)
            band = bending.sample_band(length, strip[0] * scale, style.order, is_curved, random)
            if (placed_band := place_band(band, occupancy, random)) is not None:
                return placed_band
        return None


def sample_scene_size(long_side: int, random: Random) -> tuple[int, int]:
    """Return the (width, height) of a 4:3 scene, which is a portrait with probability 0.2."""
    short_side = long_side * 3 // 4
    return (long_side, short_side) if random.random() < 0.8 else (short_side, long_side)


def place_band(band: np.ndarray, occupancy: np.ndarray, random: Random) -> np.ndarray | None:
    """Move `band` to a random position and add it to the uint8 mask `occupancy`.

    Return the moved band, or None if it is too large or overlaps an occupied pixel.
    """
    polygon = to_polygon(band, 24)
    free_space = occupancy.shape[::-1] - np.ptp(polygon, axis=0)
    if free_space.min() <= 0:
        return None
    shift = free_space * (random.random(), random.random()) - polygon.min(0)
    area = _rasterize_polygon(polygon + shift, occupancy.shape)
    if cv2.countNonZero(area & occupancy):
        return None
    occupancy |= area
    return band + shift


def _rasterize_polygon(polygon: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    points = np.rint((polygon - 0.5) * 16).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [points], 255, cv2.LINE_AA, 4)


def _paint_strip(
    image: np.ndarray, mask: np.ndarray, band: np.ndarray, textures: np.ndarray, random: Random
) -> None:
    """Paint `mask` on a rectified copy of the background, and warp the result into `image`."""
    rectification_map = bending.map_strip_to_scene(band, *mask.shape)
    background = cv2.remap(
        image, rectification_map, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    # Text on a high-variance background would be illegible, so it gets a panel.
    has_panel = random.random() < 0.3 or cv2.meanStdDev(background)[1].mean() > 30
    painted: np.ndarray
    painted = paint_text(mask, textures, random, None if has_panel else background).astype(
        np.float32
    )
    if not has_panel:
        painted -= background
    blend_strip(image, painted, band, is_additive=not has_panel)


def blend_strip(
    image: np.ndarray, strip: np.ndarray, band: np.ndarray, is_additive: bool = False
) -> None:
    """Warp the BGR `strip` onto `band` in `image`, replacing the pixels or adding to them."""
    downscale_factor = len(strip) / float(np.hypot(*(band[0] - band[-1])))
    if downscale_factor > 1:
        strip = cv2.GaussianBlur(strip, (0, 0), 0.35 * downscale_factor)

    polygon = to_polygon(band, 24)
    corner = np.floor(polygon.min(0)).clip(0).astype(int)
    right, bottom = np.ceil(polygon.max(0)).astype(int)
    area = image[corner[1] : bottom, corner[0] : right]
    warp_map = bending.map_scene_to_strip(band - corner, area.shape[:2], strip.shape[:2])
    warped = cv2.remap(strip, warp_map, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    coverage = _rasterize_polygon(polygon - corner, area.shape[:2])[..., None] * np.float32(1 / 255)
    area[:] = (area + coverage * (warped if is_additive else warped - area) + 0.5).clip(0, 255)
