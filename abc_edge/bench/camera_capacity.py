"""An estimate of how many 720p cameras a spotter can track without dropping frames."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from abc_edge.bench.camera_clip import FRAME_SIZE, generate_fixed_camera_frames, write_clip
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime.spotter import Spotter

CAMERA_RATE = 15
# A tracker reads its first frames whole, and the encoder's quality settles in them.
_WARM_UP_FRAME_COUNT = 10
_CLIP_FRAME_COUNT, _STREAM_COUNT = 85, 4
# Keyframes and whole-frame inferences come in bursts, which need the remaining time.
_MAX_UTILIZATION = 0.75


def measure_throughput(spotter: Spotter, clips: Sequence[Path], max_seconds: float) -> float:
    """Return the frames per second of one stream of all `clips`, with decoding, after a warm-up."""
    with spotter.stream(clips) as stream:
        cold_sources = set(stream.sources)
        while cold_sources:
            if (result := next(stream)).frame >= _WARM_UP_FRAME_COUNT:
                cold_sources.discard(result.source)
        start_time, frame_count = time.perf_counter(), 0
        for _ in stream:
            frame_count += 1
            if time.perf_counter() - start_time > max_seconds:
                break
        return frame_count / (time.perf_counter() - start_time)


def estimate_camera_counts(
    spotter: Spotter, max_seconds: float, image_fps: float
) -> dict[str, int]:
    """Return the report's camera counts. `image_fps` is the rate at which whole frames are read."""
    frames = generate_fixed_camera_frames(
        make_test_image(*FRAME_SIZE), "LOT4729", _CLIP_FRAME_COUNT
    )
    with tempfile.TemporaryDirectory() as directory:
        write_clip(clip := Path(directory, "camera.mp4"), frames, CAMERA_RATE)
        fixed_fps = measure_throughput(spotter, [clip] * _STREAM_COUNT, max_seconds)
    moving_fps = 1 / (1 / fixed_fps + 1 / image_fps)
    return {
        "fixed_cameras": int(_MAX_UTILIZATION * fixed_fps / CAMERA_RATE),
        "moving_cameras": int(_MAX_UTILIZATION * moving_fps / CAMERA_RATE),
    }
