"""Decoded training images, memory-mapped from a directory."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from abc_edge.image.io import read_image
from abc_edge.image.resizing import halve_image
from abc_edge.utils.files import write_atomically


@dataclass(frozen=True)
class ImageCache:
    directory: Path

    def load_image(self, path: Path, level: int = 0) -> np.ndarray:
        """Return the read-only BGR image, halved `level` times by `halve_image`."""

        def decode_image() -> np.ndarray:
            return halve_image(self.load_image(path, level - 1)) if level else read_image(path)

        return self.load_array(path, level, decode_image)

    def load_array(self, path: Path, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return the read-only result of `compute`, which depends on the file `path` and `key`."""
        status = path.stat()
        digest = hashlib.sha1(repr((path, status.st_size, status.st_mtime_ns, key)).encode())
        entry = self.directory / f"{digest.hexdigest()}.npy"
        if not entry.exists():
            self._write_entry(entry, np.ascontiguousarray(compute()))
        return np.asarray(np.load(entry, mmap_mode="r"))

    def _write_entry(self, entry: Path, array: np.ndarray) -> None:
        # On a full disk, `np.save` loses the errno, and a writable memory map raises SIGBUS.
        self.directory.mkdir(parents=True, exist_ok=True)
        with write_atomically(entry) as temporary_path, temporary_path.open("wb") as file:
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
            file.write(array.tobytes())
