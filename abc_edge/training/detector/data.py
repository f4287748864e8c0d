"""The detector's inputs: mosaics of tiles, each scaled so that an anchor word has a useful size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from random import Random

import cv2
import numpy as np

from abc_edge.bezier import compute_dimensions, sample_sides, to_polygon
from abc_edge.bezier.curves import extract_section
from abc_edge.image.resizing import Box, halve_image
from abc_edge.synthesis.camera import degrade_image, jitter_color, sample_log_uniform
from abc_edge.text.charsets import CJK_LETTER
from abc_edge.training.data.dataset import TrainingDataset, TrainingScene
from abc_edge.training.data.geometry import make_warp_matrix
from abc_edge.training.data.line_splitting import split_line

MOSAIC_HEIGHT, MOSAIC_WIDTH = 256, 384
_MIN_TILE_SIZE = 48
_BACKGROUND_PROBABILITY = 0.1
_VISIBILITY_SAMPLE_COUNT = 33
# Ranges of the anchor's height in pixels, with their weights. The first trains the detector to flag
# words for the small-text pass, and the last to leave large words to a smaller pyramid level.
_HEIGHT_RANGES, _HEIGHT_WEIGHTS = ((3.5, 7), (7, 48), (48, 170)), (10, 85, 5)
_MIN_WORD_HEIGHT = 3
# For a model that reads CJK text, whose labels are few long lines.
_CJK_ANCHOR_WEIGHT = 5


@dataclass
class Mosaic:
    image: np.ndarray
    """uint8 (MOSAIC_HEIGHT, MOSAIC_WIDTH, 3)."""
    outlines: list[np.ndarray]
    """The words to detect, each (control points, 2)."""
    ignored_polygons: list[np.ndarray]
    """Areas that are neither words nor background."""
    cjk_indices: list[int] = field(default_factory=list)
    """Those of `outlines` that are CJK text, which has no spaces to end a word."""


class MosaicGenerator:
    def __init__(
        self, dataset: TrainingDataset, batch_size: int, synthetic_fraction: float
    ) -> None:
        self._cache, self._batch_size = dataset.cache, batch_size
        self._synthetic_fraction = synthetic_fraction
        self._synthetic_text = dataset.synthetic_text if synthetic_fraction else None
        self._anchors = [
            (scene, index)
            for scene in map(self._split_lines, dataset.scenes)
            for index, text in enumerate(scene.texts)
            if text
        ]
        # A scene's probability grows with the square root of its word count.
        cjk_letters = set(CJK_LETTER.findall(dataset.alphabet))
        weights = (
            scene.source.weight
            * (1 if cjk_letters.isdisjoint(scene.texts[index] or "") else _CJK_ANCHOR_WEIGHT)
            / sum(map(bool, scene.texts)) ** 0.5
            for scene, index in self._anchors
        )
        self._cumulative_weights = list(accumulate(weights))

    def generate_batches(self, seed: int) -> Iterator[list[Mosaic]]:
        random = Random(seed)
        while True:
            yield [self._make_mosaic(random) for _ in range(self._batch_size)]

    def _split_lines(self, scene: TrainingScene) -> TrainingScene:
        """Return the scene with words for labels. A line that cannot be split is ignored."""
        if not (scene.source.has_lines and scene.texts):
            return scene
        image, outlines, texts = self._cache.load_image(scene.path), [], list[str | None]()
        for outline, text in zip(scene.outlines, scene.texts, strict=True):
            words = split_line(image, outline, text) if text else None
            outlines.append(outline[None] if words is None else words)
            texts += text.split() if text and words is not None else [None]
        return replace(scene, outlines=np.concatenate(outlines), texts=texts)

    def _make_mosaic(self, random: Random) -> Mosaic:
        mosaic = Mosaic(np.zeros((MOSAIC_HEIGHT, MOSAIC_WIDTH, 3), np.uint8), [], [])
        free_areas = [Box(0, 0, MOSAIC_WIDTH, MOSAIC_HEIGHT)]
        while free_areas:
            left, top, width, height = area = free_areas.pop()
            if min(width, height) >= _MIN_TILE_SIZE:
                tile_width, tile_height = self._add_tile(mosaic, area, random)
                free_areas.append(Box(left + tile_width, top, width - tile_width, height))
                free_areas.append(Box(left, top + tile_height, tile_width, height - tile_height))
        return mosaic

    def _add_tile(self, mosaic: Mosaic, area: Box, random: Random) -> list[int]:
        """Draw part of one image at the top left of `area`, and return its width and height."""
        scene = None
        texts: Sequence[str | None]
        if random.random() < self._synthetic_fraction and self._synthetic_text:
            image, outlines, texts = self._synthetic_text.render_scene(random)
            # The large text of a plate or a display is its value.
            weights = (compute_dimensions(outlines)[1] ** 2).tolist()
            (anchor,) = random.choices(range(len(outlines)), weights)
        else:
            scene, anchor = random.choices(self._anchors, cum_weights=self._cumulative_weights)[0]
            outlines, texts = scene.outlines, scene.texts

        length, height = map(float, compute_dimensions(outlines[anchor]))
        height_range = random.choices(_HEIGHT_RANGES, _HEIGHT_WEIGHTS)[0]
        target_height = sample_log_uniform(random, *height_range)
        scale = min(max(target_height / max(height, 1), 0.04), random.uniform(1.3, 2.6))
        level = max(math.floor(-math.log2(scale)), 0)
        if scene:
            image = self._cache.load_image(scene.path, level)
        else:
            for _ in range(level):
                image = halve_image(image)
        outlines, linear = outlines / 2**level, _sample_distortion(random) * scale * 2**level

        image_size = image.shape[1::-1]
        size = _choose_tile_size(
            area, np.abs(linear) @ image_size, length * scale, height * scale, random
        )
        shift = _choose_shift(image_size, linear, size, outlines[anchor], random)
        border = [random.randrange(256)] * 3
        tile = cv2.warpAffine(image, make_warp_matrix(linear, shift), size, borderValue=border)
        if random.random() < 0.8:
            tile = jitter_color(tile, random)
        tile = degrade_image(tile, random, 0.9, 0.5 if scene else 1)
        left, top = area[:2]
        mosaic.image[top : top + size[1], left : left + size[0]] = tile
        corners = np.array([(left, top), (left + size[0], top + size[1])])
        _add_words(mosaic, outlines @ linear.T + shift + (left, top), texts, corners)
        return size


def _sample_distortion(random: Random) -> np.ndarray:
    """Return the (2, 2) matrix of a random rotation, stretch and shear."""
    degrees = random.choices((0, 90, 180, 270, random.uniform(0, 360)), (76, 6, 5, 6, 7))[0]
    degrees += random.gauss(0, random.choice((2, 14)))
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    stretch = math.exp(random.gauss(0, 0.1))
    shear = random.gauss(0, 0.08)
    return np.array([[cos, -sin], [sin, cos]]) @ np.array([[stretch, shear], [0, 1 / stretch]])


def _choose_tile_size(
    area: Box, image_extent: np.ndarray, word_length: float, word_height: float, random: Random
) -> list[int]:
    """Return a width and height close to the word's, because empty background adds little."""
    base_size = max(word_length + 64, 150), max(word_height * 2 + 32, 110)
    preferred = np.minimum(image_extent, np.multiply(base_size, random.uniform(1, 2.4)))
    return [
        limit if limit - side < _MIN_TILE_SIZE / 2 else max(int(side), _MIN_TILE_SIZE // 2)
        for limit, side in zip((area.width, area.height), preferred, strict=True)
    ]


def _choose_shift(
    image_size: tuple[int, ...],
    linear: np.ndarray,
    tile_size: list[int],
    anchor: np.ndarray,
    random: Random,
) -> np.ndarray:
    """Return the translation, after `linear`, that puts `anchor` or a random area in the tile."""
    image_center, half_size = linear @ image_size / 2, np.divide(tile_size, 2)
    max_offset = np.maximum(np.abs(linear) @ image_size / 2 - half_size, 0)
    jitter = np.array([random.uniform(-1, 1), random.uniform(-1, 1)])
    if random.random() < _BACKGROUND_PROBABILITY:
        return half_size - (image_center + jitter * max_offset)
    polygon = to_polygon(anchor, 4) @ linear.T
    max_jitter = np.maximum(half_size - np.ptp(polygon, axis=0) / 2, 4)
    center = (polygon.min(0) + polygon.max(0)) / 2 + jitter * max_jitter
    return half_size - np.clip(center, image_center - max_offset, image_center + max_offset)


def _add_words(
    mosaic: Mosaic, outlines: np.ndarray, texts: Sequence[str | None], corners: np.ndarray
) -> None:
    """Add the words of a tile. One that crosses its border is truncated, as in a camera frame."""
    top, bottom = sample_sides(outlines, _VISIBILITY_SAMPLE_COUNT)
    center_lines = (top + bottom) / 2
    is_inside = ((center_lines > corners[0] - 1) & (center_lines < corners[1] + 1)).all(2)
    polygons = np.clip(to_polygon(outlines, 6), *corners)
    lengths, heights = compute_dimensions(outlines)
    for index in np.flatnonzero((np.ptp(polygons, axis=1) > 0).all(1)).tolist():
        visible = np.flatnonzero(is_inside[index])
        text, outline_count = texts[index], len(mosaic.outlines)
        is_usable = text is not None and heights[index] >= _MIN_WORD_HEIGHT and lengths[index] >= 2
        if is_usable and len(visible) == _VISIBILITY_SAMPLE_COUNT:
            mosaic.outlines.append(outlines[index])
        elif (
            is_usable
            and len(visible) > 1
            and visible[-1] - visible[0] == len(visible) - 1
            and lengths[index] * len(visible) / _VISIBILITY_SAMPLE_COUNT > heights[index]
        ):
            start, stop = visible[[0, -1]] / (_VISIBILITY_SAMPLE_COUNT - 1)
            mosaic.outlines.append(extract_section(outlines[index], start, stop))
        else:
            mosaic.ignored_polygons.append(polygons[index])
        if CJK_LETTER.search(text or ""):
            mosaic.cjk_indices += range(outline_count, len(mosaic.outlines))
