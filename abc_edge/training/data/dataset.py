"""One split of a run's labeled images, and its synthetic text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random

import cv2
import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.training.config.recipe import Recipe, SceneSource
from abc_edge.training.data.conventions import LabelConventions, infer_conventions
from abc_edge.training.data.image_cache import ImageCache
from abc_edge.training.data.labels import Labels, list_legible_texts
from abc_edge.training.data.orientation import LabelOrienter
from abc_edge.training.data.synthetic import SyntheticText

_TEXTURE_SIZE = 96
_MAX_TEXTURE_SCENES = 1500
_TEXTURE_ATTEMPTS_PER_SCENE = 4


@dataclass(frozen=True)
class TrainingScene:
    path: Path
    outlines: np.ndarray
    """(words, control points, 2), in image pixels."""
    texts: list[str | None]
    """None for an illegible word."""
    source: SceneSource
    conventions: LabelConventions


class TrainingDataset:
    def __init__(self, recipe: Recipe, labels: Labels, cache: ImageCache) -> None:
        self._recipe, self._labels = recipe, labels
        self.cache, self.alphabet = cache, recipe.alphabet
        self.order = recipe.detector_network.order
        self.images = labels.list_images()
        self.images_with_text = [image for image in self.images if list_legible_texts([image])]
        self.word_crops = labels.list_crops()
        self.texts = labels.list_texts()

    @cached_property
    def scenes(self) -> list[TrainingScene]:
        """The images with their fitted outlines, in reading direction."""
        orienter = LabelOrienter()

        def load_scene(
            image: AnnotatedImage, source: SceneSource, conventions: LabelConventions
        ) -> TrainingScene:
            path, texts = image.image_path, [label.text for label in image.annotations]
            outlines = image.get_outlines(self.order)
            oriented = self.cache.load_array(
                path,
                (outlines.tobytes(), texts),
                lambda: orienter.orient_outlines(self.cache.load_image(path), outlines, texts),
            )
            return TrainingScene(path, np.array(oriented), texts, source, conventions)

        scenes = []
        for source, images in self._labels.scenes:
            conventions = infer_conventions(list_legible_texts(images))
            if not source.has_punctuation:
                conventions = conventions._replace(has_punctuation=False)
            scenes += [load_scene(image, source, conventions) for image in images]
        return scenes

    def iterate_crops(self) -> Iterator[tuple[Path, str, LabelConventions]]:
        """Yield each word crop with the conventions of its directory."""
        for _, crops in self._labels.crops:
            conventions = infer_conventions([text for _, text in crops])
            yield from ((path, text, conventions) for path, text in crops)

    def describe(self) -> str:
        """Return one line with the size of the dataset, and the words outside the alphabet."""
        texts, alphabet = self.texts, set(self._recipe.alphabet)
        image_count = len(self.images) + len(self.word_crops)
        summary = f"{image_count} images, {len(texts)} words, an alphabet of {len(alphabet)}"
        if others := [text for text in texts if not alphabet.issuperset(text)]:
            summary += f"; {len(others)} words have other characters, such as {others[0][:40]!r}"
        return summary

    @cached_property
    def synthetic_text(self) -> SyntheticText:
        words = [word for text in self.texts for word in text.split()]
        return SyntheticText(self._recipe, words, self._sample_textures())

    def _sample_textures(self) -> np.ndarray | None:
        """Return uint8 (patches, size, size, 3): squares of the scenes that overlap no word."""
        random = Random(0)
        patches: list[np.ndarray] = []
        for scene in self.scenes[:: max(len(self.scenes) // _MAX_TEXTURE_SCENES, 1)]:
            image, polygons = self.cache.load_image(scene.path), to_polygon(scene.outlines)
            for _ in range(_TEXTURE_ATTEMPTS_PER_SCENE):
                side = min(random.randint(48, 192), *image.shape[:2])
                y, x = (random.randint(0, extent - side) for extent in image.shape[:2])
                is_disjoint = (polygons.max(1) < (x, y)) | (polygons.min(1) > (x + side, y + side))
                if is_disjoint.any(1).all():
                    patch = image[y : y + side, x : x + side]
                    patches.append(cv2.resize(patch, (_TEXTURE_SIZE, _TEXTURE_SIZE)))
        return np.stack(patches) if patches else None


@dataclass(frozen=True)
class DatasetSplits:
    training: TrainingDataset
    validation: TrainingDataset


def split_dataset(recipe: Recipe, labels: Labels, cache: ImageCache) -> DatasetSplits:
    return DatasetSplits(
        TrainingDataset(recipe, labels.select("train"), cache),
        TrainingDataset(recipe, labels.select("validation"), cache),
    )
