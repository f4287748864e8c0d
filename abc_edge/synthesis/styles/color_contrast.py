"""Text that differs from its background in hue only, and so vanishes in a gray image."""

import math
from random import Random

import numpy as np

from abc_edge.synthesis.painting import LUMA_WEIGHTS
from abc_edge.synthesis.patches import Color, Patch, colorize_mask
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.styles.sign import lay_out_sign

_MIN_COLOR_DISTANCE = 150


def render_patch(resources: StyleResources, random: Random) -> Patch:
    mask, lines = lay_out_sign(resources, random)
    return Patch(colorize_mask(mask, *_sample_isoluminant_colors(random)), lines)


def _sample_isoluminant_colors(random: Random) -> tuple[Color, Color]:
    while True:
        first, second = np.array([random.uniform(0, 255) for _ in range(6)]).reshape(2, 3)
        second += LUMA_WEIGHTS @ (first - second)
        if (
            second.min() >= 0
            and second.max() <= 255
            and math.dist(first, second) > _MIN_COLOR_DISTANCE
        ):
            return first.tolist(), second.tolist()
