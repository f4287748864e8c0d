"""Track identity and stability, with the real model."""

from collections import Counter

import numpy as np
import pytest

from tests.support.clips import generate_moving_frames, render_sign
from tests.support.environment import SAMPLE_TEXTS, get_texts
from tests.support.tracking import run_tracker


def get_identities(words):
    return frozenset((word.track, word.text) for word in words)


def get_center(words, text):
    return next(word for word in words if word.text == text).polygon.mean(0)


def test_tracks_are_stable_under_motion_and_blur_with_few_inferences(spotter, sample, read_areas):
    center = get_center(spotter(sample), "Espresso")
    frames, transforms = zip(*generate_moving_frames(sample, 1, 30), strict=True)
    run = run_tracker(spotter, frames)
    assert len({get_identities(words) for words in run.words[6:]}) == 1
    assert run.texts[-1] == SAMPLE_TEXTS
    assert 10 <= len(read_areas) < 15
    assert Counter(kind for kind, _ in run.events) == {"appeared": 10, "left": 10}
    for words, transform in zip(run.words[6:], transforms[6:], strict=True):
        np.testing.assert_allclose(get_center(words, "Espresso"), transform @ [*center, 1], atol=4)


def test_words_with_opposite_motion_keep_their_tracks(sign_spotter):
    frames = [
        render_sign(("NORTH", 20 + 9 * index, 50), ("SOUTH", 300 - 9 * index, 160), seed=index)
        for index in range(25)
    ]
    run = run_tracker(sign_spotter, frames)
    assert len({get_identities(words) for words in run.words}) == 1
    assert run.texts[0] == ["NORTH", "SOUTH"]


@pytest.mark.parametrize("occluded", [np.s_[90:170, 100:400], np.s_[90:170, 272:400]])
def test_occluded_word_is_hidden_and_keeps_its_track(sign_spotter, occluded):
    texts = ("PLATFORM", 120, 100), ("EXIT", 30, 200)
    frames = [render_sign(*texts, seed=index) for index in range(30)]
    for frame in frames[15:24]:
        frame[occluded] = 90
    run = run_tracker(sign_spotter, frames)
    assert run.texts[14] == ["EXIT", "PLATFORM"]
    assert not any("PLATFORM" in texts for texts in run.texts[18:24])
    assert get_identities(run.words[24]) == get_identities(run.words[14])
    assert run.events.count(("appeared", "PLATFORM")) == run.events.count(("left", "PLATFORM")) == 1


@pytest.mark.parametrize("next_texts", [(), (("MARKET", 130, 100),), (("Tickets", 20, 10),)])
def test_scene_cut_replaces_the_words_in_the_same_frame(sign_spotter, next_texts):
    frames = [render_sign(("PLATFORM", 120, 100), seed=index) for index in range(7)]
    frames += [render_sign(*next_texts, seed=index) for index in range(7, 10)]
    run = run_tracker(sign_spotter, frames)
    assert run.texts == [["PLATFORM"]] * 7 + [[text for text, _, _ in next_texts]] * 3
    kinds = Counter(kind for kind, _ in run.events)
    assert kinds["appeared"] == kinds["left"] > 0


@pytest.mark.parametrize("rate", [1, 10])
def test_left_event_follows_the_track_timeout_and_has_the_crop(sign_spotter, spotter, rate):
    tracker, departures = sign_spotter.create_tracker(), []
    for index in range(3 * rate):
        frame = render_sign(("EMERGENCY EXIT", 30, 200), *[("BAY", 120, 60)] * (index == 0))
        events = tracker.update(frame, index / rate).events
        departures += [(index / rate, event) for event in events if event.kind == "left"]
    ((seconds, event),) = departures
    assert 1 <= seconds <= 1 + 1 / rate
    assert get_texts(spotter(np.pad(event.crop, ((20, 20), (20, 20), (0, 0)), "edge"))) == ["BAY"]


def test_frame_size_can_change_down_to_one_pixel(sign_spotter):
    frame = render_sign(("EXIT", 30, 200))
    frames = [frame, *[frame[:1, :1]] * 2, *[frame[:9, :200]] * 2, frame]
    assert run_tracker(sign_spotter, frames).texts == [["EXIT"], [], [], [], [], ["EXIT"]]


def test_caller_can_reuse_its_frame_buffer(sign_spotter):
    buffer = render_sign()

    def generate_frames():
        for text in ["4711", "4712", "4713"]:
            buffer[:] = render_sign((text, 150, 100))
            yield buffer

    assert run_tracker(sign_spotter, generate_frames()).texts == [["4711"], ["4712"], ["4713"]]
