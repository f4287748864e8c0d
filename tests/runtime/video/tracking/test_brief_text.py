"""A text that is visible for only a few frames is shown and reported."""

from dataclasses import replace

import cv2
import pytest

from tests.support.clips import generate_moving_frames, render_sign
from tests.support.tracking import create_word_tracker, run_tracker

pytestmark = pytest.mark.unsanitized


def render_clip(texts, x=150, **style):
    return [render_sign((text, x, 100), seed=index, **style) for index, text in enumerate(texts)]


@pytest.mark.parametrize("start", range(4))
@pytest.mark.parametrize("duration", [1, 2, 3])
def test_brief_text_is_reported_at_any_phase(sign_spotter, start, duration):
    texts = [""] * start + ["PARCEL"] * duration + [""] * 3
    run = run_tracker(sign_spotter, render_clip(texts))
    assert run.texts == [text.split() for text in texts]
    assert run.events == [("appeared", "PARCEL"), ("left", "PARCEL")]


@pytest.mark.parametrize("trailing_count", [0, 3], ids=["last frame", "between inferences"])
@pytest.mark.parametrize(
    "style",
    [{"font_size": 18}, {"foreground": (200, 200, 200)}, {"x": 1}, {"x": 479, "anchor": "ra"}],
    ids=["small", "low contrast", "left border", "right border"],
)
def test_text_in_a_single_frame_is_reported(sign_spotter, style, trailing_count):
    run = run_tracker(sign_spotter, render_clip(["", "BX2047"] + [""] * trailing_count, **style))
    assert run.events == [("appeared", "BX2047"), ("left", "BX2047")]


@pytest.mark.parametrize("frame_index", [1, 2])
def test_single_frame_label_is_reported_in_a_moving_scene(spotter, sample, frame_index):
    frames = [frame for frame, _ in generate_moving_frames(sample, 2, 4)]
    cv2.putText(frames[frame_index], "PARCEL", (560, 570), 0, 1.2, (255, 255, 255), 3, cv2.LINE_AA)
    assert "PARCEL" in run_tracker(spotter, frames).reported_texts


@pytest.mark.parametrize("x", [150, 1])
def test_value_that_lasts_one_frame_is_reported(sign_spotter, x):
    run = run_tracker(sign_spotter, render_clip(["20.5"] * 4 + ["28.5"] + ["20.5"] * 3, x))
    assert run.reported_texts == ["20.5", "28.5", "20.5"]


@pytest.mark.parametrize("speed", [-12, 25, -60])
def test_word_that_crosses_the_frame_is_reported_only_whole(sign_spotter, speed):
    positions = range(-200, 500, abs(speed))[:: speed // abs(speed)]
    frames = [render_sign(("PLATFORM", x, 100), seed=index) for index, x in enumerate(positions)]
    assert set(run_tracker(sign_spotter, frames).reported_texts) == {"PLATFORM"}


def test_word_that_is_already_leaving_the_frame_is_not_reported(sign_spotter):
    frames = [render_sign(("PLATFORM", x, 100), seed=-x) for x in range(-32, -260, -12)]
    assert run_tracker(sign_spotter, frames).reported_texts == []


@pytest.mark.parametrize(
    ("rate", "duration", "is_reported"), [(30, 1, False), (30, 2, True), (1, 1, True)]
)
def test_low_score_needs_a_second_recognition_if_one_can_follow(
    sign_spotter, rate, duration, is_reported
):
    tracker = create_word_tracker(
        lambda frame: [replace(w, score=0.3) for w in sign_spotter(frame)]
    )
    frames = render_clip([""] + ["PARCEL"] * duration + [""])
    events = [event for i, f in enumerate(frames) for event in tracker.update(f, i / rate).events]
    assert any(event.kind == "appeared" for event in events) == is_reported
