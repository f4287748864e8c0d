"""No result shows a text that has been gone for over 0.1 s, and the new text shows promptly."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.clips import generate_moving_frames, render_seven_segment, render_sign
from tests.support.environment import get_texts
from tests.support.tracking import create_word_tracker, find_stale_texts, run_tracker

pytestmark = pytest.mark.unsanitized

CHANGES = [
    ("1047382910", "1047392910"),
    ("$3.59", "$3.89"),
    ("12.5", "125"),
    ("375", "3.75"),
    ("-12.5kg", "12.5kg"),
    ("48.2", "-48.2"),
    ("UNLOCKED", "LOCKED"),
    ("SAFE", "UNSAFE"),
    ("1500", "500"),
    ("Level", "LEVEL"),
]
STYLES = {
    "plain": {},
    "small": {"font_size": 20},
    "low contrast": {"foreground": (195, 195, 195)},
}


def render_values(texts, **style):
    """Right-aligned, so that a prefix changes no pixel of the remaining characters."""
    return [
        render_sign((text, 380, 100), seed=index, anchor="ra", **style)
        for index, text in enumerate(texts)
    ]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("old", "new"), CHANGES)
def test_text_that_changes_in_place_is_replaced_in_the_same_frame(sign_spotter, old, new, style):
    texts = [old] * (7 + len(old) % 3) + [new] * 4
    run = run_tracker(sign_spotter, render_values(texts, **STYLES[style]))
    assert run.texts == [[text] for text in texts]
    assert run.reported_texts == [old, new]


def test_changed_text_keeps_its_track(sign_spotter):
    run = run_tracker(sign_spotter, render_values(["104738"] * 4 + ["104739"] * 2))
    assert run.events == [("appeared", "104738"), ("changed", "104739"), ("left", "104739")]
    assert {word.track for words in run.words for word in words} == {1}


@pytest.mark.parametrize(("old", "new"), [("7256", "7255"), ("7255", "7256")])
def test_one_segment_of_a_display_changes_the_text(sign_spotter, old, new):
    texts = [old] * 7 + [new] * 5
    frames = [render_seven_segment(text, seed) for seed, text in enumerate(texts)]
    run = run_tracker(sign_spotter, frames)
    assert run.texts[6] == [old] and run.texts[-1] == [new]
    assert not find_stale_texts(run.texts, texts, np.arange(len(texts)) / 30)


@pytest.mark.parametrize(
    "timestamps",
    [
        *(np.arange(8) / rate for rate in (0.2, 1, 8, 30, 240)),
        np.cumsum([0, 0.01, 0.01, 3, 0.02, 0.2, 0.09, 0.09]),
        np.zeros(8),
        np.arange(8.0)[::-1],
    ],
    ids=["0.2", "1", "8", "30", "240", "variable", "constant", "decreasing"],
)
def test_counter_is_current_in_every_frame_at_any_rate(sign_spotter, timestamps):
    texts = [f"12:34:{second}" for second in range(15, 23)]
    run = run_tracker(sign_spotter, render_values(texts), timestamps)
    assert run.texts == [[text] for text in texts]
    assert run.reported_texts == texts


@pytest.mark.parametrize(("old", "new"), CHANGES[:6])
def test_change_under_camera_motion_is_never_stale(sign_spotter, old, new):
    texts = [old] * 10 + [new] * 8
    clips = {
        text: list(generate_moving_frames(render_values([text])[0], len(old), 18, (640, 360)))
        for text in (old, new)
    }
    run = run_tracker(sign_spotter, [clips[text][index][0] for index, text in enumerate(texts)])
    assert run.texts[9] == [old] and run.texts[-1] == [new]
    assert not find_stale_texts(run.texts, texts, np.arange(len(texts)) / 30)


@pytest.mark.parametrize("next_text", ["", "62.9"])
def test_text_that_fades_out_is_never_stale(sign_spotter, next_text):
    first, last = (
        render_sign((text, 150, 60), ("PRESSURE", 120, 180)) for text in ("62.8", next_text)
    )
    weights = np.linspace(-0.2, 1.3, 31).clip(0, 1)
    frames = [np.uint8(first * (1 - weight) + last * weight) for weight in weights]
    run = run_tracker(sign_spotter, frames)
    assert run.texts[0] == ["62.8", "PRESSURE"]
    assert run.texts[-1] == [*next_text.split(), "PRESSURE"]
    true_texts = ["62.8" if weight < 1 else next_text for weight in weights]
    assert not find_stale_texts(run.texts, true_texts, np.arange(len(frames)) / 30)


@pytest.mark.parametrize("rate", [1, 25, 240])
@pytest.mark.parametrize("new_score", [0, 0.15, 0.3])
def test_old_text_is_hidden_if_the_new_one_is_not_recognized_well(sign_spotter, rate, new_score):
    def spot(frame):
        (word,) = sign_spotter(frame)
        return (
            [word] if word.text == "-7.25" else [replace(word, score=new_score)] * (new_score > 0)
        )

    texts, tracker = ["-7.25"] * 8 + ["7.25"] * (rate // 10 + 2), create_word_tracker(spot)
    frames = dict(zip(["-7.25", "7.25"], render_values(["-7.25", "7.25"]), strict=True))
    timestamps = np.arange(len(texts)) / rate
    actual = [
        get_texts(tracker.update(frames[text], timestamp).words)
        for text, timestamp in zip(texts, timestamps, strict=True)
    ]
    assert actual[7] == ["-7.25"] and actual[-1] == ["7.25"] * (new_score >= 0.2)
    assert not find_stale_texts(actual, texts, timestamps)


@pytest.mark.parametrize(("score", "expected"), [(0.4, "HOTEL"), (0.6, "MOTEL")])
def test_only_a_confident_recognition_overrides_unchanged_pixels(sign_spotter, score, expected):
    frame = render_sign(("HOTEL", 150, 100))
    (word,) = sign_spotter(frame)
    tracker = create_word_tracker(lambda _: [word])
    for index in range(34):
        if index == 30:
            word = replace(word, text="MOTEL", score=score)
        words = tracker.update(frame, index / 30).words
    assert get_texts(words) == [expected]
