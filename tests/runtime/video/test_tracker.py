"""`Spotter.create_tracker`, for the caller's own frames."""

import numpy as np
import pytest

from abc_edge import ImageError, OptionError
from tests.support.clips import render_sign

pytestmark = pytest.mark.unsanitized


def test_results_and_events_equal_those_of_stream(spotter, sign_clip):
    expected = list(spotter.stream(sign_clip))
    tracker = spotter.create_tracker(source=str(sign_clip))
    actual = [tracker.update(r.image[..., ::-1], r.frame / 30, "rgb") for r in expected]
    actual[-1].events.extend(tracker.finish())
    assert [r.to_dict() for r in actual] == [r.to_dict() for r in expected]
    events = [(event.kind, event.word.text) for result in actual for event in result.events]
    assert events == [("appeared", "NORTH"), ("changed", "SOUTH"), ("left", "SOUTH")]


def test_invalid_frame_or_timestamp_leaves_the_tracks_intact(spotter):
    tracker, frame = spotter.create_tracker(), render_sign(("EXIT", 150, 100))
    tracker.update(frame, np.float32(0))
    for timestamp in (None, float("nan"), "1"):
        with pytest.raises(OptionError, match="timestamp must be"):
            tracker.update(frame, timestamp)
    with pytest.raises(ImageError):
        tracker.update(None, 0.01)
    result = tracker.update(frame, 0.03)
    assert (result.frame, result.events, result.words[0].track) == (1, [], 1)


def test_source_name_is_redacted(spotter):
    assert "secret" not in spotter.create_tracker(source="rtsp://admin:secret@camera/1").source
