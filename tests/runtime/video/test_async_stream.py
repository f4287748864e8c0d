import asyncio
import threading
from contextlib import suppress

import pytest

from abc_edge import SourceError

pytestmark = pytest.mark.unsanitized


def test_async_iteration_equals_iteration_and_calls_back_in_the_event_loop(spotter, sign_clip):
    calls = []

    async def record_event(event):
        await asyncio.sleep(0)
        calls.append((event.kind, threading.current_thread()))

    async def collect_results():
        async with spotter.stream(sign_clip, on_event=record_event) as stream:
            return [result.to_dict() async for result in stream]

    assert asyncio.run(collect_results()) == [r.to_dict() for r in spotter.stream(sign_clip)]
    kinds = ["appeared", "changed", "left", "ended"]
    assert calls == [(kind, threading.current_thread()) for kind in kinds]


def test_timeouts_fire_during_inference_and_lose_no_frame(spotter, sign_clip):
    async def collect_frames():
        stream, frames, call_count = spotter.stream(sign_clip), [], 0
        with suppress(StopAsyncIteration):
            while call_count := call_count + 1:
                with suppress(asyncio.TimeoutError):
                    frames.append((await asyncio.wait_for(anext(stream), 0.001)).frame)
        return frames, call_count

    frames, call_count = asyncio.run(collect_frames())
    assert frames == list(range(12)) and call_count > 14


def test_leaving_the_block_releases_the_source_and_reports_left(spotter, sign_clip):
    events = []

    async def read_one_result():
        async with spotter.stream(sign_clip, on_event=events.append) as stream:
            await anext(stream)
        return [result async for result in stream]

    assert asyncio.run(read_one_result()) == []
    assert [event.kind for event in events] == ["appeared", "left"]


def test_source_error_is_raised(spotter, tmp_path):
    async def read_missing_file():
        return [result async for result in spotter.stream(tmp_path / "missing.mp4")]

    with pytest.raises(SourceError, match=r"missing\.mp4"):
        asyncio.run(read_missing_file())
