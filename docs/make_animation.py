"""Generates docs/tracked.webp: a clip that moves over the sample image, with its tracked words.

Usage, in the repository's root: python -m docs.make_animation
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from abc_edge import Spotter, draw
from abc_edge.image.io import read_image
from tests.support.clips import write_clip

FRAME_COUNT, FRAME_SIZE = 72, (960, 540)


def generate_looping_frames(photo: np.ndarray) -> Iterator[np.ndarray]:
    """Yield one period of a pan, zoom and rotation over `photo`."""
    for phase in np.linspace(0, 2 * np.pi, FRAME_COUNT, endpoint=False):
        angle, scale = 4 * np.sin(phase), 0.85 + 0.06 * np.cos(phase)
        transform: np.ndarray = cv2.getRotationMatrix2D((600, 300), angle, scale)
        transform[:, 2] += 70 * np.sin(phase + 1) - 120, -30
        yield cv2.warpAffine(photo, transform, FRAME_SIZE, borderMode=cv2.BORDER_REPLICATE)


def main() -> None:
    photo = read_image(Path(__file__).with_name("sample.jpg"))
    with tempfile.TemporaryDirectory() as directory:
        clip = Path(directory, "clip.mp4")
        write_clip(clip, generate_looping_frames(photo))
        annotated = [draw(result.image, result.words) for result in Spotter().stream(clip)][::2]
    first, *others = (Image.fromarray(frame[..., ::-1]).resize((640, 360)) for frame in annotated)
    output_path = Path(__file__).with_name("tracked.webp")
    first.save(output_path, save_all=True, append_images=others, duration=67, loop=0, quality=30)


if __name__ == "__main__":
    main()
