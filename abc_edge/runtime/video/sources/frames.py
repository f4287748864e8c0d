"""The record that a source yields for each frame."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

DEFAULT_FRAME_RATE = 30.0
"""Frames per second assumed for a source that declares no rate."""


class CapturedFrame(NamedTuple):
    """A decoded frame and its timing."""

    get_image: Callable[[], np.ndarray]
    """Returns the (height, width, 3) uint8 BGR image; lazy, so a dropped frame is not converted."""
    timestamp: float
    """Presentation time in seconds since the first frame."""
    frame_rate: float
    """Frames per second, as the source declares it."""
    arrival_time: float
    """Arrival time in seconds, by `time.monotonic`."""
    is_live: bool
    """True if the source has no end, so that a newer frame supersedes this one."""
    skipped_count: int = 0
    """Number of live frames that the source dropped since the one it last yielded."""
