"""Video files: complete, truncated and unusual ones."""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from abc_edge import SourceError
from abc_edge.runtime.video.sources.addresses import is_video
from tests.runtime.video.sources.media import (
    CLIP_FRAME_COUNT,
    decode_images,
    make_noise_images,
    open_frames,
    write_video,
)
from tests.support.environment import ROOT, SAMPLE, SAMPLE_TEXTS, get_texts

pytestmark = pytest.mark.unsanitized
SIZED_CONTAINERS = {
    "mkv": {},
    "webm": {"codec": "libvpx"},
    "mp4": {"container_options": {"movflags": "faststart"}},
    "mov": {},
    "avi": {"codec": "mpeg4"},
    "flv": {},
    "wmv": {"codec": "wmv2"},
}


def truncate(path, fraction):
    data = path.read_bytes()
    path.write_bytes(data[: int(fraction * len(data))])


def list_reader_threads():
    return [thread for thread in threading.enumerate() if thread.name == "abc_edge source"]


def test_slow_consumer_receives_every_frame_of_a_file(spotter, clip):
    events, results = [], []
    for result in spotter.stream(clip, on_event=events.append):
        results.append(result)
        time.sleep(0.05 * (result.frame < 6))
    indices = np.arange(CLIP_FRAME_COUNT)
    assert [result.frame for result in results] == list(indices) and not results[-1].dropped
    np.testing.assert_allclose([result.time for result in results], indices / 30, 0, 1e-3)
    assert get_texts(results[-1].words) == SAMPLE_TEXTS
    counts = Counter(event.kind for event in events)
    assert counts["appeared"] == counts["left"] >= len(SAMPLE_TEXTS) and counts["ended"] == 1
    assert [event for result in results for event in result.events] == events[:-1]


def test_breaking_out_of_the_loop_stops_the_reader_thread(spotter, clip):
    other_threads = set(list_reader_threads())
    for _ in spotter.stream(clip):
        (thread,) = set(list_reader_threads()) - other_threads
        break
    thread.join(30)
    assert not thread.is_alive()


def test_invalid_files_are_reported_and_the_others_are_read(cli, clip, tmp_path):
    truncate(write_video(tmp_path / "cut.mkv", make_noise_images(30)), 0.5)
    (tmp_path / "text.mkv").write_text("no video\n" * 99)
    paths = [tmp_path / name for name in ("absent.mp4", "text.mkv", "cut.mkv")]
    status, stdout, stderr = cli("spot", *paths, clip, SAMPLE, "--json", "--size", 64)
    indices = [json.loads(line)["frame"] for line in stdout.splitlines()]
    assert status == 1 and indices[-CLIP_FRAME_COUNT - 1 :] == [*range(CLIP_FRAME_COUNT), None]
    causes = ["No such", "not a video", "truncated"]
    for line, path, cause in zip(stderr.splitlines(), paths, causes, strict=True):
        assert path.name in line and cause in line


@pytest.mark.parametrize("fraction", [0.5, 0.9])
@pytest.mark.parametrize("suffix", SIZED_CONTAINERS)
def test_truncated_file_raises_and_complete_file_does_not(tmp_path, suffix, fraction):
    path = write_video(tmp_path / f"a.{suffix}", make_noise_images(20), **SIZED_CONTAINERS[suffix])
    assert len(decode_images(path)) == 20
    truncate(path, fraction)
    with pytest.raises(SourceError, match=f"truncated: the file has {path.stat().st_size} of"):
        decode_images(path)


def test_truncated_gif_raises(tmp_path):
    path = write_video(tmp_path / "a.gif", make_noise_images(5), "gif")
    assert len(decode_images(path)) == 5
    truncate(path, 0.5)
    with pytest.raises(SourceError, match="truncated"):
        decode_images(path)


@pytest.mark.parametrize("suffix", ["mkv", "avi", "flv", "ts", "mp4"])
def test_interrupted_recording_is_not_damaged(tmp_path, suffix):
    path, options = tmp_path / f"a.{suffix}", {"flush_packets": "1"}
    if suffix == "mp4":
        options["movflags"] = "frag_keyframe+empty_moov"
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream("libx264", 10, {"g": "5", "tune": "zerolatency"})
        stream.codec_context.width, stream.codec_context.height = 256, 192
        for image in make_noise_images(40, 192, 256):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        unfinished = path.read_bytes()
    path.write_bytes(unfinished[:-1000])
    assert len(decode_images(path)) >= 30


