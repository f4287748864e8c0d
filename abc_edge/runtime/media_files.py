"""Classification of files as images or videos, and reading of their frames without tracking."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from abc_edge.errors import ImageError, SourceError
from abc_edge.image.io import IMAGE_SUFFIXES, count_pages, read_pages
from abc_edge.runtime.video.sources.addresses import VIDEO_SUFFIXES, is_video

_UNSUPPORTED_MEDIA_SUFFIXES = frozenset(
    # Camera RAW.
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef"}
    | {".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
    # Other raster formats.
    | {".bpg", ".dcm", ".dds", ".exr", ".fit", ".fits", ".hdr", ".ico", ".j2k", ".jp2", ".jpf"}
    | {".jpx", ".jxl", ".jxr", ".pam", ".pbm", ".pcx", ".pfm", ".pgm", ".pnm", ".ppm", ".psb"}
    | {".psd", ".qoi", ".tga", ".wdp", ".xcf"}
    # Documents and vector graphics.
    | {".ai", ".djvu", ".emf", ".eps", ".pdf", ".ps", ".svg", ".svgz", ".wmf"}
    # Video.
    | {".braw", ".dav", ".r3d", ".rmvb", ".yuv"}
)
# Labels, and the sidecar files of cameras and file managers.
_METADATA_SUFFIXES = frozenset(
    {".csv", ".gt", ".json", ".jsonl", ".mat", ".md", ".toml", ".tsv", ".txt", ".xml", ".yaml"}
    | {".yml", ".aae", ".cache", ".db", ".ini", ".log", ".srt", ".thm", ".xmp"}
)


class SkippedEntry(NamedTuple):
    """A directory entry that is not read."""

    path: Path
    reason: str
    is_media: bool
    """Whether its suffix is that of an image or video format."""


def scan_directory(directory: Path) -> tuple[list[Path], list[SkippedEntry]]:
    """Return the images and videos in `directory` and its other entries, both in name order.

    Hidden entries, labels and sidecar files are in neither list.
    """
    media_paths, skipped_entries = [], []
    for path in sorted(directory.iterdir()):
        suffix = path.suffix.lower()
        if path.name.startswith("."):
            continue
        if os.path.isdir(path):
            skipped_entries.append(SkippedEntry(path, "subdirectories are not searched", False))
        elif suffix in _METADATA_SUFFIXES:
            continue
        elif suffix in _UNSUPPORTED_MEDIA_SUFFIXES:
            reason = f"the {suffix} format is not supported; convert the file"
            skipped_entries.append(SkippedEntry(path, reason, True))
        elif suffix in IMAGE_SUFFIXES or suffix in VIDEO_SUFFIXES or probe_page_count(path):
            media_paths.append(path)
        else:
            skipped_entries.append(SkippedEntry(path, "not a known image or video format", False))
    return media_paths, skipped_entries


def probe_page_count(path: str | Path) -> int:
    """Return the page count of `path`, or 0 unless it is a regular file with a readable header."""
    with suppress(ImageError):
        # Probing would consume a pipe.
        return count_pages(path) if os.path.isfile(path) else 0
    return 0


def is_video_source(source: str) -> bool:
    """Return whether `source` is read as a video. A GIF of one frame is an image."""
    return is_video(source) and not (
        source.lower().endswith(".gif") and probe_page_count(source) == 1
    )


def read_frames(source: str, max_video_frames: int) -> Iterator[np.ndarray]:
    """Yield an image file's pages or a video file's first frames, as uint8 BGR (height, width, 3).

    Raises `ImageError` or `SourceError`, naming `source`.
    """
    if not is_video_source(source):
        yield from (page.image for page in read_pages(source))
        return
    if not os.path.isfile(source):
        raise SourceError(f"{source}: no such file; cameras and URLs are not accepted here")
    from abc_edge.runtime.video.sources.decoder import decode_video

    try:
        with closing(decode_video(source, is_file=True, timeout=0)) as frames:
            yield from (frame.get_image() for frame in islice(frames, max_video_frames))
    except SourceError as error:
        raise SourceError(f"{source}: {error}") from error
