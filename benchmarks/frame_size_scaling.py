"""Time frames of several sizes and word counts, alternating between one and two threads.

Usage: python -m benchmarks.frame_size_scaling [MODEL]
"""

import sys
import timeit
from functools import partial

import cv2
import numpy as np

from abc_edge import Spotter
from abc_edge.cli.terminal import format_table
from abc_edge.image.test_image import make_test_image

_ROUNDS, _REPEATS = 4, 3
_CASES = [(320, 240, 4), (1280, 720, 0), (1280, 720, 12), (1280, 720, 300), (3840, 2160, 12)]


def main() -> None:
    model = sys.argv[1] if sys.argv[1:] else "edge-w4a4"
    rows: list[tuple[object, ...]] = [("frame", "words", "one thread, ms", "two", "ratio")]
    for *sides, words, tile in [*((*case, False) for case in _CASES), (*_CASES[-1], True)]:
        image, times = make_test_image(sides[0], sides[1], words), np.zeros((2, _ROUNDS))
        spotters = [Spotter(model, threads=n, tile=bool(tile)) for n in (1, 2)]
        for round_index, index in np.ndindex(_ROUNDS, 2):
            cv2.setNumThreads(index + 1)
            runs = timeit.repeat(partial(spotters[index], image), number=1, repeat=_REPEATS)
            times[index, round_index] = 1000 * np.median(runs)
        one, two = np.median(times, 1)
        name = f"{sides[0]}x{sides[1]}{', in tiles' * tile}"
        rows.append((name, len(spotters[1](image)), f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"))
    print(format_table(rows))


if __name__ == "__main__":
    main()
