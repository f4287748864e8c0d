"""Background images and textures for synthetic scenes."""

from functools import lru_cache
from pathlib import Path
from random import Random

import cv2
import numpy as np

from abc_edge.errors import DataError
from abc_edge.image.io import list_images, read_image
from abc_edge.image.resizing import halve_image
from abc_edge.synthesis.camera import jitter_color

_CACHED_PIXELS = 10**8
_TEXTURE_SIDE = 96


class BackgroundSource:
    def __init__(self, source: Path | None, size: int) -> None:
        """Use the image or directory tree `source`, or generated noise if it is None.

        `size` is the long side of a scene in pixels.
        """
        self._size = size
        self._paths = [] if source is None else [source]
        if source is not None and source.is_dir():
            directories = [source, *sorted(p for p in source.rglob("[!.]*") if p.is_dir())]
            self._paths = [path for directory in directories for path in list_images(directory)]
            if not self._paths:
                raise DataError(f"{source}: expected background images, found none")
        self._load_image = lru_cache(max(_CACHED_PIXELS // (3 * size) ** 2, 1))(self._read_image)

    def sample_image(self, width: int, height: int, random: Random) -> np.ndarray:
        """Return a random uint8 BGR background of shape (height, width, 3)."""
        if not self._paths:
            return _generate_clouds(width, height, random)
        image = self._load_image(random.choice(self._paths))
        scale = min(image.shape[1] / width, image.shape[0] / height) * random.uniform(0.5, 1)
        crop_width, crop_height = max(int(width * scale), 1), max(int(height * scale), 1)
        x, y = (
            random.randint(0, image.shape[1] - crop_width),
            random.randint(0, len(image) - crop_height),
        )
        crop = image[y : y + crop_height, x : x + crop_width]
        crop = cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)
        return jitter_color(crop, random) if random.random() < 0.5 else crop

    def _read_image(self, path: Path) -> np.ndarray:
        image = read_image(path)
        while max(image.shape) > 3 * self._size:
            image = halve_image(image)
        return image


def sample_textures(image: np.ndarray, random: Random, count: int = 4) -> np.ndarray:
    """Return `count` random square crops of `image`, as (count, side, side, 3)."""
    side = min(_TEXTURE_SIDE, *image.shape[:2])
    corners = [[random.randint(0, n - side) for n in image.shape[:2]] for _ in range(count)]
    return np.stack([image[y : y + side, x : x + side] for y, x in corners])


def _generate_clouds(width: int, height: int, random: Random) -> np.ndarray:
    rng = np.random.default_rng(random.getrandbits(64))
    image = rng.uniform(30, 225, (1, 1, 3)).astype(np.float32)
    for cell_count, max_deviation in ((3, 40), (10, 22), (40, 12), (160, 6)):
        noise = rng.normal(0, max_deviation * random.random(), (cell_count, cell_count, 3)).astype(
            np.float32
        )
        interpolation = random.choice((cv2.INTER_CUBIC, cv2.INTER_CUBIC, cv2.INTER_NEAREST))
        image = image + cv2.resize(noise, (width, height), interpolation=interpolation)
    return image.clip(0, 255).astype(np.uint8)
