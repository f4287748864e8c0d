"""What GPU sessions share: few waits, and images that stay on the device."""

import gc
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from abc_edge import ImageError, Spotter
from abc_edge.bezier import fit_box
from abc_edge.image.device_array import wrap_cuda_array
from abc_edge.image.resizing import plan_padding
from abc_edge.runtime.backends.base import Backend, BackendOptions
from abc_edge.runtime.backends.native import open_native
from abc_edge.runtime.media_files import read_frames
from tests.runtime.backends.color_model import make_color_model
from tests.support.clips import write_clip
from tests.support.environment import require_module


def make_detecting_model():
    """Return the color model with a head whose every cell predicts a word of 24x8 pixels."""
    model = make_color_model()
    *layers, head = model.detector
    multipliers = head.multipliers / 16
    bias = np.array([2.2, 0, *fit_box(-1.5, -0.5, 1.5, 0.5).ravel()]) / multipliers
    head = head.replace(bias=bias.astype(np.int32), multipliers=multipliers)
    return replace(model, detector=(*layers, head))


MODEL = make_detecting_model()


class Harness(NamedTuple):
    backend: Backend
    take_wait_count: Callable[[], int] | None
    """Returns and resets the count. It is None on a GPU."""
    take_launch_count: Callable[[], int] | None = None
    """The same for the launches of both networks: CUDA kernels, or TensorRT engines."""


EMULATED_DEVICES = ["cuda-emulated", pytest.param("tensorrt-mock", marks=pytest.mark.unsanitized)]
emulated = pytest.mark.parametrize("harness", EMULATED_DEVICES, indirect=True)


def make_cuda_harness(monkeypatch):
    backend, counts = open_cuda(monkeypatch, True), Counter()
    session_type = require_module("abc_edge.runtime.backends.cuda")._CudaSession

    def take_count(name):
        counts.update(backend.device.take_counts())
        return counts.pop(name)

    def exclude_launch(method):
        return lambda *arguments: counts.subtract(["launches"]) or method(*arguments)

    for name in ("resize", "rotate"):
        monkeypatch.setattr(session_type, name, exclude_launch(getattr(session_type, name)))
    return Harness(backend, partial(take_count, "waits"), partial(take_count, "launches"))


def open_cuda(monkeypatch, is_emulated):
    extension = require_module("abc_edge._cuda")
    cuda = require_module("abc_edge.runtime.backends.cuda")
    monkeypatch.setattr(cuda, "open_device", lambda: extension.Device(is_emulated))
    return cuda.CudaBackend(BackendOptions(MODEL))


def open_tensorrt():
    return require_module("abc_edge.runtime.backends.tensorrt.backend").TensorRtBackend(
        BackendOptions(MODEL)
    )


@pytest.fixture(
    params=[
        *EMULATED_DEVICES,
        pytest.param("cuda-gpu", marks=pytest.mark.gpu),
        pytest.param("tensorrt-gpu", marks=pytest.mark.gpu),
    ]
)
def harness(request, monkeypatch):
    if request.param == "cuda-emulated":
        yield make_cuda_harness(monkeypatch)
    elif request.param == "tensorrt-mock":
        request.getfixturevalue("empty_cache")
        require_module("cuda")
        calls = require_module("tests.support.mock_gpu").install_mocks(monkeypatch).calls
        blocking = "cuStreamSynchronize", "cuCtxSynchronize", "cuMemFree"
        backend = open_tensorrt()
        yield Harness(
            backend,
            lambda: sum(calls.pop(name, 0) for name in blocking),
            lambda: sum(calls.pop(f"run {name}", 0) for name in MODEL.graphs),
        )
        # pytest still references the backend, whose buffers must be freed through the mock.
        vars(backend).clear()
        gc.collect()
    else:
        request.getfixturevalue("gpu")
        is_cuda = request.param == "cuda-gpu"
        yield Harness(open_cuda(monkeypatch, False) if is_cuda else open_tensorrt(), None)


