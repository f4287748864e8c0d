"""Paint a text mask with random colors, textures and effects."""

from random import Random

import cv2
import numpy as np

LUMA_WEIGHTS = np.array([0.114, 0.587, 0.299])


def paint_text(
    mask: np.ndarray,
    textures: np.ndarray,
    random: Random,
    background: np.ndarray | None = None,
    is_plain: bool = False,
) -> np.ndarray:
    """Return a uint8 image of the text in `mask` (H, W), with the channels of `textures`.

    `textures` is (N, H, W) or (N, H, W, 3). The text is painted on `background`, or on a generated
    panel if that is None. `is_plain` disables strokes, shadows and scratches.
    """
    channel_count = 3 if textures.ndim == 4 else 1
    background_color, text_color = (
        sample_color(random, channel_count),
        sample_color(random, channel_count),
    )
    min_contrast = 45.0
    if background is not None:
        means, deviations = cv2.meanStdDev(background)
        background_color, min_contrast = (
            tuple(means[:, 0]),
            min(min_contrast + 2 * float(deviations.mean()), 100),
        )
    while abs(compute_luma(text_color) - compute_luma(background_color)) < min_contrast:
        text_color = sample_color(random, channel_count)
    contrast = abs(compute_luma(text_color) - compute_luma(background_color))

    def make_surface(color: tuple[float, ...], roughness: float) -> np.ndarray:
        texture = textures[random.randrange(len(textures))]
        texture = texture[random.randrange(len(texture) * 2 // 3) :]
        mean, deviation = cv2.meanStdDev(texture)
        gain = min(roughness * contrast / (float(deviation.mean()) + 1), 2)
        shift = np.array(color) - gain * mean[:, 0]
        tinted = cv2.transform(texture, np.column_stack([gain * np.eye(channel_count), shift]))
        return cv2.resize(tinted, mask.shape[::-1])

    def blend_images(lower: np.ndarray, mask: np.ndarray, upper: np.ndarray) -> np.ndarray:
        opacity = mask.astype(np.float32) * np.float32(1 / 255)
        return cv2.blendLinear(upper, lower, opacity, 1 - opacity)

    image = (
        make_surface(background_color, 0.38 * random.random() ** 2)
        if background is None
        else background
    )
    if is_plain:
        return blend_images(image, mask, make_surface(text_color, 0))
    if random.random() < 0.15:
        mask = cv2.dilate(mask, np.ones((random.randint(1, 3), random.randint(2, 3)), np.uint8))
    effect = random.random()
    if effect < 0.18:
        shadow = _make_shadow(mask, random)
        image = blend_images(
            image, shadow, np.full_like(image, sample_color(random, channel_count))
        )
    elif effect < 0.36:
        stroke = cv2.dilate(
            mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (random.choice((3, 5, 7)),) * 2)
        )
        stroke_color = sample_color(random, channel_count)
        if effect < 0.23:  # Hollow letters
            stroke_color, text_color = text_color, background_color
        image = blend_images(image, stroke, np.full_like(image, stroke_color))
    if random.random() < 0.12:
        mask = mask.copy()
        for _ in range(random.randint(1, 3)):
            endpoints = [
                (random.randrange(mask.shape[1]), random.randrange(mask.shape[0])) for _ in "ab"
            ]
            cv2.line(
                mask, endpoints[0], endpoints[1], random.choice((0, 0, 160)), random.randint(1, 2)
            )
    return blend_images(image, mask, make_surface(text_color, 0.3 * random.random() ** 3))


def _make_shadow(mask: np.ndarray, random: Random) -> np.ndarray:
    """Return the mask of a drop shadow or of the sides of extruded letters."""
    dx, dy = random.uniform(-4, 4), random.uniform(-3, 4)
    near, far = (
        cv2.warpAffine(
            mask, np.array([[1, 0, dx * fraction], [0, 1, dy * fraction]]), mask.shape[::-1]
        )
        for fraction in (0.5, 1)
    )
    return cv2.blur(far, (4, 4)) if random.random() < 0.4 else np.maximum(near, far)


def sample_color(random: Random, channel_count: int) -> tuple[float, ...]:
    """Return a random gray or BGR color."""
    if channel_count == 1 or random.random() < 0.45:
        return (random.uniform(0, 255),) * channel_count
    return tuple(random.uniform(0, 255) for _ in range(channel_count))


def compute_luma(color: tuple[float, ...]) -> float:
    """Return the gray level of a gray or BGR color."""
    return color[0] if len(color) == 1 else float(LUMA_WEIGHTS @ color)
