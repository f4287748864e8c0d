"""Alpha compositing."""

import cv2
import numpy as np

# Visible content with a higher mean intensity, from 0 to 1, is composited over black.
_LIGHT_CONTENT_THRESHOLD = 0.75


def flatten_alpha(image: np.ndarray) -> np.ndarray:
    """Composite uint8 (height, width, 4) over a background, and return (height, width, 3).

    The background is white, or black if the visible content is light, as white lettering is.
    """
    colors, alpha = cv2.cvtColor(image, cv2.COLOR_BGRA2BGR), cv2.extractChannel(image, 3)
    if alpha.min() == 255:
        return colors
    opacity = cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR)
    premultiplied = cv2.multiply(colors, opacity, scale=1 / 255)
    threshold = _LIGHT_CONTENT_THRESHOLD * sum(cv2.sumElems(opacity))
    is_light = sum(cv2.sumElems(premultiplied)) > threshold
    return premultiplied if is_light else cv2.add(premultiplied, 255 - opacity)
