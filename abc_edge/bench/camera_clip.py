"""Generated video of a fixed camera with one moving label."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FRAME_SIZE, BIT_RATE = (1280, 720), 4_000_000
_LABEL_SIZE, _CONVEYOR_HEIGHT, _CONVEYOR_COLOR = (220, 70), 130, (70, 70, 70)


def generate_fixed_camera_frames(
    photo: np.ndarray, text: str, frame_count: int, speed: float = 8
) -> Iterator[np.ndarray]:
    """Yield noisy BGR frames of `photo`, above a conveyor on which a label moves to and fro.

    `speed` is in pixels per frame, and may have a fraction.
    """
    (width, height), rng = FRAME_SIZE, np.random.default_rng(0)
    background = np.full((height, width, 3), _CONVEYOR_COLOR, np.uint8)
    background[:-_CONVEYOR_HEIGHT] = cv2.resize(photo, (width, height - _CONVEYOR_HEIGHT))
    label = Image.new("RGB", _LABEL_SIZE, (225, 225, 225))
    center = label.width / 2, label.height / 2
    ImageDraw.Draw(label).text(center, text, (20, 20, 20), ImageFont.load_default(44), "mm")
    noise_rows = rng.normal(0, 3, (2 * height, width, 1)).astype(np.int16).repeat(3, 2)
    travel, top = width - label.width - 40, height - label.height - 20
    for index in range(frame_count):
        frame, left = background.copy(), 20 + abs((speed * index + travel) % (2 * travel) - travel)
        frame[top : top + label.height] = cv2.warpAffine(
            np.asarray(label),
            np.array([[1, 0, left], [0, 1, 0]], float),
            (width, label.height),
            borderValue=_CONVEYOR_COLOR,
        )
        yield cv2.add(frame, noise_rows[rng.integers(height) :][:height], dtype=cv2.CV_8U)


def write_clip(
    path: Path, frames: Iterable[np.ndarray], rate: int = 30, bit_rate: int = BIT_RATE
) -> None:
    """Encode BGR `frames` as a camera does: H.264 with one keyframe per second."""
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "tune": "zerolatency", "g": str(rate)}
        stream = container.add_stream("libx264", rate, options, bit_rate=bit_rate)
        for index, frame in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode(None))
