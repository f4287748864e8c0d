"""Camera and lighting augmentations for uint8 images."""

import math
from random import Random

import cv2
import numpy as np

_NOISE = np.random.default_rng(0).standard_normal(2**21, np.float32)


def sample_log_uniform(random: Random, low: float, high: float) -> float:
    """Return a number between `low` and `high` whose logarithm is uniformly distributed."""
    return low * (high / low) ** random.random()


def degrade_image(image: np.ndarray, random: Random, blur: float, strength: float) -> np.ndarray:
    """Randomly apply blur of up to `blur` pixels, noise and JPEG compression.

    `strength` multiplies the probability of each.
    """
    if random.random() < 0.4 * strength:
        image = cv2.GaussianBlur(image, (0, 0), 0.3 + blur * random.random() ** 1.5)
    if random.random() < 0.12 * strength:
        radius, angle = blur * random.uniform(0.7, 1.8), random.uniform(0, math.pi)
        half_size = math.ceil(radius)
        dx, dy = round(radius * math.cos(angle)), round(radius * math.sin(angle))
        kernel = np.zeros((2 * half_size + 1, 2 * half_size + 1), np.float32)
        cv2.line(kernel, (half_size - dx, half_size - dy), (half_size + dx, half_size + dy), 1)
        image = cv2.filter2D(image, -1, kernel / kernel.sum())
    if random.random() < 0.5 * strength:
        noise = sample_noise(image.shape, random)
        image = cv2.addWeighted(image, 1, noise, 10 * random.random() ** 2, 0, dtype=cv2.CV_8U)
    if random.random() < 0.25 * strength:
        quality = [cv2.IMWRITE_JPEG_QUALITY, random.randint(25, 85)]
        decoded = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_UNCHANGED)
        assert decoded is not None
        image = decoded
    return image


def jitter_gamma(image: np.ndarray, random: Random) -> np.ndarray:
    """Apply a random gamma to an image, and invert it with probability 0.25."""
    lookup_table = 255 * np.linspace(0, 1, 256) ** sample_log_uniform(random, 0.55, 1.8)
    return cv2.LUT(
        image, (255 - lookup_table if random.random() < 0.25 else lookup_table).astype(np.uint8)
    )


def jitter_color(image: np.ndarray, random: Random) -> np.ndarray:
    """Randomly change the hue, saturation, contrast and brightness of a BGR image."""
    saturation = 0 if random.random() < 0.08 else random.uniform(0.5, 1.4)
    channel_weights = saturation * np.eye(3) + (1 - saturation) / 3
    if random.random() < 0.4:
        channel_weights = channel_weights[random.sample(range(3), 3)]
    gain = sample_log_uniform(random, 0.45, 1.4) * (-1 if random.random() < 0.12 else 1)
    shift = np.array([random.uniform(-10, 10) for _ in range(3)]) + random.uniform(-35, 35)
    return cv2.transform(image, np.column_stack([gain * channel_weights, 128 * (1 - gain) + shift]))


def apply_lighting(image: np.ndarray, random: Random) -> np.ndarray:
    """Randomly apply uneven illumination, a shadow, haze and a color cast to a BGR image."""
    height, width = image.shape[:2]
    if random.random() < 0.5:
        darkest = random.randint(130, 230)
        grid = np.array([random.randint(darkest, 255) for _ in range(8)], np.uint8).reshape(2, 4)
        illumination = cv2.resize(grid, (width, height))
        if random.random() < 0.25:
            corners = [(random.randrange(width), -1), (random.randrange(width), height)]
            if random.random() < 0.5:
                corners = [(-1, random.randrange(height)), (width, random.randrange(height))]
            polygon = np.array(
                [(-1, -1), *corners, (-1, height) if corners[0][1] < 0 else (width, -1)]
            )
            cv2.fillConvexPoly(
                illumination, polygon, darkest * random.uniform(0.55, 0.85), cv2.LINE_AA
            )
        image = cv2.multiply(image, cv2.cvtColor(illumination, cv2.COLOR_GRAY2BGR), scale=1 / 255)
    if random.random() < 0.6:
        gain = random.uniform(0.45, 1.2)
        haze = max(1 - gain, 0) * 255 * random.random() ** 2
        matrix = np.full((3, 4), haze, np.float32)
        matrix[:, :3] = np.diag([gain * random.uniform(0.88, 1.12) for _ in range(3)])
        image = cv2.transform(image, matrix)
    return image


def add_glare(image: np.ndarray, random: Random) -> np.ndarray:
    """Return a BGR image with a soft reflection, which lowers the contrast by at most 60%."""
    glare: np.ndarray = np.zeros((12, 24), np.uint8)
    center, axes = (
        (random.randrange(24), random.randrange(12)),
        (random.randint(3, 20), random.randint(1, 4)),
    )
    cv2.ellipse(glare, center, axes, random.uniform(0, 180), 0, 360, random.randint(40, 150), -1)
    glare = cv2.resize(cv2.blur(glare, (random.randint(2, 4),) * 2), image.shape[1::-1])
    return cv2.add(
        image, cv2.multiply(~image, cv2.cvtColor(glare, cv2.COLOR_GRAY2BGR), scale=1 / 255)
    )


def sample_noise(shape: tuple[int, ...], random: Random) -> np.ndarray:
    """Return float32 standard normal noise of `shape`, copied from a precomputed buffer."""
    size = math.prod(shape)
    start = random.randrange(max(len(_NOISE) - size, len(_NOISE) // 2))
    return np.resize(_NOISE[start : start + size], shape)
