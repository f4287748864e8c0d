"""Directory layouts: where the images of a dataset are, and which file belongs to which image."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from abc_edge.errors import DataError

Subset = Literal["train", "test"]

_logger = logging.getLogger(__name__)
_NAME_PREFIX = re.compile(r"^(poly_gt_|gt_|voc_)")


class PublishedLayout(NamedTuple):
    """One subset of a public dataset, with paths relative to the dataset's root."""

    subset: Subset
    image_directory: str
    label_directories: tuple[str, ...]
    """Alternatives, in order of preference."""


PUBLISHED_LAYOUTS = (
    # Total-Text
    PublishedLayout("train", "Images/Train", ("txt_format/Train", "Groundtruth/Polygon/Train")),
    PublishedLayout("test", "Images/Test", ("txt_format/Test", "Groundtruth/Polygon/Test")),
    # ICDAR 2015
    PublishedLayout(
        "train", "ch4_training_images", ("ch4_training_localization_transcription_gt",)
    ),
    PublishedLayout(
        "test", "ch4_test_images", ("Challenge4_Test_Task1_GT", "Challenge4_Test_Task4_GT")
    ),
)


class DatasetDirectories(NamedTuple):
    images: Path
    labels: Path


def find_entry(directory: Path, relative_path: str) -> Path | None:
    """Return the existing entry at `relative_path`, compared case-insensitively, or None."""
    path = directory
    for name in PurePosixPath(relative_path.lower()).parts:
        entries = path.iterdir() if path.is_dir() else ()
        if not (matches := [entry for entry in entries if entry.name.lower() == name]):
            return None
        path = min(matches)
    return path


def find_published_subset(source: Path, default_subset: Subset) -> DatasetDirectories | None:
    """Return the directories of one subset in a published layout, or None if `source` has none.

    `source` is the image or label directory of a subset, or the dataset's root. From a root,
    `default_subset` is preferred, and a warning is logged unless it is the only subset.
    """
    subsets = [
        (layout.subset, directories)
        for layout in PUBLISHED_LAYOUTS
        if (directories := _locate_subset(source, layout))
    ]
    if not subsets:
        return None
    choices = " or ".join(str(directories.images) for _, directories in subsets)
    preferred = [entry for entry in subsets if entry[0] == default_subset] or subsets
    if len(preferred) > 1:
        raise DataError(f"{source}: holds several datasets; pass {choices}")
    subset, directories = preferred[0]
    is_root = not any(map(source.samefile, directories))
    if is_root and (len(subsets) > 1 or subset != default_subset):
        _logger.warning(
            "%s: reading only the %s subset; to select, pass %s", source, subset, choices
        )
    return directories


def _locate_subset(source: Path, layout: PublishedLayout) -> DatasetDirectories | None:
    root, label_names = source, layout.label_directories
    absolute_source = Path(os.path.abspath(source))
    for name in (layout.image_directory, *layout.label_directories):
        if absolute_source.as_posix().lower().endswith(f"/{name.lower()}"):
            root = absolute_source.parents[name.count("/")]
            label_names = (name,) if name in label_names else label_names
    images = find_entry(root, layout.image_directory)
    labels = next(filter(None, (find_entry(root, name) for name in label_names)), None)
    return DatasetDirectories(images, labels) if images and labels else None


class SidecarIndex:
    """The per-image files of a directory: `NAME.txt`, or as the public datasets name them."""

    def __init__(self, directory: Path, suffixes: Collection[str]) -> None:
        self._paths_by_key: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(directory.iterdir()):
            if path.suffix.lower() in suffixes and not path.name.startswith("."):
                self._paths_by_key[_make_key(path)].append(path)

    def find_file(self, image_path: Path) -> Path | None:
        """Return the file of an image, or None. Raises DataError if several files match."""
        candidates = self._paths_by_key.get(_make_key(image_path), [])
        paths = [path for path in candidates if path.stem == image_path.stem] or candidates
        if len(paths) > 1:
            raise DataError(f"{image_path}: both {paths[0].name} and {paths[1].name} match it")
        return paths[0] if paths else None


def _make_key(path: Path) -> str:
    # CTW1500 labels 1001.jpg in 0001001.txt.
    return _NAME_PREFIX.sub("", path.stem.lower()).lstrip("0")
