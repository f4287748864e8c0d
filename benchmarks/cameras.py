"""Measures fixed 720p cameras with one moving label each, at 15 frames per second.

Usage: python -m benchmarks.cameras PHOTO [--only speedup|live|throughput]
"""

import argparse
import socket
import tempfile
import time
from collections.abc import Iterable
from functools import partial
from itertools import cycle, repeat
from pathlib import Path
from random import Random

import numpy as np

from abc_edge import Spotter, Word, read_image
from abc_edge.bench.camera_capacity import CAMERA_RATE, measure_throughput
from abc_edge.bench.camera_clip import BIT_RATE, generate_fixed_camera_frames, write_clip
from abc_edge.bench.cpu_load import LoadMeter
from abc_edge.runtime.media_files import read_frames
from abc_edge.utils.prefetching import prefetch_results
from tests.support.loopback_servers import serve_tcp
from tests.support.rtsp_camera import store_frames

# The label returns to its start after about this many frames, so that the clip can loop.
FRAME_COUNT, LABEL, LABEL_SPEED = 270, "LOT4729", 7.55
WARM_UP_SECONDS = 4


def time_frames(name: str, lazy_words: Iterable[list[Word]]) -> np.ndarray:
    """Iterate over the words of each frame, and return the elapsed and the CPU milliseconds."""
    start_times = np.array([time.perf_counter(), time.process_time()])
    hit_count = sum(LABEL in (word.text for word in words) for words in lazy_words)
    times = ([time.perf_counter(), time.process_time()] - start_times) * 1000 / FRAME_COUNT
    print(
        f"{name}: {times[0]:.1f} ms per frame, {times[1]:.1f} ms of CPU time, "
        f"label read in {hit_count} of {FRAME_COUNT} frames"
    )
    return times


def measure_speedup(spotter: Spotter, clip: Path) -> None:
    """Both sides decode on a thread of their own."""
    decoded = read_frames(str(clip), FRAME_COUNT)
    frames = prefetch_results(repeat(partial(next, decoded), FRAME_COUNT), 1)
    whole = time_frames("whole frames", map(spotter, frames))
    elapsed, cpu = whole / time_frames("tracked", (r.words for r in spotter.stream(clip)))
    print(f"tracking is {elapsed:.1f} times as fast, and takes {cpu:.1f} times less CPU time")


def measure_live_cameras(spotter: Spotter, clip: Path, count: int, seconds: float) -> None:
    """Each camera is an H.264 stream over TCP on loopback, which starts at a random time."""
    packets = [path.read_bytes() for path in sorted(store_frames(clip, clip.parent).glob("*.h264"))]
    random = Random(0)

    def send_packets(connection: socket.socket) -> None:
        start_time = time.monotonic() + random.random()
        for index, packet in enumerate(cycle(packets)):
            time.sleep(max(start_time + index / CAMERA_RATE - time.monotonic(), 0))
            connection.sendall(packet)

    latencies, hit_count, drop_count = list[float](), 0, 0
    with serve_tcp(send_packets) as address, spotter.stream([f"tcp://{address}"] * count) as stream:
        dropped = dict[str, int]()
        while len(dropped) < count:
            dropped[next(stream).source] = 0
        start_time = time.monotonic() + WARM_UP_SECONDS
        while not latencies or time.monotonic() < start_time + seconds:
            result = next(stream)
            if time.monotonic() > start_time:
                latencies.append(1000 * result.latency)
                hit_count += LABEL in (word.text for word in result.words)
                drop_count += result.dropped - dropped[result.source]
            dropped[result.source] = result.dropped
    median, percentile_95 = np.percentile(latencies, (50, 95))
    print(
        f"{count} live cameras, {seconds:g} s after a warm-up of {WARM_UP_SECONDS} s: "
        f"{len(latencies)} results, {drop_count} frames dropped, label read in {hit_count}; "
        f"median latency {median:.1f} ms, 95th percentile {percentile_95:.1f} ms"
    )


def measure_scaling(spotter: Spotter, clip: Path, seconds: float) -> None:
    for count in (8, 32):
        print(f"{count} files: {measure_throughput(spotter, [clip] * count, seconds):.0f} frames/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--model", default="edge-w4a4")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--bit-rate", type=int, default=BIT_RATE, help="in bits per second")
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=18)
    parser.add_argument("--only", choices=["speedup", "live", "throughput"])
    options = parser.parse_args()
    spotter, photo = Spotter(options.model, threads=options.threads), read_image(options.photo)
    print(spotter)
    with tempfile.TemporaryDirectory() as directory:
        frames = generate_fixed_camera_frames(photo, LABEL, FRAME_COUNT, LABEL_SPEED)
        write_clip(clip := Path(directory, "clip.mp4"), frames, CAMERA_RATE, options.bit_rate)
        load_meter = LoadMeter()
        if options.only in (None, "speedup"):
            measure_speedup(spotter, clip)
        if options.only in (None, "live"):
            measure_live_cameras(spotter, clip, options.cameras, options.seconds)
        if options.only in (None, "throughput"):
            measure_scaling(spotter, clip, options.seconds / 3)
    print(f"other processes took {load_meter.measure_other_percent()}% of the CPU time")


if __name__ == "__main__":
    main()
