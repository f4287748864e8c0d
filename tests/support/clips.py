"""Generated video: a camera that moves over a photo, rendered signs, and an H.264 writer."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from abc_edge.bench.camera_clip import write_clip as write_clip

SIZE, RATE = (1280, 720), 30
SIGN_SIZE = (480, 270)
Color = tuple[float, float, float]

# The end points of the segments a to g, in a cell of 1 by 2, and the segments of each digit.
_SEGMENTS = dict(
    zip(
        "abcdefg",
        np.reshape([int(digit) for digit in "0010101111120212010200010111"], (7, 2, 2)),
        strict=True,
    )
)
_DIGIT_SEGMENTS = "abcdef bc abdeg abcdg bcfg acdfg acdefg abc abcdefg abcdfg".split()  # noqa: SIM905


def generate_moving_frames(
    photo: np.ndarray, seed: int, frame_count: int = 60, size: tuple[int, int] = SIZE
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield BGR frames with shake, blur and noise, each with the transform (2, 3) from `photo`.

    The whole photo stays inside the frame, whose `size` is (width, height).
    """
    rng = np.random.default_rng(seed)
    phases, periods = rng.uniform(0, 2 * np.pi, 6), rng.uniform(40, 110, 6)
    photo_size = np.array(photo.shape[1::-1])
    scale = 0.84 * min(size / photo_size)
    factor = min(scale, 1)
    downscaled = cv2.resize(photo, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    noise_rows = rng.normal(0, 6, (2 * size[1], size[0], 1)).astype(np.int16).repeat(3, 2)
    for index in range(frame_count):
        x, y, zoom, rotation, defocus, exposure = np.sin(phases + 2 * np.pi * index / periods)
        transform: np.ndarray = cv2.getRotationMatrix2D(
            (photo_size / 2).tolist(), 3 * rotation, scale * (1 + 0.05 * zoom)
        )
        transform[:, 2] += np.multiply(size, (0.5 + 0.06 * x, 0.5 + 0.03 * y)) - photo_size / 2
        transform[:, 2] += rng.normal(0, 1.5, 2)
        from_downscaled = transform * [*photo_size / downscaled.shape[1::-1], 1]
        frame = cv2.warpAffine(downscaled, from_downscaled, size, borderValue=(110, 110, 110))
        blur_kernel = np.zeros((13, 13), np.float32)
        offset = np.rint(rng.normal(0, 2, 2).clip(-6, 6)).astype(int)
        cv2.line(blur_kernel, (6 - offset).tolist(), (6 + offset).tolist(), (1,))
        frame = cv2.filter2D(frame, -1, blur_kernel * (1 + 0.1 * exposure) / blur_kernel.sum())
        frame = cv2.GaussianBlur(frame, (0, 0), 0.9 + 0.6 * defocus)
        noise = noise_rows[rng.integers(size[1]) :][: size[1]]
        yield cv2.add(frame, noise, dtype=cv2.CV_8U), transform


def render_sign(
    *texts: tuple[str, float, float],
    seed: int = 0,
    font_size: int = 44,
    anchor: str = "la",
    foreground: Color = (20, 20, 20),
    background: Color = (225, 225, 225),
) -> np.ndarray:
    """Return a noisy BGR frame with each (text, x, y) drawn at Pillow's `anchor`."""
    mask, font = Image.new("L", SIGN_SIZE), ImageFont.load_default(font_size)
    for text, x, y in texts:
        ImageDraw.Draw(mask).text((x, y), text, 255, font, anchor)
    return _colorize_mask(np.asarray(mask), foreground, background, seed)


def render_seven_segment(digits: str, seed: int = 0) -> np.ndarray:
    """Return a noisy BGR frame of a seven-segment display."""
    mask = np.zeros(SIGN_SIZE[::-1], np.uint8)
    for index, digit in enumerate(digits):
        for segment in _DIGIT_SEGMENTS[int(digit)]:
            start, end = (20 * _SEGMENTS[segment] + (150 + 32 * index, 110)).tolist()
            cv2.line(mask, start, end, (255,), 4, cv2.LINE_AA)
    return _colorize_mask(mask, (30, 30, 30), (170, 200, 180), seed)


def _colorize_mask(mask: np.ndarray, foreground: Color, background: Color, seed: int) -> np.ndarray:
    image = background + mask[..., None] / 255 * np.subtract(foreground, background)
    noise = np.random.default_rng(seed).normal(0, 3, (*mask.shape, 1))
    return (image + noise).clip(0, 255).astype(np.uint8)


def write_sign_clip(path: Path, texts: Iterable[str], frames_per_text: int = 6) -> Path:
    """Write a clip of a sign that shows each of `texts` in turn, and return `path`."""
    signs = [render_sign((text, 240, 135), font_size=56, anchor="mm") for text in texts]
    write_clip(path, [sign for sign in signs for _ in range(frames_per_text)])
    return path
