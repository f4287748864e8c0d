"""Stages that need a network are generators, so that several images can share each call to it."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from abc_edge.image.device_array import Array
from abc_edge.runtime.backends.base import Session

T = TypeVar("T")


@dataclass(frozen=True)
class DetectRequest:
    """Its response is one `DetectorOutput` for each input."""

    inputs: Sequence[Array]
    threshold: float


@dataclass(frozen=True)
class RecognizeRequest:
    """Its response is the logits (steps, classes) of each outline."""

    image: Array
    outlines: np.ndarray
    widths: Sequence[int]


Stage = Generator[DetectRequest | RecognizeRequest, list[Any], T]
"""Yields requests, receives their responses, and returns the stage's result."""


def run_stages(session: Session[Any], stages: Sequence[Stage[T]]) -> list[T]:
    """Run `stages` to their ends with merged requests, and return the result of each."""
    results: dict[int, T] = {}
    detecting: dict[int, DetectRequest] = {}
    recognizing: dict[int, RecognizeRequest] = {}

    def resume_stage(index: int, response: Any) -> None:
        try:
            request = stages[index].send(response)
        except StopIteration as stop:
            results[index] = stop.value
            return
        if isinstance(request, DetectRequest):
            detecting[index] = request
        else:
            recognizing[index] = request

    for index in range(len(stages)):
        resume_stage(index, None)
    while detecting or recognizing:
        if detecting:
            counts = {index: len(request.inputs) for index, request in detecting.items()}
            outputs = iter(_detect(session, [detecting.pop(index) for index in counts]))
        else:
            counts = {index: len(request.widths) for index, request in recognizing.items()}
            outputs = iter(_recognize(session, [recognizing.pop(index) for index in counts]))
        for index, count in counts.items():
            resume_stage(index, list(islice(outputs, count)))
    return [results[index] for index in range(len(stages))]


def _detect(session: Session[Any], requests: Sequence[DetectRequest]) -> list[Any]:
    inputs = [image for request in requests for image in request.inputs]
    return session.detect(inputs, min(request.threshold for request in requests))


def _recognize(session: Session[Any], requests: Sequence[RecognizeRequest]) -> list[Any]:
    return session.recognize(
        [request.image for request in requests],
        np.concatenate([request.outlines for request in requests]),
        [width for request in requests for width in request.widths],
        np.repeat(np.arange(len(requests)), [len(request.widths) for request in requests]),
    )
