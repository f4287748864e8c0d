"""Expansion of a command's INPUT arguments."""

import os
from collections.abc import Iterable
from pathlib import Path

from abc_edge.cli.terminal import print_error
from abc_edge.runtime.media_files import scan_directory


def expand_inputs(names: Iterable[str]) -> tuple[list[str], bool]:
    """Replace each directory in `names` by its images and videos.

    What is skipped is reported on standard error.

    Returns:
        The sources, and whether the command must fail: a directory was unreadable, had nothing
        to read, or held an image or video of an unsupported format.
    """
    sources, has_errors = [], False
    for name in names:
        if not os.path.isdir(name):
            sources.append(name)
            continue
        try:
            media_paths, skipped_entries = scan_directory(Path(name))
        except OSError as error:
            print_error(f"{name}: {error.strerror}")
            has_errors = True
            continue
        for entry in skipped_entries:
            print_error(f"{entry.path}: not read: {entry.reason}")
        if not media_paths:
            print_error(f"{name}: the directory holds no readable images or videos")
        has_errors |= not media_paths or any(entry.is_media for entry in skipped_entries)
        sources += map(str, media_paths)
    return sources, has_errors
