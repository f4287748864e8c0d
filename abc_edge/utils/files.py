"""Atomic file writes."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block raises nothing.

    The data is synced to disk before the rename, so after a crash or a full disk `path` holds
    either its old content or all of the new. A replaced file keeps its permissions.

    Raises:
        OSError: with `filename` set to `path`, if the temporary file cannot be written or renamed.
    """
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield temporary_path
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        # `path` may not exist, and FAT file systems have no permissions.
        with suppress(OSError):
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    except OSError as error:
        if error.filename is not None and str(error.filename) != str(temporary_path):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        # On a read-only file system `unlink` fails too, which must not hide the first error.
        with suppress(OSError):
            temporary_path.unlink()
