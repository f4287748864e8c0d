"""VideoWriter: formats, existing files and write errors."""

import resource
import warnings
from contextlib import contextmanager

import av
import numpy as np
import pytest

from abc_edge import ImageError, OptionError, Result, VideoWriter

pytestmark = pytest.mark.unsanitized
SUFFIXES = ["mp4", "mov", "mkv", "webm"]


def write_noise(writer, frame_count, source="camera"):
    images = np.random.default_rng(0).integers(0, 256, (frame_count, 65, 97, 3), np.uint8)
    for index, image in enumerate(images):
        writer.write(Result(source, index, index / 30, image, [], [], 0, 0.0, 30.0))


def count_frames(path):
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0))


@contextmanager
def limit_file_size(byte_count):
    """Make larger writes fail with EFBIG, as they fail with ENOSPC on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "a.mp4"
    path.write_bytes(b"previous")
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_is_written_without_warnings(tmp_path, suffix, caplog):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with VideoWriter(tmp_path / f"a.{suffix}") as writer:
            write_noise(writer, 5)
    assert count_frames(tmp_path / f"a.{suffix}") == 5 and not caplog.records
    with pytest.raises(ImageError, match="closed"):
        write_noise(writer, 1)


def test_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(OptionError, match=r"a\.jpg: expected a video suffix"):
        VideoWriter(tmp_path / "a.jpg")


def test_existing_file_is_refused_by_default(existing_path):
    with pytest.raises(OptionError, match=r"a\.mp4 exists.*overwrite=True"):
        VideoWriter(existing_path)
    assert existing_path.read_bytes() == b"previous"


def test_file_created_before_the_first_frame_is_refused(tmp_path):
    with VideoWriter(tmp_path / "a.mp4") as writer, pytest.raises(OptionError, match="exists"):
        (tmp_path / "a.mp4").write_bytes(b"previous")
        write_noise(writer, 1)
    assert (tmp_path / "a.mp4").read_bytes() == b"previous"


def test_overwrite_never_replaces_the_source(existing_path):
    with pytest.raises(OptionError, match="being read"):
        write_noise(VideoWriter(existing_path, overwrite=True), 1, str(existing_path))
    assert existing_path.read_bytes() == b"previous"


def test_overwrite_replaces_the_file_only_on_close(existing_path, tmp_path):
    with VideoWriter(existing_path, overwrite=True) as writer:
        write_noise(writer, 100)
        (partial_path,) = tmp_path.glob("a.*.partial.mp4")
        assert count_frames(partial_path) >= 60 and existing_path.read_bytes() == b"previous"
    assert count_frames(existing_path) == 100 and list(tmp_path.iterdir()) == [existing_path]


def test_exception_in_the_block_keeps_both_videos(existing_path, tmp_path, caplog):
    with pytest.raises(ValueError), VideoWriter(existing_path, overwrite=True) as writer:
        write_noise(writer, 3)
        raise ValueError
    (partial_path,) = tmp_path.glob("a.*.partial.mp4")
    assert existing_path.read_bytes() == b"previous" and count_frames(partial_path) == 3
    assert partial_path.name in caplog.text


@pytest.mark.parametrize("frame_count", [10, 100], ids=["on_close", "on_write"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_error_keeps_the_previous_file_and_names_the_cause(tmp_path, suffix, frame_count):
    path = tmp_path / f"a.{suffix}"
    path.write_bytes(b"previous")
    with (
        pytest.raises(ImageError, match=rf"a\.{suffix}: cannot be written: File too large"),
        limit_file_size(4000),
        VideoWriter(path, overwrite=True) as writer,
    ):
        write_noise(writer, frame_count)
    assert path.read_bytes() == b"previous" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_colors_survive_encoding_and_are_tagged(tmp_path, suffix):
    image = np.full((48, 64, 3), (20, 40, 230), np.uint8)
    with VideoWriter(tmp_path / f"a.{suffix}") as writer:
        writer.write(Result("camera", 0, 0.0, image, [], [], 0, 0.0, 30.0))
    with av.open(str(tmp_path / f"a.{suffix}")) as container:
        frame = next(container.decode(video=0))
    assert frame.colorspace in (5, 6)  # The two identifiers of BT.601.
    np.testing.assert_allclose(frame.to_ndarray(format="bgr24"), image, atol=5)
