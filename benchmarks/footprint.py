"""Measure start-up time, and memory over 700 frames of different sizes, on Linux.

Usage: python -m benchmarks.footprint IMAGE_DIRECTORY
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import cv2

from abc_edge import Spotter
from abc_edge.image.io import list_images, read_image

FRAME_COUNT = 700


def measure_process_seconds(*arguments: str | Path) -> float:
    times = []
    for _ in range(7):
        start_time = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start_time)
    return statistics.median(times)


def read_memory_megabytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def main() -> None:
    image_paths = list_images(Path(sys.argv[1]))
    program = "import sys, abc_edge; abc_edge.Spotter()(sys.argv[1])"
    seconds = measure_process_seconds("-c", program, image_paths[0])
    print(f"Python, start to first result: {seconds:.2f} s")
    seconds = measure_process_seconds("-m", "abc_edge", "spot", image_paths[0])
    print(f"abc-edge spot, one image: {seconds:.2f} s")
    rng, spotter = Random(0), Spotter()
    for count in range(1, FRAME_COUNT + 1):
        size = rng.randint(160, 1920), rng.randint(120, 1440)
        spotter(cv2.resize(read_image(rng.choice(image_paths)), size))
        if count % 100 == 0:
            resident, peak = map(read_memory_megabytes, ("VmRSS", "VmHWM"))
            print(f"{count} frames: {resident} MB resident, {peak} MB peak")


if __name__ == "__main__":
    main()
