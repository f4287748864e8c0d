"""Merging of the requests of several tasks and threads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from abc_edge import ImageError
from abc_edge.runtime.pipelines.batching import RequestCombiner, SpotRequest, run_tasks


class EchoPipeline:
    """Responds to an image, which is any value, with a list of it."""

    def __init__(self):
        self.batches, self.is_released = [], threading.Event()
        self.is_released.set()

    def spot_images(self, images, input_sizes):
        self.batches.append(images)
        self.is_released.wait(10)
        if "invalid" in images:
            raise ImageError("invalid image")
        return [[image] for image in images]


def test_tasks_share_each_round_and_receive_their_own_responses():
    first, second = EchoPipeline(), EchoPipeline()

    def read_rounds(*rounds):
        responses = []
        for requests in rounds:
            responses += yield [SpotRequest(*request) for request in requests]
        return responses

    tasks = [
        read_rounds([(first, 1), (second, 2)], [(first, 3)]),
        read_rounds(),
        read_rounds([(first, 4)], [], [(first, 5)]),
    ]
    assert run_tasks(tasks) == [[[1], [2], [3]], [], [[4], [5]]]
    assert (first.batches, second.batches) == ([(1, 4), (3,), (5,)], [(2,)])


def test_error_in_a_merged_batch_reaches_only_its_own_thread():
    pipeline, combiner, futures = EchoPipeline(), RequestCombiner(), []
    pipeline.is_released.clear()
    with ThreadPoolExecutor(3) as executor:
        for index, image in enumerate(["first", "invalid", "third"]):
            futures.append(executor.submit(combiner, [SpotRequest(pipeline, image)]))
            while len(pipeline.batches) + len(combiner._pending) <= index:
                time.sleep(0.001)
        pipeline.is_released.set()
    assert pipeline.batches[:2] == [("first",), ("invalid", "third")]
    assert [futures[0].result(), futures[2].result()] == [[["first"]], [["third"]]]
    with pytest.raises(ImageError, match="invalid image"):
        futures[1].result()
