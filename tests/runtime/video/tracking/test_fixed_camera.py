"""A fixed camera's frames are read only where they change, and no text is stale or truncated."""

import time
from dataclasses import replace
from itertools import chain, repeat

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.bench.camera_clip import generate_fixed_camera_frames
from abc_edge.runtime.pipelines.edge.pipeline import EdgePipeline
from abc_edge.runtime.video.tracking.snapshot import sample_box
from abc_edge.runtime.video.tracking.windows import _merge_boxes
from tests.support.clips import render_sign, write_clip
from tests.support.environment import get_texts
from tests.support.text_images import render_texts
from tests.support.tracking import run_tracker

pytestmark = pytest.mark.unsanitized


def test_static_scene_is_read_three_times_and_then_every_five_seconds(sign_spotter, read_areas):
    frames = [render_sign(("PLATFORM", 120, 100), seed=index) for index in range(16)]
    run = run_tracker(sign_spotter, frames, np.arange(16) / 2)
    assert run.texts == [["PLATFORM"]] * 16 and len(read_areas) == 4
    assert run.events == [("appeared", "PLATFORM"), ("left", "PLATFORM")]


@pytest.mark.parametrize("speed", [8, 13.4])
def test_moving_label_is_followed_without_inference(spotter, read_areas, speed):
    photo = render_texts((1280, 590), 70, ("NORTH", (300, 200)), ("GATE", (900, 300)))
    frames = generate_fixed_camera_frames(photo, "4729", 16, speed=speed)
    run = run_tracker(spotter, frames, np.arange(16) / 15)
    assert run.texts == [["4729", "GATE", "NORTH"]] * 16
    assert len({word.track for words in run.words for word in words}) == 3
    assert len(read_areas) <= 6 and max(read_areas[3:]) < 1280 * 720 / 8
    (label,) = (word for word in run.words[-1] if word.text == "4729")
    np.testing.assert_allclose(label.polygon.mean(0), (130 + speed * 15, 665), atol=8)


@pytest.mark.parametrize(
    "next_texts", [["48.2"], ["-482"], ["-43.2"], ["-48.27"], [], ["-48.2", "OPEN"]]
)
def test_change_on_a_moving_label_shows_in_its_frame(sign_spotter, read_areas, next_texts):
    tracker = sign_spotter.create_tracker()
    for index, texts in enumerate([["-48.2"]] * 9 + [next_texts]):
        read_areas.clear()
        placements = [(text, 120 + 7 * index, 80 + 60 * row) for row, text in enumerate(texts)]
        words = tracker.update(render_sign(*placements, seed=index), index / 15).words
        assert get_texts(words) == texts
        assert index != 8 or not read_areas


def test_word_that_moves_out_of_its_region_is_hidden(sign_spotter):
    tracker = sign_spotter.create_tracker([(0, 0, 480, 130)])
    frames = (render_sign(("GATE", 150, 40 + 10 * index), seed=index) for index in range(12))
    texts = [get_texts(tracker.update(f, i / 5).words) for i, f in enumerate(frames)]
    assert texts[0] == ["GATE"] and texts[-1] == []


@pytest.mark.parametrize(("font_size", "contrast"), [(60, 7), (120, 7), (24, 14)])
def test_faint_new_text_is_read_in_its_first_frame(spotter, read_areas, font_size, contrast):
    """The noise has a deviation of 3 gray levels, and the exposure flickers by 2."""
    tracker = spotter.create_tracker()
    for index, text in enumerate([""] * 5 + ["GATE"]):
        level = 150 - 2 * (index % 2)
        colors = {"background": (level,) * 3, "foreground": (level - contrast,) * 3}
        frame = render_sign((text, 60, 60), seed=index, font_size=font_size, **colors)
        tracker.update(frame, index / 5)
        assert (len(read_areas) > 3) == bool(text)


def test_change_beside_a_word_is_read_in_a_window(spotter, read_areas):
    """The change lies within the word's margin, and does not touch its outline."""
    tracker, frame = spotter.create_tracker(), render_texts((1280, 720), 70, ("GATE", (640, 360)))
    for index in range(4):
        (word,) = tracker.update(frame, index / 5).words
    x = int(word.polygon[:, 0].max()) + 25
    frame[350:370, x : x + 20] -= 25
    assert get_texts(tracker.update(frame, 4 / 5).words) == ["GATE"]
    assert len(read_areas) == 4 and read_areas[3] < 1280 * 720 / 4


def test_compression_at_a_low_bit_rate_causes_no_inference(spotter, sample, read_areas, tmp_path):
    frames = generate_fixed_camera_frames(sample, "", 36, speed=0)
    write_clip(tmp_path / "a.mp4", frames, 15, bit_rate=2_000_000)
    read_counts = [len(read_areas) for _ in spotter.stream(tmp_path / "a.mp4")]
    assert read_counts[-1] - read_counts[10] <= 3


def test_cameras_refresh_in_different_frames(sign_spotter, read_areas, tmp_path):
    write_clip(tmp_path / "a.mp4", [render_sign()] * 8, rate=1)
    refreshes = []
    for result in sign_spotter.stream([tmp_path / "a.mp4"] * 2):
        refreshes += [result.frame] * len(read_areas) * (result.frame > 2)
        read_areas.clear()
        time.sleep(0.021)
    assert refreshes == [3, 5]


