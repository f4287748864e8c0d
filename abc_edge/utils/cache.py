"""The cache of machine-specific builds: engines, compiled kernels and backend selections."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from abc_edge.errors import BackendError

CACHE_VARIABLE = "ABC_EDGE_CACHE"


def get_cache_directory() -> Path:
    """Return the cache directory, which may not exist yet."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "abc_edge"
    return Path(os.path.expanduser(os.environ.get(CACHE_VARIABLE) or default))


@contextmanager
def lock_cache_entry(entry: Path) -> Iterator[None]:
    """Hold an inter-process lock on `entry`, so that only one process builds it."""
    from filelock import FileLock  # Deferred: it imports asyncio, which slows start-up.

    lock = FileLock(entry.with_name(f"{entry.name}.lock"))
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise BackendError(
            f"cannot write to {entry.parent} ({error.strerror}): "
            f"set {CACHE_VARIABLE} to a writable directory"
        ) from error
    try:
        yield
    finally:
        lock.release()
