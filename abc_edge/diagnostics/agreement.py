"""The comparison of a backend with the CPU, on generated images of many sizes and word counts."""

import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np

from abc_edge.bench.isolation import Result
from abc_edge.export.verification import DEFAULT_MIN_AGREEMENT, count_matching_words
from abc_edge.graph.model import EdgeModel
from abc_edge.image.resizing import resize_to_fit
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime.backends.base import BackendOptions
from abc_edge.runtime.backends.comparison import compare_with_reference
from abc_edge.runtime.backends.registry import BACKENDS, create_backend
from abc_edge.runtime.results import Word
from abc_edge.runtime.spotter import Spotter


class Case(NamedTuple):
    """The parameters of one generated image."""

    width: int
    height: int
    word_count: int
    quarter_turns: int = 0

    def make_image(self) -> np.ndarray:
        return np.rot90(make_test_image(*self[:3]), self.quarter_turns)


CASES = (
    Case(640, 480, 12),
    Case(9, 5, 0),
    Case(161, 47, 1),
    Case(333, 251, 3),
    Case(640, 360, 0),
    Case(1501, 97, 5),
    Case(203, 999, 9),
    Case(800, 600, 8, quarter_turns=1),
    Case(1280, 720, 33),
    Case(1080, 1920, 20),
    Case(1920, 1080, 100),
    Case(3840, 2160, 48),
)
# The width is a multiple of 6, so that the frame can be uploaded as an image of three channels.
NV12_CASE = Case(330, 96, 2)

# A GPU backend captures its CUDA graphs in the second run, and only replays them in the third.
_RUN_COUNT = 3
_BATCH_SIZE = 6
# One word that is read differently adds this many words to the union.
_MAX_UNMATCHED_WORDS = 2
_MIN_CASE_AGREEMENT = 0.5
_CANDIDATE_THRESHOLD = 0.05


def check_agreement(
    model: str, backend: str, threads: int, size: int | None, cases: Sequence[Sequence[int]]
) -> Result:
    """Compare the words of `backend` with those of `native`, and its layers with the reference."""
    spotter, baseline = (Spotter(model, name, threads, size) for name in (backend, "native"))
    records, faults = [], []
    for case in map(Case._make, cases):
        # After a crash or a timeout, the last line of the log identifies the case.
        print(case, file=sys.stderr, flush=True)
        image = case.make_image()
        matching_count, word_count, case_faults = _compare_on_image(spotter, baseline, image)
        records.append(case._asdict() | {"agreeing": matching_count, "words": word_count})
        faults += [f"{case}: {fault}" for fault in case_faults]
    matching_count, word_count = (sum(r[key] for r in records) for key in ("agreeing", "words"))
    if not word_count or 100 * matching_count < DEFAULT_MIN_AGREEMENT * word_count:
        faults.append(f"only {matching_count} of {word_count} words agree with native")

    print("spot_batch", file=sys.stderr, flush=True)
    faults += _check_batch(spotter, list(map(Case._make, cases[:_BATCH_SIZE])))
    executor = spotter.pipeline.backend
    if BACKENDS[spotter.backend].needs_self_test and isinstance(spotter.model, EdgeModel):
        print("an NV12 frame in device memory", file=sys.stderr, flush=True)
        faults += _check_device_frame(spotter, NV12_CASE.make_image())
    # TensorRT builds further engines to expose its layers, so they are probed only after a fault.
    probe_image = make_test_image() if faults or executor.is_exact else None
    comparison = compare_with_reference(executor, spotter.model, probe_image)
    faults = [*map(str, comparison.faults), *faults]
    images = f"{len(records)} image{'s' * (len(records) > 1)}"
    return {
        "description": spotter.description,
        "summary": f"{matching_count} of {word_count} words agree in {images}",
        "probed_layers": comparison.probed_layer_count,
        "output_error": comparison.output_error,
        "cases": records,
        "faults": faults,
    } | ({"error": faults[0]} if faults else {})


def _compare_on_image(
    spotter: Spotter, baseline: Spotter, image: np.ndarray
) -> tuple[int, int, list[str]]:
    """Return the number of words that both find and that either finds, and the faults."""
    first_run, *other_runs = (spotter(image) for _ in range(_RUN_COUNT))
    matching_count, word_count = count_matching_words(baseline(image), first_run)
    faults = []
    if not _is_agreement_sufficient(matching_count, word_count):
        faults.append(f"only {matching_count} of {word_count} words agree with native")
    if any(_list_texts(words) != _list_texts(first_run) for words in other_runs):
        faults.append("repeated runs give different words")
    model = spotter.pipeline.model
    if spotter.pipeline.backend.is_exact and isinstance(model, EdgeModel):
        # Resized on the host, so that both detectors get the same input.
        size = model.detection.size
        x = model.preprocess(resize_to_fit(np.ascontiguousarray(image), size, size))
        if not np.array_equal(_run_detector(spotter, x), _run_detector(baseline, x)):
            faults.append("the detector's output differs from native's")
    return matching_count, word_count, faults


def _is_agreement_sufficient(matching_count: int, word_count: int) -> bool:
    """Return whether the words of one image agree as far as rounding differences allow."""
    return matching_count >= min(
        _MIN_CASE_AGREEMENT * word_count, word_count - _MAX_UNMATCHED_WORDS
    )


def _check_batch(spotter: Spotter, cases: Sequence[Case]) -> list[str]:
    """Return a fault for each image whose words in one batch differ from those of its own call."""
    images = [case.make_image() for case in cases]
    return [
        f"{case}: spot_batch gives other words than a single call"
        for case, image, words in zip(cases, images, spotter.spot_batch(images), strict=True)
        if not _is_agreement_sufficient(*count_matching_words(spotter(image), words))
    ]


def _check_device_frame(spotter: Spotter, image: np.ndarray) -> list[str]:
    """Return a fault if `image` as NV12 reads differently from device and from host memory."""
    height, width = image.shape[:2]
    planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
    chroma = planes[height:].reshape(2, -1).T.reshape(-1, width)
    frame = np.vstack([planes[:height], chroma])
    # A session of a second backend holds the memory, as a video decoder would.
    options = BackendOptions(spotter.model, allow_self_test=False)
    holder = create_backend(spotter.backend, options)
    with holder.open_session([frame.reshape(len(frame), -1, 3)]) as session:
        session.download(session.images[0])
        interface = {
            "shape": frame.shape,
            "typestr": "|u1",
            "data": (session.images[0].address, True),
        }
        actual = _list_texts(spotter(SimpleNamespace(__cuda_array_interface__=interface), "nv12"))
    expected = _list_texts(spotter(frame, "nv12"))
    return (
        [] if actual == expected else [f"NV12 in device memory: expected {expected}, got {actual}"]
    )


def _list_texts(words: list[Word]) -> list[str]:
    return sorted(word.text for word in words)


def _run_detector(spotter: Spotter, x: np.ndarray) -> np.ndarray:
    """Return the cell and the predictions of each candidate in the detector input `x`."""
    with spotter.pipeline.backend.open_session([x]) as session:
        (output,) = session.detect(session.images, _CANDIDATE_THRESHOLD)
    return np.concatenate([np.hstack(candidates) for candidates in output.candidates])
