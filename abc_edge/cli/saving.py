"""Output paths of commands: never an input, never shared, and an existing file only on request."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from abc_edge.cli.terminal import print_error
from abc_edge.errors import OptionError
from abc_edge.image.io import OUTPUT_FORMATS
from abc_edge.runtime.media_files import is_video_source, probe_page_count
from abc_edge.runtime.video.sources.addresses import classify_source
from abc_edge.runtime.video.writer import CODECS


def check_output_paths(
    option: str, paths: Iterable[Path], inputs: Iterable[str | Path | None], overwrite: bool
) -> None:
    """Check, before any work is done, that writing `paths` destroys nothing unasked.

    Raises:
        OptionError: naming `option`, if a path is one of `inputs` under any name or link, exists
            and is not a regular file, or exists while `overwrite` is False.
    """
    input_ids = {_get_file_identity(name) for name in inputs if name}
    existing_paths = []
    for path in paths:
        if _get_file_identity(path) in input_ids:
            raise OptionError(f"{option} would overwrite the input {path}; name another path")
        # `realpath` also resolves `..` after a directory that is yet to be created.
        real_path = os.path.realpath(path)
        if os.path.exists(real_path) and not os.path.isfile(real_path):
            raise OptionError(f"{option}: {path} exists and is not a regular file")
        if os.path.exists(real_path) or os.path.islink(path):
            existing_paths.append(path)
    if existing_paths and not overwrite:
        first_path, *other_paths = existing_paths
        others = f" (and {len(other_paths)} more)" if other_paths else ""
        raise OptionError(
            f"{option}: {first_path} already exists{others}; "
            "pass --overwrite to replace it, or name another path"
        )


def create_output_directory(option: str, directory: Path) -> None:
    """Create `directory` and its parents, or raise an `OptionError` that names `option`."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OptionError(
            f"{option}: cannot create the directory {directory}: {error.strerror}"
        ) from error


def make_output_paths(directory: Path, sources: list[str], tag: str) -> dict[str, Path]:
    """Return a distinct path `directory/STEM.TAG.SUFFIX` for each image in `sources`."""
    allocator = _PathAllocator(directory, tag)
    return {source: allocator.allocate_path(Path(source), is_video=False) for source in sources}


def plan_spot_outputs(
    sources: Sequence[str], save: str, other_inputs: Iterable[str | Path | None], overwrite: bool
) -> list[list[Path]]:
    """Check the outputs of `spot --save`, and create their directory.

    Args:
        sources: The images, videos and cameras to read.
        save: A file if it has a suffix, and otherwise a directory.
        other_inputs: Other files that the command reads.
        overwrite: Whether existing files may be replaced.

    Returns:
        For each source, the path of its video, or one path for each of its pages.
    """
    path = Path(save)
    video_flags = [is_video_source(source) for source in sources]
    page_counts = [
        1 if is_video else probe_page_count(source)
        for source, is_video in zip(sources, video_flags, strict=True)
    ]
    if path.is_dir() or save.endswith(os.sep) or not path.suffix:
        directory, allocator, outputs = path, _PathAllocator(path, "spotted"), []
        for source, is_video, page_count in zip(sources, video_flags, page_counts, strict=True):
            # A URL may hold credentials, so it never becomes a file name.
            name = Path(source if classify_source(source) == "file" else "camera")
            page_names = _make_page_paths(name, page_count)
            outputs.append([allocator.allocate_path(each, is_video) for each in page_names])
    else:
        kind, suffixes = ("a video", CODECS) if any(video_flags) else ("an image", OUTPUT_FORMATS)
        # Only its response tells whether a URL is a video or a snapshot.
        is_url = any(classify_source(source) == "network" for source in sources)
        if path.suffix.lower() not in {*suffixes, *(OUTPUT_FORMATS if is_url else ())}:
            raise OptionError(
                f"--save {save}: {kind} ends in {', '.join(sorted(suffixes))}, "
                f"a directory in {os.sep}"
            )
        if len(sources) > 1:
            raise OptionError(f"--save {save} is one file, but there are {len(sources)} inputs")
        directory, outputs = path.parent, [_make_page_paths(path, n) for n in page_counts]
        for first_path, *other_paths in outputs:
            if other_paths:
                print_error(f"--save: the pages go to {first_path} through {other_paths[-1]}")
    all_paths = (output_path for paths in outputs for output_path in paths)
    check_output_paths("--save", all_paths, [*sources, *other_inputs], overwrite)
    create_output_directory("--save", directory)
    return outputs


class _PathAllocator:
    """Hands out paths in one directory that differ even on a case-insensitive file system."""

    def __init__(self, directory: Path, tag: str) -> None:
        self._directory, self._tag = directory, tag
        self._used_names = set[str]()
        self._stem_counts = Counter[str]()

    def allocate_path(self, source: Path, is_video: bool) -> Path:
        """Return `STEM.TAG.SUFFIX`, or `STEM-2.TAG.SUFFIX` and so on if that is in use."""
        suffixes, default_suffix = (CODECS, ".mp4") if is_video else (OUTPUT_FORMATS, ".jpg")
        suffix = source.suffix if source.suffix.lower() in suffixes else default_suffix
        key, name = f"{source.stem}{suffix}".casefold(), ""
        while not name or name.casefold() in self._used_names:
            self._stem_counts[key] += 1
            number = f"-{self._stem_counts[key]}" if self._stem_counts[key] > 1 else ""
            name = f"{source.stem}{number}.{self._tag}{suffix}"
        self._used_names.add(name.casefold())
        return self._directory / name


def _make_page_paths(path: Path, page_count: int) -> list[Path]:
    """Return `STEM.pageN.SUFFIX` for each page, with N from 1, or only `path` for a single page."""
    if page_count <= 1:
        return [path]
    digit_count = len(str(page_count))
    numbers = range(1, page_count + 1)
    return [path.with_stem(f"{path.stem}.page{number:0{digit_count}}") for number in numbers]


def _get_file_identity(path: str | Path) -> tuple[int, int] | str:
    """Return a value that is equal for all names of one file, including hard and symbolic links."""
    real_path = os.path.realpath(path)
    try:
        status = os.stat(real_path)
    except OSError:
        return real_path
    return status.st_dev, status.st_ino
