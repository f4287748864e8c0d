"""The parsed labels and word lists of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.datasets.loading import Split, load_dataset, select_split
from abc_edge.datasets.text_files import read_words
from abc_edge.datasets.word_crops import load_word_crops
from abc_edge.errors import DataError
from abc_edge.training.config.recipe import SceneSource

T = TypeVar("T")
WordCrop = tuple[Path, str]
"""The image file of one word, and its text."""
# Fewer texts are a closed vocabulary, such as single characters, all of which training must see.
_MIN_TEXTS_TO_HOLD_OUT = 100


@dataclass(frozen=True)
class Labels:
    scenes: list[tuple[SceneSource, list[AnnotatedImage]]]
    crops: list[tuple[str, list[WordCrop]]]
    """The legible crops of each directory."""

    def select(self, split: Split) -> "Labels":
        """Return one split.

        Crops are held out only if there are no scenes to validate on.
        """
        return Labels(
            [(s, _select_items(images, split, s.hold_out)) for s, images in self.scenes],
            [(name, _select_crops(crops, split, not self.scenes)) for name, crops in self.crops],
        )

    def list_images(self) -> list[AnnotatedImage]:
        return [image for _, images in self.scenes for image in images]

    def list_crops(self) -> list[WordCrop]:
        return [crop for _, crops in self.crops for crop in crops]

    def list_texts(self) -> list[str]:
        """Return the text of every legible word, in scenes and in crops."""
        return list_legible_texts(self.list_images()) + [text for _, text in self.list_crops()]


def _select_items(items: list[T], split: Split, hold_out: bool) -> list[T]:
    if hold_out:
        return select_split(items, split)
    return [] if split == "validation" else items


def _select_crops(crops: list[WordCrop], split: Split, hold_out: bool) -> list[WordCrop]:
    """Keep all crops of a text in one split, unless training could not spare any text."""
    texts = list(dict.fromkeys(text.lower() for _, text in crops))
    if len(texts) < _MIN_TEXTS_TO_HOLD_OUT:
        return _select_items(crops, split, hold_out)
    selected_texts = set(_select_items(texts, split, hold_out))
    return [crop for crop in crops if crop[1].lower() in selected_texts]


def load_labels(
    scene_sources: Sequence[SceneSource], crop_directories: Sequence[str], id_characters: str
) -> Labels:
    """Parse all label files. The class ids in AdelaiDet's JSON refer to `id_characters`."""
    return Labels(
        [(s, load_dataset(Path(s.path), "all", id_characters)) for s in scene_sources],
        [(directory, load_word_crops(Path(directory))) for directory in crop_directories],
    )


def list_legible_texts(images: Sequence[AnnotatedImage]) -> list[str]:
    return [label.text for image in images for label in image.annotations if label.text]


def read_word_lists(source: str | None) -> list[list[str]]:
    """Return the words of the file `source`, or of each `.txt` file in that directory."""
    if not source:
        return []
    path = Path(source)
    if path.is_file():
        return [read_words(path)]
    paths = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".txt")
    if not paths:
        raise DataError(f"{source}: no word lists (.txt files with one word per line)")
    return [read_words(file) for file in paths]
