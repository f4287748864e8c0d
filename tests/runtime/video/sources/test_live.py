"""Live streams from a real RTSP server and over TCP: freshness, loss and interruption."""

import json
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np
import pytest

from abc_edge import SourceError, SourceTimeoutError
from tests.runtime.video.sources.media import (
    CLIP_FRAME_COUNT,
    decode_images,
    open_frames,
    write_video,
)
from tests.support.environment import get_texts
from tests.support.loopback_servers import serve_tcp
from tests.support.rtsp_camera import find_free_port

pytestmark = pytest.mark.unsanitized


def consume_slowly(stream, delay):
    for result in stream:
        yield result
        time.sleep(delay)


def test_slow_consumer_receives_the_newest_frame_and_a_drop_count(spotter, create_camera, clip):
    with create_camera() as camera, spotter.stream(camera.url) as stream:
        *_, result = islice(consume_slowly(stream, 0.3), 6)
    assert np.array_equal(result.image, decode_images(clip)[result.frame % CLIP_FRAME_COUNT])
    assert result.frame > 25 and result.dropped == result.frame - 5
    assert "COFFEE" in get_texts(result.words) and result.source.startswith("rtsp://***@127")


def test_stalled_decoder_skips_the_backlog(tmp_path):
    images = [np.full((48, 64, 3), 2 * index, np.uint8) for index in range(100)]
    options = {"tune": "zerolatency", "qp": "0"}
    data = write_video(tmp_path / "a.flv", images, codec_options=options).read_bytes()
    has_first_frame = threading.Event()

    def send_in_two_bursts(connection):
        connection.sendall(data[: len(data) * 3 // 4])
        has_first_frame.wait(30)
        connection.sendall(data[len(data) * 3 // 4 :])

    # Without its metadata, the stream has no duration.
    data = data.replace(b"duration", b"ignored_")
    with (
        serve_tcp(send_in_two_bursts) as address,
        closing(open_frames(f"tcp://{address}")) as frames,
    ):
        first = next(frames)
        (demuxer,) = [t for t in threading.enumerate() if t.name == "abc_edge demuxer"][-1:]
        has_first_frame.set()
        demuxer.join(30)
        (last,) = frames
    assert last.get_image().mean() == pytest.approx(2 * 99, abs=3)
    assert first.skipped_count + last.skipped_count == 98


def test_lost_stream_is_reported_and_reconnected(spotter, create_camera, caplog):
    events = []

    def restart_after_loss(event):
        events.append(event)
        if event.kind == "lost":
            threading.Timer(0.6, camera.start).start()

    with (
        create_camera() as camera,
        spotter.stream(camera.url, on_event=restart_after_loss) as stream,
    ):
        *_, before = islice(stream, 12)
        camera.stop()
        after = next(r for r in stream if "reconnected" in [event.kind for event in r.events])
    kinds = [event.kind for event in events]
    assert kinds.count("lost") == 1 and after.frame > before.frame
    kinds_before_loss = Counter(kinds[: kinds.index("lost")])
    assert kinds_before_loss["left"] == kinds_before_loss["appeared"] > 5
    assert not {word.track for word in before.words} & {word.track for word in after.words}
    assert "the stream stopped" in caplog.text and "s3cr" not in caplog.text + repr(events)


def test_timeout_disconnection_and_wrong_password_are_distinct(spotter, create_camera, capfd):
    def catch_error(url, on_result=lambda: None, timeout=10):
        with pytest.raises(SourceError) as caught:
            for _ in spotter.stream(url, timeout=timeout, reconnect=0):
                on_result()
        output = "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])
        assert "admin" not in output and "r%40t" not in output
        return caught.value

    with create_camera() as camera:
        assert "401" in str(catch_error(camera.url.replace("s3cr", "other")))
        assert type(catch_error(camera.url, camera.process.kill)) is SourceError
    with create_camera() as camera:
        suspend_camera = partial(camera.process.send_signal, signal.SIGSTOP)
        assert type(catch_error(camera.url, suspend_camera, timeout=1)) is SourceTimeoutError
    assert "refused" in str(catch_error(camera.url))


def test_cameras_alternate_and_unresponsive_ones_do_not_block(spotter, create_camera):
    absent_url = f"rtsp://127.0.0.1:{find_free_port()}/none"
    with create_camera() as first, create_camera() as second, create_camera() as suspended:
        suspended.process.send_signal(signal.SIGSTOP)
        urls = [absent_url, suspended.url, first.url, second.url]
        with spotter.stream(urls, timeout=60) as stream:
            sources = (result.source for result in consume_slowly(stream, 0.1))
            earliest_source = next(sources)
            next(source for source in sources if source != earliest_source)
            assert sorted(Counter(islice(sources, 12)).values()) in ([6, 6], [5, 7])


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_signal_leaves_complete_lines_and_a_playable_video(create_camera, tmp_path, signal_number):
    with create_camera() as camera:
        command = [sys.executable, "-m", "abc_edge", "spot", camera.url, "--json"]
        process = subprocess.Popen(
            [*command, "--save", tmp_path],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
        lines = [process.stdout.readline() for _ in range(45)]
        process.send_signal(signal_number)
        stdout, stderr = process.communicate()
    saved_count = len(decode_images(tmp_path / "camera.spotted.mp4"))
    if signal_number == signal.SIGKILL:
        assert process.returncode == -signal.SIGKILL and saved_count >= 30
    else:
        assert (process.returncode, stderr) == (130, b"")
        assert saved_count == len([json.loads(line) for line in lines + stdout.splitlines()])
