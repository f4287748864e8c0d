"""Compose scenes from the patches of styles."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.datasets.annotations import Annotation
from abc_edge.synthesis.backgrounds import BackgroundSource
from abc_edge.synthesis.bending import extract_box_outline, interpolate_corners, sample_band
from abc_edge.synthesis.camera import apply_lighting, degrade_image, sample_log_uniform
from abc_edge.synthesis.patches import Patch, TextLine
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.scenes import SceneConfig, blend_strip, place_band, sample_scene_size
from abc_edge.synthesis.styles import Style, get_style

_PLACEMENT_ATTEMPTS = 8
_LEGIBLE_FRACTION = 0.65
"""A line is labeled illegible below this fraction of its style's minimum line height."""


@dataclass(frozen=True)
class SceneLine:
    line: Annotation
    words: list[Annotation]


class StyledSceneRenderer:
    def __init__(
        self,
        resources: StyleResources,
        style_names: Sequence[str],
        backgrounds: BackgroundSource,
        config: SceneConfig,
    ) -> None:
        """Each patch has a style that is sampled uniformly from `style_names`."""
        self._styles = [get_style(name) for name in style_names]
        self._resources, self._backgrounds, self._config = resources, backgrounds, config

    def render_lines(self, random: Random) -> tuple[np.ndarray, list[SceneLine]]:
        """Return a uint8 BGR image with at least one patch, and all its lines."""
        width, height = sample_scene_size(self._config.size, random)
        image = self._backgrounds.sample_image(width, height, random)
        occupancy = np.zeros((height, width), np.uint8)
        lines: list[SceneLine] = []
        for _ in range(random.randint(1, 5)):
            style = random.choice(self._styles)
            patch = style.render_patch(self._resources, random)
            band = self._place_patch(patch, style, occupancy, not lines, random)
            if band is not None:
                blend_strip(image, patch.image.astype(np.float32), band)
                lines += [_annotate_line(line, patch, band, style) for line in patch.lines]
        return degrade_image(apply_lighting(image, random), random, 0.7, 0.7), lines

    def render_words(self, random: Random) -> tuple[np.ndarray, list[Annotation]]:
        """Return a uint8 BGR image and all its words."""
        image, lines = self.render_lines(random)
        return image, [word for line in lines for word in line.words]

    def _place_patch(
        self, patch: Patch, style: Style, occupancy: np.ndarray, is_required: bool, random: Random
    ) -> np.ndarray | None:
        """Return a free band for `patch` at a legible scale, or None if there is none.

        If `is_required`, the patch is shrunk until it fits.
        """
        height, width = patch.image.shape[:2]
        max_scale = 0.95 * min(len(occupancy) / height, occupancy.shape[1] / width)
        min_scale = (
            max(1.3 * style.min_line_height, self._config.size / 50) / patch.lines[0].thickness
        )
        is_curved = (
            style.is_flexible
            and not patch.lines[0].is_vertical
            and random.random() < self._config.curved_probability
        )
        max_taper, attempt = min(0.12 * width / height, 0.25), 0
        while is_required or (attempt < _PLACEMENT_ATTEMPTS and min_scale <= max_scale):
            scale = min(
                sample_log_uniform(random, min_scale, min_scale * max(3.5 * 0.8**attempt, 1)),
                max_scale,
            )
            scale *= 0.95 ** max(attempt - _PLACEMENT_ATTEMPTS, 0)
            band = sample_band(
                width * scale, height * scale, self._config.order, is_curved, random, max_taper
            )
            if (placed_band := place_band(band, occupancy, random)) is not None:
                return placed_band
            attempt += 1
        return None


def _annotate_line(line: TextLine, patch: Patch, band: np.ndarray, style: Style) -> SceneLine:
    """Return the annotations of `line` and its words after `patch` is warped onto `band`."""
    height, width = patch.image.shape[:2]
    scale = float(np.hypot(*(band[0] - band[-1]))) / height
    is_legible = line.thickness * scale >= _LEGIBLE_FRACTION * style.min_line_height
    order = len(band) // 2 - 1

    def annotate(span: TextLine) -> Annotation:
        outline = extract_box_outline(band, *np.divide(span.box, (width, height, width, height)))
        if span.is_vertical:
            outline = interpolate_corners(outline[[order, order + 1, -1, 0]], order)
        return Annotation(to_polygon(outline), span.text if is_legible else None, outline)

    return SceneLine(annotate(line), list(map(annotate, line.split_words())))