def test_corrupt_packets_within_a_file_raise_after_the_other_frames(tmp_path):
    path = write_video(tmp_path / "a.mp4", make_noise_images(30))
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 5000] = b"\xff" * 5000
    path.write_bytes(data)
    frames = []
    with pytest.raises(SourceError, match="damaged"):
        frames.extend(open_frames(path))
    assert len(frames) >= 20


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_long_last_frame_is_not_damage(tmp_path, suffix):
    with av.open(str(tmp_path / f"a.{suffix}"), "w") as container:
        stream = container.add_stream("mpeg4", 10, width=64, height=48)
        for index, image in enumerate(make_noise_images(10)):
            (packet,) = stream.encode(av.VideoFrame.from_ndarray(image, "bgr24"))
            packet.duration = 30 if index == 9 else 1
            container.mux(packet)
    assert len(decode_images(tmp_path / f"a.{suffix}")) == 10


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_transport_stream_may_start_between_keyframes(tmp_path, codec):
    options = {"g": "30"} | ({"x265-params": "log-level=none"} if codec == "libx265" else {})
    path = write_video(tmp_path / "a.ts", make_noise_images(90), codec, codec_options=options)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 10 * 188 :])
    times = [frame.timestamp for frame in open_frames(path)]
    assert len(times) >= 55 and times[0] == pytest.approx(0)


def test_time_increases_across_concatenated_recordings(tmp_path):
    path = write_video(tmp_path / "a.ts", make_noise_images(20))
    path.write_bytes(2 * path.read_bytes())
    times = [frame.timestamp for frame in open_frames(path)]
    np.testing.assert_allclose(times, np.arange(40) / 10, atol=1e-6)


def test_shared_cases_end_as_expected(cli, shared):
    status, stdout, stderr = cli("spot", shared / "cases" / "long-last-frame.mp4", "--json")
    words = json.loads(stdout.splitlines()[-1])["words"]
    assert (status, stderr) == (0, "") and {word["text"] for word in words} == {"FIRST", "123"}
    status, _, stderr = cli("spot", shared / "cases" / "truncated.mkv")
    assert status == 1 and "truncated.mkv: truncated" in stderr
    assert len(decode_images(shared / "cases" / "card.gif")) == 1


def test_transparent_gif_is_flattened(tmp_path):
    image = Image.new("P", (64, 48), 0)
    image.putpalette([1, 1, 1, 0, 0, 0])
    image.paste(1, (0, 0, 8, 8))
    image.save(tmp_path / "a.gif", transparency=0)
    (actual,) = decode_images(tmp_path / "a.gif")
    assert actual[:8, :8].max() == 0 and actual[8:].min() == 255


@pytest.mark.parametrize(("suffix", "format_name"), [("264", "h264"), ("265", "hevc")])
def test_raw_stream_is_a_video_with_increasing_times(tmp_path, suffix, format_name):
    path = tmp_path / f"a.{suffix}"
    write_video(path, make_noise_images(12), f"libx{suffix}", format=format_name)
    assert is_video(str(path))
    times = [frame.timestamp for frame in open_frames(path)]
    np.testing.assert_allclose(times, np.arange(12) / 10, atol=1e-3)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_display_matrix_matches_ffmpeg_convention(tmp_path, quarter_turns, is_mirrored):
    stored = cv2.resize(make_noise_images(1, 3, 4)[0], (64, 48))
    # FFmpeg's counterclockwise rotation, then a horizontal flip, as a 16.16 fixed-point matrix.
    cosine, sine = [(1, 0), (0, 1), (-1, 0), (0, -1)][quarter_turns]
    sign = -1 if is_mirrored else 1
    matrix = np.array([sign * cosine, -sine, 0, sign * sine, cosine, 0, 0, 0, 2**14]) << 16
    path = write_video(tmp_path / "a.mov", [stored], codec_options={"crf": "1"})
    data = bytearray(path.read_bytes())
    offset = data.rindex(b"tkhd") + 44
    data[offset : offset + 36] = matrix.astype(">i4").tobytes()
    path.write_bytes(data)
    expected = np.rot90(stored, quarter_turns)[:, ::sign]
    (actual,) = decode_images(path)
    assert actual.shape == expected.shape and cv2.absdiff(actual, expected.copy()).mean() < 5
    if not is_mirrored:
        with av.open(str(path)) as container:
            assert next(container.decode()).rotation % 360 == 90 * quarter_turns


