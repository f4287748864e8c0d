"""Reuse of device buffers and execution contexts between frames."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Protocol, TypeVar, cast

# Above either limit, the resources that the last session did not use are freed.
MAX_CACHED_BYTES, MAX_CACHED_COUNT = 2**29, 1024


class _Resource(Protocol):
    size: int


ResourceT = TypeVar("ResourceT", bound=_Resource)


class ResourceCache:
    """Returns the same resource for the n-th request of a key in every session.

    Device addresses therefore repeat between frames, which a recorded CUDA graph requires.
    """

    def __init__(self) -> None:
        self._resources: dict[tuple[Hashable, int], _Resource] = {}
        self._request_counts: Counter[Hashable] = Counter()

    def acquire(self, key: Hashable, create: Callable[[], ResourceT]) -> ResourceT:
        """Return a resource for `key` that this session has not used yet."""
        slot = key, self._request_counts[key]
        self._request_counts[key] += 1
        if slot not in self._resources:
            self._resources[slot] = create()
        return cast(ResourceT, self._resources[slot])

    def begin_session(self) -> None:
        """Make all resources available again, and evict the unused ones if over a limit."""
        size = sum(resource.size for resource in self._resources.values())
        if size > MAX_CACHED_BYTES or len(self._resources) > MAX_CACHED_COUNT:
            self._resources = {
                (key, index): resource
                for (key, index), resource in self._resources.items()
                if index < self._request_counts[key]
            }
        self._request_counts.clear()
