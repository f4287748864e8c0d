"""Time models, such as imported ones, on one image at their own input size.

Usage: python -m benchmarks.single_image IMAGE MODEL...
"""

import statistics
import sys
import time
import timeit
from functools import partial

from abc_edge import Spotter
from abc_edge.image.io import read_image


def main() -> None:
    image = read_image(sys.argv[1])
    for model in sys.argv[2:]:
        start_time = time.perf_counter()
        with Spotter(model) as spotter:
            load_seconds, words = time.perf_counter() - start_time, len(spotter(image))
            seconds = statistics.median(timeit.repeat(partial(spotter, image), repeat=2, number=1))
            print(
                f"{spotter}: loads in {load_seconds:.1f} s, finds {words} words in {seconds:.2f} s"
            )


if __name__ == "__main__":
    main()
