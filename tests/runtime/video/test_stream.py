"""Tracked results through `Spotter.stream` and the command line."""

import json
import time

import pytest
from PIL import Image

from abc_edge import OptionError
from abc_edge.runtime.video.sources.frames import CapturedFrame
from abc_edge.runtime.video.stream import _SourceState
from tests.support.clips import render_sign, write_clip, write_sign_clip
from tests.support.environment import get_texts
from tests.support.tracking import find_stale_texts

pytestmark = pytest.mark.unsanitized

CAMERA_TEXTS = ["NORTH", "SOUTH", "GATE", "EXIT"]
SHARED_VIDEOS = [
    "clock-1fps.mp4",
    "slides-1fps.mp4",
    "minus-removed-30fps.mp4",
    "prefix-removed-30fps.mp4",
    "brief-30fps.mp4",
]


def get_printed_texts(output):
    """Return the texts of the `appeared` and `changed` lines of `abc-edge spot`."""
    fields = [line.split() for line in output.splitlines()]
    return [line[-1] for line in fields if line[-2] in ("appeared:", "changed:")]


@pytest.mark.parametrize("name", SHARED_VIDEOS)
def test_shared_video_is_never_stale_and_every_text_is_printed(shared, spotter, cli, name):
    expected = json.loads((shared / "cases" / "expected.json").read_text())["videos"][name]
    results = list(spotter.stream(shared / "cases" / name))
    actual_texts = [get_texts(result.words) for result in results]
    assert not find_stale_texts(actual_texts, expected["texts"], [r.time for r in results])
    assert actual_texts == [text.split() for text in expected["texts"]]
    status, output, _ = cli("spot", shared / "cases" / name)
    assert status == 0
    assert get_printed_texts(output) == [text for text in dict.fromkeys(expected["texts"]) if text]


def test_every_slide_is_printed(cli, tmp_path):
    texts = ["INTRO", "METHOD", "RESULTS"]
    write_clip(tmp_path / "slides.mp4", [render_sign((text, 130, 100)) for text in texts], rate=1)
    status, output, _ = cli("spot", tmp_path / "slides.mp4")
    assert (status, get_printed_texts(output)) == (0, texts)


def test_one_frame_gif_has_events_in_its_only_result(spotter, tmp_path):
    Image.fromarray(render_sign(("GATE", 150, 100))).save(tmp_path / "card.gif")
    (result,) = spotter.stream(tmp_path / "card.gif")
    assert get_texts(result.words) == ["GATE"]
    events = result.to_dict()["events"]
    assert [(event["kind"], event["text"]) for event in events] == [
        ("appeared", "GATE"),
        ("left", "GATE"),
    ]


def test_regions_restrict_the_tracked_words(spotter, tmp_path):
    write_clip(tmp_path / "a.mp4", [render_sign(("NORTH", 40, 40), ("SOUTH", 260, 180))] * 3)
    results = spotter.stream(tmp_path / "a.mp4", regions=[(240, 150, 480, 270)])
    assert [get_texts(result.words) for result in results] == [["SOUTH"]] * 3


@pytest.mark.parametrize(
    ("source_interval", "arrival_interval"), [(5, 0.001), (0.001, 5), (-60, 5)]
)
def test_live_clock_advances_by_the_longer_interval(source_interval, arrival_interval):
    state = _SourceState(reader=None, tracker=None)
    first = CapturedFrame(None, 70, 30, 900, True)
    second = CapturedFrame(None, 70 + source_interval, 30, 900 + arrival_interval, True)
    assert [state.advance_clock(first), state.advance_clock(second)] == [0, 5]


@pytest.mark.parametrize(
    ("source", "message"),
    [([], "got none"), (range(10**9), "got more"), (1.5, "got float"), (b"a.mp4", "got bytes")],
)
def test_invalid_source_raises_option_error(spotter, source, message):
    with pytest.raises(OptionError, match=message):
        spotter.stream(source)


@pytest.fixture
def open_cameras(spotter, tmp_path):
    """Return a function that opens a stream of four one-frame files, once all are decoded."""
    paths = [write_sign_clip(tmp_path / f"{text}.mp4", [text], 1) for text in CAMERA_TEXTS]

    def open_stream(**options):
        stream = spotter.stream(paths, **options)
        for reader in stream._readers:
            reader.thread.join()
        return stream

    return open_stream


def test_batch_keeps_the_words_and_events_of_each_camera_after_a_close(open_cameras, monkeypatch):
    monkeypatch.setattr("abc_edge.runtime.video.stream._MAX_DELIVERY_DELAY", 1000)
    events = []
    with open_cameras(on_event=events.append) as stream:
        assert [get_texts(next(stream).words) for _ in range(2)] == [["NORTH"], ["SOUTH"]]
        assert len(stream._pending_results) == 2 and len(events) == 4
    assert [(event.source, event.kind, event.word.text) for event in events] == [
        (source, kind, text)
        for source, text in zip(stream.sources, CAMERA_TEXTS, strict=True)
        for kind in ("appeared", "left")
    ]


def test_no_frame_is_read_ahead_of_a_slow_consumer(open_cameras):
    with open_cameras() as stream:
        for _ in stream:
            assert not stream._pending_results
            time.sleep(0.025)
