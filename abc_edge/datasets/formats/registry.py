"""The label formats. A new format is one module and one entry in this file."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from abc_edge.datasets.annotations import AnnotatedImage, Annotation
from abc_edge.datasets.formats import coco, ctw1500, labelme, mlt, paddle, rows, total_text


class SidecarFormat(NamedTuple):
    """A format with one label file per image."""

    suffix: str
    read_file: Callable[[Path], list[Annotation]]
    select_files: Callable[[Sequence[Path]], Iterable[Path]] = list
    """Returns those of a dataset's files with `suffix` that are in this format. Default: all."""


class DatasetFormat(NamedTuple):
    """A format with one label file for all images."""

    suffix: str
    read_file: Callable[[Path, str], list[AnnotatedImage]]
    """Takes the path and the alphabet of class ids."""
    standard_name: str | None = None
    """The file's name in a dataset directory. If None, the file is found by `suffix`."""


SIDECAR_FORMATS = (
    SidecarFormat(".txt", total_text.read_total_text, total_text.select_total_text_files),
    SidecarFormat(".txt", mlt.read_mlt, mlt.select_mlt_files),
    SidecarFormat(".txt", rows.read_rows),
    SidecarFormat(".json", labelme.read_labelme),
    SidecarFormat(".xml", ctw1500.read_ctw1500_xml),
)
"""A file belongs to the first entry that selects it. The last entry of a suffix selects all."""

DATASET_FORMATS = (
    DatasetFormat(".json", coco.read_coco),
    DatasetFormat(".txt", paddle.read_paddle, "Label.txt"),
)
"""A file belongs to the entry with its suffix, or else to the last entry."""

SIDECAR_SUFFIXES = tuple(dict.fromkeys(entry.suffix for entry in SIDECAR_FORMATS))


def read_sidecar_files(paths: Sequence[Path]) -> dict[Path, list[Annotation]]:
    """Return the annotations of each of a dataset's label files. Raises DataError."""
    annotations: dict[Path, list[Annotation]] = {}
    for entry in SIDECAR_FORMATS:
        unread = [p for p in paths if p.suffix.lower() == entry.suffix and p not in annotations]
        annotations.update((path, entry.read_file(path)) for path in entry.select_files(unread))
    return annotations


def read_dataset_file(path: Path, characters: str) -> list[AnnotatedImage]:
    """Return the images that one file labels. Raises DataError."""
    matches = (entry for entry in DATASET_FORMATS if entry.suffix == path.suffix.lower())
    return next(matches, DATASET_FORMATS[-1]).read_file(path, characters)