def test_exif_orientation_of_motion_jpeg_is_applied(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(make_noise_images(1)[0]).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.mjpeg").write_bytes(3 * (tmp_path / "a.jpg").read_bytes())
    assert [image.shape for image in decode_images(tmp_path / "a.mjpeg")] == [(64, 48, 3)] * 3


@pytest.mark.parametrize(
    ("ratio", "expected_shape"), [(Fraction(2), (48, 128, 3)), (Fraction(3, 4), (64, 64, 3))]
)
def test_sample_aspect_ratio_is_applied_and_saved(cli, tmp_path, ratio, expected_shape):
    def set_ratio(stream):
        stream.codec_context.sample_aspect_ratio = ratio

    path = write_video(tmp_path / "a.mp4", make_noise_images(2), configure=set_ratio)
    assert decode_images(path)[0].shape == expected_shape
    assert cli("spot", path, "--save", tmp_path / "b.mp4")[0] == 0
    assert decode_images(tmp_path / "b.mp4")[0].shape == expected_shape


def test_bt709_is_decoded_with_its_own_matrix(tmp_path):
    red_planes = np.repeat(np.uint8([63, 102, 240]), [4096, 1024, 1024]).reshape(96, 64)
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "1"}, width=64, height=64)
        stream.codec_context.colorspace = 1
        frame = av.VideoFrame.from_ndarray(red_planes, "yuv420p")
        container.mux(stream.encode(frame) + stream.encode(None))
    np.testing.assert_allclose(decode_images(tmp_path / "a.mp4")[0][9, 9], (0, 0, 255), atol=3)


@pytest.mark.parametrize("suffix", ["mkv", "avi", "mp4"])
def test_metadata_that_is_not_utf8_is_ignored(tmp_path, suffix):
    def set_titles(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "TITLE"

    path = write_video(tmp_path / f"a.{suffix}", make_noise_images(2), "mpeg4", set_titles)
    path.write_bytes(path.read_bytes().replace(b"TITLE", b"caf\xe9\xff"))
    assert len(decode_images(path)) == 2


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm"])
def test_save_option_writes_annotated_frames(cli, clip, tmp_path, suffix):
    status, stdout, _ = cli("spot", clip, "--save", tmp_path / f"a.{suffix}", "--frames", 5)
    assert status == 0 and "appeared: COFFEE" in stdout and "left: COFFEE" in stdout
    images = decode_images(tmp_path / f"a.{suffix}")
    outline_mask = cv2.inRange(images[-1], (30, 200, 0), (140, 255, 120))
    assert len(images) == 5 and np.count_nonzero(outline_mask) > 1000


def test_save_option_refuses_the_input_and_an_image_suffix(cli, clip, tmp_path):
    original = clip.read_bytes()
    status, _, stderr = cli("spot", clip, "--save", clip)
    assert status == 1 and "input" in stderr and clip.read_bytes() == original
    status, _, stderr = cli("spot", clip, "--save", tmp_path / "a.jpg")
    assert status == 1 and ".mp4" in stderr


def test_demos_annotate_a_video_and_log_its_events(clip, tmp_path):
    def run_demo(name, *arguments):
        return subprocess.check_output([sys.executable, ROOT / "demos" / name, *arguments])

    run_demo("annotate_video.py", clip, tmp_path / "a.mp4")
    assert len(decode_images(tmp_path / "a.mp4")) == CLIP_FRAME_COUNT
    events = [json.loads(line) for line in run_demo("log_events.py", clip, clip).splitlines()]
    counts = Counter((event["source"], event["kind"]) for event in events)
    for source in (str(clip), f"{clip} (2)"):
        assert counts[source, "appeared"] >= len(SAMPLE_TEXTS) and counts[source, "ended"] == 1