@given(st.integers(0, 2**32))
def test_sampled_box_equals_bilinear_interpolation(seed):
    rng = np.random.default_rng(seed)
    image, start = rng.integers(0, 256, (30, 40, 3), np.uint8), rng.integers(0, 20, 2)
    size, shift = rng.integers(1, 20, 2), rng.integers(-40, 40, 2) / 4
    translation = np.column_stack([np.eye(2), -start - shift])
    expected = cv2.warpAffine(image, translation, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    actual = sample_box(image, np.concatenate([start, start + size]), shift)
    np.testing.assert_allclose(actual.astype(int), expected, atol=2)


def test_change_outside_the_regions_is_not_read(sign_spotter, read_areas):
    tracker = sign_spotter.create_tracker([(0, 0, 480, 120)])
    for index, text in enumerate(["4711"] * 6 + ["4712"]):
        frame = render_sign((text, 150, 30), (str(1000 + 111 * index), 150, 190), seed=index)
        assert get_texts(tracker.update(frame, index / 30).words) == [text]
    assert len(read_areas) == 4


def test_faint_change_within_a_word_is_read(spotter, read_areas):
    """The change is 4 gray levels in a cell of the change map, so only the snapshot finds it."""
    tracker = spotter.create_tracker()
    frame = np.full((2160, 3840, 3), 225, np.uint8)
    frame[800:1340, 1400:2360] = cv2.resize(
        render_sign(("4829", 150, 100), foreground=(190,) * 3), None, fx=2, fy=2
    )
    for index in range(6):
        (word,) = tracker.update(frame, index / 5).words
    read_count = len(read_areas)
    x, y = (word.polygon[-1] // 8 * 8 + (-16, -8)).astype(int)
    frame[y - 3 : y + 3, x - 3 : x + 3] -= 30
    tracker.update(frame, 6 / 5)
    assert read_count == 3 < len(read_areas)


@pytest.mark.parametrize("pattern", [None, r"\d{4}", r"\d{11}1"])
def test_change_at_the_end_of_a_long_number_reads_all_of_it(spotter, pattern):
    tracker, numbers = spotter.create_tracker(pattern=pattern), ["904738291057", "904738291051"]
    for index in range(6):
        frame = render_texts((1280, 720), 60, (numbers[index == 5], (640, 360)))
        words = tracker.update(frame, index / 5).words
    assert get_texts(words) == ([] if pattern == r"\d{4}" else numbers[1:])


def test_untracked_word_that_exceeds_its_window_is_read_whole(spotter, monkeypatch):
    """The first inferences miss the word, so no track tells its extent."""
    tracker = spotter.create_tracker()
    frames = [render_texts((1280, 720), 60, (f"90473829105{n}", (640, 360))) for n in (7, 1)]
    with monkeypatch.context() as patch:
        patch.setattr(EdgePipeline, "spot_images", lambda *_: [[]])
        for index in range(4):
            tracker.update(frames[0], index / 5)
    assert get_texts(tracker.update(frames[1], 4 / 5).words) == ["904738291051"]


def test_disputed_text_is_read_until_the_dispute_ends(sign_spotter, monkeypatch):
    """The first two of the three inferences on a new scene lose the sign."""
    spot_images, texts = EdgePipeline.spot_images, chain(["48.2"] * 2, repeat("-48.2"))
    monkeypatch.setattr(
        EdgePipeline,
        "spot_images",
        lambda *arguments: [
            [replace(word, text=next(texts)) for word in words] for words in spot_images(*arguments)
        ],
    )
    timestamps = [0, 0.2, 0.21, 0.22, 0.23, 0.24, 0.3, 0.4]
    run = run_tracker(sign_spotter, [render_sign(("48.2", 150, 100))] * 8, timestamps)
    assert run.texts[0] == ["48.2"] and run.texts[-1] == ["-48.2"]


def test_text_that_changes_in_every_frame_is_rarely_read_twice(sign_spotter, read_areas):
    texts = [str(4711 + index) for index in range(20)]
    run = run_tracker(sign_spotter, [render_sign((text, 150, 100)) for text in texts])
    assert run.texts == [[text] for text in texts] and len(read_areas) <= 26


@given(st.integers(0, 2**32), st.integers(8, 100))
def test_windows_are_disjoint_and_cover_their_boxes(seed, block_size):
    rng, frame_size = np.random.default_rng(seed), np.array([640, 360])
    starts = rng.integers(-20, frame_size, (rng.integers(1, 8), 2))
    boxes = np.hstack([starts, starts + rng.integers(25, 120, starts.shape)])
    counts = np.zeros(frame_size, int)
    for left, top, right, bottom in _merge_boxes(boxes, block_size, frame_size):
        assert 0 <= left < right <= 640 and 0 <= top < bottom <= 360
        counts[left:right, top:bottom] += 1
    assert counts.max() == 1
    for left, top, right, bottom in boxes.clip(0):
        assert counts[left:right, top:bottom].all()
