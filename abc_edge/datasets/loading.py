"""Loads a dataset in any supported layout and label format. See docs/guides/labeled-data.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeVar

from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.datasets.formats.registry import (
    DATASET_FORMATS,
    SIDECAR_SUFFIXES,
    read_dataset_file,
    read_sidecar_files,
)
from abc_edge.datasets.layouts import (
    DatasetDirectories,
    SidecarIndex,
    Subset,
    find_entry,
    find_published_subset,
)
from abc_edge.errors import DataError
from abc_edge.image.io import list_images, read_image_size
from abc_edge.text.charsets import PRINTABLE_ASCII

T = TypeVar("T")
Split = Literal["all", "train", "validation"]
VALIDATION_INTERVAL = 10


def load_dataset(
    source: Path,
    split: Split = "all",
    characters: str = PRINTABLE_ASCII,
    default_subset: Subset = "train",
) -> list[AnnotatedImage]:
    """Return the annotated images of `split`, sorted by path. Raises DataError or ImageError.

    Args:
        source: A directory, or one file that labels many images.
        split: See `select_split`.
        characters: The alphabet of the class ids in AdelaiDet's JSON.
        default_subset: The subset to read from a published dataset's root that holds both.
    """
    if not source.exists():
        raise DataError(f"{source}: no such dataset directory or file")
    if source.is_dir():
        samples = _read_directory(source, characters, default_subset)
    else:
        samples = read_dataset_file(source, characters)
    if not samples:
        raise DataError(f"{source}: the dataset has no images")
    selected = select_split(sorted(samples, key=lambda sample: sample.image_path), split)
    for sample in selected:
        _check_bounds(sample)
    return selected


def select_split(items: Sequence[T], split: Split) -> list[T]:
    """Return the items of `split`: indices 0, 10, 20, ... are "validation", the rest "train"."""
    return [
        item
        for index, item in enumerate(items)
        if split == "all" or (split == "validation") == (index % VALIDATION_INTERVAL == 0)
    ]


def _read_directory(root: Path, characters: str, default_subset: Subset) -> list[AnnotatedImage]:
    images, labels = find_entry(root, "images") or root, find_entry(root, "labels")
    if labels is None and (path := _find_standard_dataset_file([root, images])):
        return read_dataset_file(path, characters)
    if samples := _read_sidecars(DatasetDirectories(images, labels or images)):
        return samples
    if directories := find_published_subset(root, default_subset):
        if samples := _read_sidecars(directories):
            return samples
        raise DataError(
            f"{directories.labels}: no {', '.join(SIDECAR_SUFFIXES)} file matches an image in "
            f"{directories.images}; for Total-Text, use the txt_format labels, not the .mat files"
        )
    return read_dataset_file(_find_only_dataset_file(root), characters)


def _read_sidecars(directories: DatasetDirectories) -> list[AnnotatedImage]:
    """Read one label file per image. Return an empty list if no image has one."""
    index = SidecarIndex(directories.labels, SIDECAR_SUFFIXES)
    label_paths = {path: index.find_file(path) for path in list_images(directories.images)}
    if not any(label_paths.values()):
        return []
    image_paths: dict[Path, Path] = {}
    for image_path, label_path in label_paths.items():
        if label_path is None:
            raise DataError(
                f"{image_path}: its label file is missing from {directories.labels}; "
                f"an image without text needs an empty {image_path.stem}.txt"
            )
        if label_path in image_paths:
            raise DataError(
                f"{label_path}: matches both {image_paths[label_path].name} and {image_path.name}"
            )
        image_paths[label_path] = image_path
    return [
        AnnotatedImage(image_paths[label_path], annotations)
        for label_path, annotations in read_sidecar_files(list(image_paths)).items()
    ]


def _find_standard_dataset_file(directories: Sequence[Path]) -> Path | None:
    """Return the file that has a format's standard name, such as `Label.txt`."""
    names = [entry.standard_name for entry in DATASET_FORMATS if entry.standard_name]
    paths = (find_entry(directory, name) for directory in directories for name in names)
    return next(filter(None, paths), None)


def _find_only_dataset_file(directory: Path) -> Path:
    """Return the only file that has the suffix of a format without a standard name."""
    suffixes = {entry.suffix for entry in DATASET_FORMATS if not entry.standard_name}
    paths = sorted(path for path in directory.glob("[!.]*") if path.suffix.lower() in suffixes)
    if len(paths) > 1:
        raise DataError(f"{directory}: holds {paths[0].name} and {paths[1].name}; pass one of them")
    if not paths:
        raise DataError(
            f"{directory}: no labeled images; a dataset directory holds images/ and labels/, "
            "images beside their label files, a Label.txt or a COCO JSON file"
        )
    return paths[0]


def _check_bounds(sample: AnnotatedImage) -> None:
    """Raise DataError if a legible annotation is entirely outside its image."""
    size = read_image_size(sample.image_path)
    for annotation in sample.annotations:
        box = annotation.box
        if annotation.text and ((box[:2] >= size).any() or (box[2:] <= 0).any()):
            raise DataError(
                f"{sample.image_path}: the label {annotation.text[:40]!r} is outside the image of "
                f"{size[0]}x{size[1]} pixels; was the image resized or rotated after labeling?"
            )
