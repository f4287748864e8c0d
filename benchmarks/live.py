"""Measures latency, frame rate and resource use on a 30 FPS RTSP camera on loopback.

Usage: python -m benchmarks.live PHOTO [--minutes 30 --reconnects 20 --size 320]
"""

import argparse
import os
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from abc_edge import Spotter
from abc_edge.image.io import read_image
from tests.support.clips import SIZE, generate_moving_frames, write_clip
from tests.support.rtsp_camera import RtspCamera, store_frames


def format_resource_usage() -> str:
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    resident_bytes = resident_pages * os.sysconf("SC_PAGESIZE")
    thread_count, file_count = (len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd"))
    return f"{resident_bytes / 2**20:.1f} MB, {thread_count} threads, {file_count} open files"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--minutes", type=float, default=0.5)
    parser.add_argument("--reconnects", type=int, default=0)
    parser.add_argument("--size", type=int, help="width of the clip and the detector's input")
    parser.add_argument("--model", default="edge-w4a4")
    options = parser.parse_args()
    spotter = Spotter(options.model, size=options.size)
    size = (options.size, options.size * 3 // 4) if options.size else SIZE
    interval = 60 * options.minutes / (options.reconnects + 1)
    with tempfile.TemporaryDirectory() as directory:
        clip = Path(directory, "clip.mp4")
        moving_frames = generate_moving_frames(read_image(options.photo), 0, 120, size)
        write_clip(clip, (frame for frame, _ in moving_frames))
        frames = store_frames(clip, clip.parent)
        with RtspCamera(frames) as camera, spotter.stream(camera.url) as stream:
            for reconnect_count in range(options.reconnects + 1):
                if reconnect_count:
                    camera.stop()
                    threading.Timer(1, camera.start).start()
                latencies, start_time = [next(stream).latency], time.monotonic()
                while time.monotonic() - start_time < interval:
                    latencies.append((result := next(stream)).latency)
                rate = len(latencies) / (time.monotonic() - start_time)
                median, percentile_95 = 1000 * np.percentile(latencies, (50, 95))
                print(
                    f"{reconnect_count} reconnects: {rate:.1f} frames per second, median latency "
                    f"{median:.1f} ms, 95th percentile {percentile_95:.1f} ms, "
                    f"{result.dropped} dropped; {format_resource_usage()}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
