"""Tasks that need the words of images are generators, so that their images can share sessions."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from abc_edge.image.device_array import Array
from abc_edge.runtime.pipelines.base import Pipeline
from abc_edge.runtime.results import Word

T = TypeVar("T")


class SpotRequest(NamedTuple):
    """Its response is the result of `Pipeline.spot_images` for `image`."""

    pipeline: Pipeline
    image: Array
    input_size: int | None = None


Responses = list[list[Word]]
RequestRunner = Callable[[Sequence[SpotRequest]], Responses]
SpotTask = Generator[Sequence[SpotRequest], Responses, T]
"""Yields requests, receives their responses, and returns the task's result."""


def run_requests(requests: Sequence[SpotRequest]) -> Responses:
    """Return the response to each request. Those with equal pipelines run as one batch."""
    groups: dict[Pipeline, list[int]] = {}
    for index, request in enumerate(requests):
        groups.setdefault(request.pipeline, []).append(index)
    responses: dict[int, list[Word]] = {}
    for pipeline, indices in groups.items():
        _, images, input_sizes = zip(*(requests[index] for index in indices), strict=True)
        responses.update(zip(indices, pipeline.spot_images(images, input_sizes), strict=True))
    return [responses[index] for index in range(len(requests))]


def run_tasks(tasks: Sequence[SpotTask[T]], runner: RequestRunner = run_requests) -> list[T]:
    """Run `tasks` to their ends with merged requests, and return the result of each."""
    results: dict[int, T] = {}
    responses: dict[int, Any] = dict.fromkeys(range(len(tasks)))
    while responses:
        pending = {}
        for index, response in responses.items():
            try:
                pending[index] = tasks[index].send(response)
            except StopIteration as stop:
                results[index] = stop.value
        responses = dict(zip(pending, _run_merged(runner, list(pending.values())), strict=True))
    return [results[index] for index in range(len(tasks))]


def _run_merged(runner: RequestRunner, groups: Sequence[Sequence[SpotRequest]]) -> list[Responses]:
    merged = [request for group in groups for request in group]
    responses = iter(runner(merged) if merged else ())
    return [list(islice(responses, len(group))) for group in groups]


class RequestCombiner:
    """A `RequestRunner` for a backend with exclusive sessions, which merges concurrent calls.

    A call never waits for others to arrive. Those that arrive during a batch form the next one.
    """

    def __init__(self) -> None:
        self._condition, self._is_running = threading.Condition(), False
        self._pending: dict[Future[Responses | None], Sequence[SpotRequest]] = {}

    def __call__(self, requests: Sequence[SpotRequest]) -> Responses:
        future: Future[Responses | None] = Future()
        with self._condition:
            self._pending[future] = requests
            self._condition.wait_for(lambda: future.done() or not self._is_running)
            batch = {}
            if not future.done():
                batch, self._pending, self._is_running = self._pending, {}, True
        if batch:
            self._run_batch(batch)
        # After a merged batch has failed, each call runs alone, so only the faulty one raises.
        return future.result() or run_requests(requests)

    def _run_batch(self, batch: dict[Future[Responses | None], Sequence[SpotRequest]]) -> None:
        responses: Sequence[Responses | None] = [None] * len(batch)
        try:
            responses = _run_merged(run_requests, list(batch.values()))
        except Exception:
            if len(batch) == 1:
                raise
        finally:
            with self._condition:
                for future, response in zip(batch, responses, strict=True):
                    future.set_result(response)
                self._is_running = False
                self._condition.notify_all()
