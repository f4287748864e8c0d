"""Image pyramids and their tiles, on the host or on a device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Generic

from abc_edge.image.device_array import ArrayT
from abc_edge.image.resizing import Box, ResizePlan, plan_halving, round_up

MAX_TILE_SIZE = 2048
"""A level with a longer side, in pixels, is split into tiles."""
_TILE_MARGIN = 96


@dataclass(frozen=True)
class Level(Generic[ArrayT]):
    """One level of a pyramid, or one tile of a level. Pairs are (x, y), in the level's pixels."""

    image: ArrayT
    """Padded on the right and bottom edges."""
    extent: tuple[int, int]
    """The end of the area that this level covers, which excludes padding and a tile's margin."""
    scale: tuple[float, float]
    """Pixels of the original image per pixel of this level."""
    origin: tuple[float, float] = (0, 0)
    """The position of `image` within the whole level."""
    margin: tuple[int, int] = (0, 0)
    """The start of the area that a tile covers. Earlier pixels belong to its neighbors."""


def generate_levels(
    image: ArrayT,
    region: Box,
    size: int,
    pad_multiple: int,
    resize: Callable[[ArrayT, ResizePlan], ArrayT],
) -> Iterator[Level[ArrayT]]:
    """Yield `region` of `image` with a long side of `size`, then halved repeatedly, without end."""
    box, scale_x, scale_y, reached_size = region, 1.0, 1.0, False
    while True:
        long_side = max(box.width, box.height)
        # Bilinear interpolation aliases beyond a factor of two, so larger images are halved first.
        plan = plan_halving(box)
        if not reached_size and (reached_size := long_side < 2 * size):
            width, height = (max(round(side * size / long_side), 1) for side in box[2:])
            plan = ResizePlan(box, (width, height), (width, height))
        width, height = plan.size
        if reached_size:
            padded_size = round_up(width, pad_multiple), round_up(height, pad_multiple)
            plan = ResizePlan(plan.source, plan.size, padded_size)
        image, box = resize(image, plan), Box(0, 0, width, height)
        scale_x = scale_x * plan.source.width / width
        scale_y = scale_y * plan.source.height / height
        if reached_size:
            origin = region.left / scale_x, region.top / scale_y
            yield Level(image, plan.size, (scale_x, scale_y), origin)


def split_into_tiles(
    level: Level[ArrayT], pad_multiple: int, resize: Callable[[ArrayT, ResizePlan], ArrayT]
) -> list[Level[ArrayT]]:
    """Split a level that exceeds `MAX_TILE_SIZE` into overlapping tiles. Otherwise return it."""
    sides = level.image.shape[1::-1]
    if max(sides) <= MAX_TILE_SIZE:
        return [level]
    margin, spans = round_up(_TILE_MARGIN, pad_multiple), []
    max_blocks = (MAX_TILE_SIZE - 2 * margin) // pad_multiple
    for side, extent in zip(sides, level.extent, strict=True):
        block_count = side // pad_multiple
        tile_count = -(-block_count // max_blocks)
        bounds = [pad_multiple * (block_count * i // tile_count) for i in range(tile_count + 1)]
        spans.append(
            [
                (max(start - margin, 0), start, min(stop, extent), min(stop + margin, side))
                for start, stop in pairwise(bounds)
            ]
        )
    tiles = []
    for (left, x0, x1, right), (top, y0, y1, bottom) in product(*spans):
        box = Box(left, top, right - left, bottom - top)
        image = resize(level.image, ResizePlan(box, box[2:], box[2:]))
        tiles.append(
            Level(image, (x1 - left, y1 - top), level.scale, (left, top), (x0 - left, y0 - top))
        )
    return tiles