def make_images(count, height=40, width=70):
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 256, (count, height // 4, width // 4, 3), np.uint8)
    return [cv2.resize(image, (width, height)) for image in noise]


def make_cuda_array(address, shape, **interface):
    interface |= {"shape": shape, "typestr": "|u1", "data": (address, True)}
    return SimpleNamespace(__cuda_array_interface__=interface)


def run_frames(backend, images, widths):
    """Return the detector's predictions for each image, and the logits for each of `widths`."""
    outlines = np.array([fit_box(1, 2 + i % 9, 36, 20 + i % 7) for i in range(len(widths))])
    with backend.open_session(images) as session:
        rotated = [session.rotate(image, 1) for image in session.images]
        levels = [session.resize(x, plan_padding(*x.shape[1::-1], 32)) for x in rotated]
        predictions = [output.candidates[0].predictions for output in session.detect(levels, 0)]
        source_indices = np.arange(len(widths)) % len(images)
        return predictions, session.recognize(rotated, outlines, widths, source_indices)


def assert_outputs_are_close(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        assert actual_array.shape == expected_array.shape
        assert np.abs(actual_array - expected_array).mean() < 0.02 * expected_array.std()


def test_batch_of_images_matches_native_calls_on_single_images(harness):
    images, widths = make_images(3), [50, 12, 258, 50, 20, 130, 12]
    predictions, logits = run_frames(harness.backend, images, widths)
    native = open_native(BackendOptions(MODEL))
    for index, image in enumerate(images):
        expected_predictions, expected_logits = run_frames(native, [image], widths)
        assert_outputs_are_close([predictions[index]], expected_predictions)
        assert_outputs_are_close(logits[index::3], expected_logits[index::3])
    assert_outputs_are_close(run_frames(native, images, widths)[1], logits)


def test_session_waits_once_for_candidates_and_once_for_logits(harness):
    arguments = harness.backend, make_images(2), [12, 50, 20, 130] * 2
    # The first sessions allocate buffers.
    run_frames(*arguments), run_frames(*arguments)
    if harness.take_wait_count:
        harness.take_wait_count()
        run_frames(*arguments)
        assert harness.take_wait_count() == 2


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_rotation_equals_numpy(harness, quarter_turns):
    (image,) = make_images(1, 9, 14)
    with harness.backend.open_session([image]) as session:
        actual = session.download(session.rotate(session.images[0], quarter_turns))
    assert np.array_equal(actual, np.rot90(image, quarter_turns))


@pytest.mark.parametrize("width", [36, 22])
def test_nv12_frame_with_padded_rows_matches_opencv(harness, width):
    frame = np.random.default_rng(0).integers(0, 256, (30, 36), np.uint8)
    with harness.backend.open_session([frame.reshape(30, 12, 3)]) as session:
        array = make_cuda_array(session.images[0].address, (30, width), strides=(36, 1))
        actual = session.download(session.convert_nv12(wrap_cuda_array(array, "nv12")))
    expected = cv2.cvtColor(frame[:, :width], cv2.COLOR_YUV2BGR_NV12).astype(int)
    np.testing.assert_allclose(actual, expected, atol=0 if harness.backend.is_exact else 1)


@pytest.mark.parametrize(("stream", "expected_wait_count"), [(1, 0), (None, 1)])
def test_only_a_cuda_array_without_a_stream_blocks_the_host(harness, stream, expected_wait_count):
    frame = np.full((30, 12, 3), 128, np.uint8)
    with harness.backend.open_session([frame, frame]) as session:
        session.download(session.images[1])
        address = session.images[1].address
    arrays = [wrap_cuda_array(make_cuda_array(address, (30, 36), stream=stream), "nv12")]
    for _ in range(2):
        if harness.take_wait_count:
            harness.take_wait_count()
        with harness.backend.open_session(arrays) as session:
            wait_count = harness.take_wait_count() if harness.take_wait_count else None
            actual = session.download(session.images[0])
    assert actual.shape == (20, 36, 3) and (actual == 130).all()
    assert wait_count in (expected_wait_count, None)


@pytest.mark.parametrize(
    ("shape", "strides"),
    [((31, 36), None), ((30, 35), None), ((30, 36, 3), None), ((30, 36), (72, 2)), ((30,), None)],
)
def test_invalid_nv12_array_is_rejected(shape, strides):
    with pytest.raises(ImageError, match=r"height x 1\.5, even width"):
        wrap_cuda_array(make_cuda_array(256, shape, strides=strides), "nv12")


@emulated
def test_images_share_the_launches_of_both_networks(harness):
    launch_counts = []
    for count in (1, 5):
        with harness.backend.open_session(make_images(count, 32, 64)) as session:
            harness.take_launch_count()
            session.detect(session.images, 0.5)
            outlines = np.array([fit_box(0, 0, 60, 20)] * count)
            session.recognize(session.images, outlines, [50] * count, np.arange(count))
            launch_counts.append(harness.take_launch_count())
    assert launch_counts == [5 if harness.backend.name == "cuda" else 2] * 2


@pytest.fixture
def device_spotter(harness, monkeypatch):
    monkeypatch.setattr("abc_edge.runtime.spotter.open_backend", lambda *_: harness.backend)
    with Spotter(MODEL, size=32) as spotter:
        yield spotter


def count_work(harness, function):
    """Return the waits and the network launches of the last of three calls to `function`."""
    for _ in range(3):
        harness.take_wait_count(), harness.take_launch_count()
        function()
    return harness.take_wait_count(), harness.take_launch_count()


@emulated
def test_batch_and_cameras_take_the_waits_and_launches_of_one_frame(
    harness, device_spotter, monkeypatch, tmp_path
):
    monkeypatch.setattr("abc_edge.runtime.video.stream._MAX_DELIVERY_DELAY", 1000)
    write_clip(tmp_path / "clip.mp4", make_images(1, 16, 32))
    (frame,) = read_frames(str(tmp_path / "clip.mp4"), 1)
    expected = count_work(harness, lambda: device_spotter(frame))
    assert expected[0] >= 2
    assert count_work(harness, lambda: device_spotter.spot_batch([frame] * 3)) == expected

    def read_cameras():
        with device_spotter.stream([tmp_path / "clip.mp4"] * 4) as stream:
            for reader in stream._readers:
                reader.thread.join()
            assert len(list(stream)) == 4

    # The first batch has one frame, because the consumer's speed is not yet known.
    assert count_work(harness, read_cameras) == tuple(2 * count for count in expected)


@emulated
def test_trackers_of_several_threads_share_a_session(harness, device_spotter):
    (frame,), combiner = make_images(1, 16, 32), device_spotter._run_requests

    def track_frame():
        device_spotter.create_tracker().update(frame, 0)

    def track_on_threads():
        with ThreadPoolExecutor(4) as executor:
            # The first thread blocks on the session, and the others arrive in the meantime.
            with harness.backend.open_session([]):
                futures = [executor.submit(track_frame) for _ in range(4)]
                deadline = time.monotonic() + 10
                while len(combiner._pending) < 3 and time.monotonic() < deadline:
                    time.sleep(0.001)
            assert [future.result() for future in futures] == [None] * 4

    expected = tuple(2 * count for count in count_work(harness, track_frame))
    assert count_work(harness, track_on_threads) == expected


@pytest.mark.unsanitized
def test_cuda_separates_one_wide_crop_from_many_narrow_ones(monkeypatch):
    backend, images = open_cuda(monkeypatch, True), make_images(2)
    widths, counts = [*[6] * 150, 1026, *[6] * 150], []
    for case in (widths[:150], widths, widths):
        logits = run_frames(backend, images, case)[1]
        counts.append(backend.device.take_counts())
    assert counts[2]["waits"] == 2 and counts[2]["blocks"] < 3 * counts[0]["blocks"]
    expected = run_frames(open_native(BackendOptions(MODEL)), images, widths)[1]
    assert_outputs_are_close(logits, expected)
