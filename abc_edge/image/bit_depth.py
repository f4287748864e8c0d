"""Conversion of 16-bit, 32-bit and floating-point samples to 8 bits.

A file's sample type does not give its value range: sensors store 10 to 14 bits in 16, and thermal
or depth images occupy a narrow range at an arbitrary offset. The range is therefore estimated.
"""

import cv2
import numpy as np

# The white levels of normalized floats and of 8-, 10-, 12-, 14- and 16-bit data.
_WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)
# A signal that spans less than this fraction of the white level is stretched.
_MIN_RANGE_FRACTION = 0.25
# The headroom that a stretch leaves for outliers on each side, as a fraction of the signal range.
_OUTLIER_MARGIN = 0.5


def reduce_bit_depth(samples: np.ndarray) -> np.ndarray:
    """Convert `samples` (height, width[, channels]) to uint8 (height, width, channels).

    Color is divided by the smallest standard white level that is not exceeded, which preserves
    the appearance of a full-range image. If the signal spans only a small part of that range, or
    lies outside it, it is stretched to 0..255 instead. A fourth channel is alpha.
    """
    channels = [_to_finite(channel) for channel in np.moveaxis(np.atleast_3d(samples), 2, 0)]
    colors, alphas = channels[:3], channels[3:]
    windows = _select_color_windows(colors)
    windows += [(0, _find_white_level(float(alpha.max()))) for alpha in alphas]
    return np.dstack(
        [_apply_window(c, *window) for c, window in zip(channels, windows, strict=True)]
    )


def _to_finite(channel: np.ndarray) -> np.ndarray:
    """Return `channel` as dense uint16 or float32, with non-finite values at its extremes."""
    if channel.dtype.kind == "u" and channel.itemsize <= 2:
        return np.ascontiguousarray(channel, np.uint16)
    with np.errstate(over="ignore"):
        values = channel.astype(np.float32, order="C")
    finite_values = values[np.isfinite(values)]
    low, high = (finite_values.min(), finite_values.max()) if finite_values.size else (0, 0)
    return np.nan_to_num(values, copy=False, nan=low, neginf=low, posinf=high)


def _find_white_level(max_value: float) -> float:
    return next((level for level in _WHITE_LEVELS if max_value <= level), max_value)


def _select_color_windows(channels: list[np.ndarray]) -> list[tuple[float, float]]:
    """Return for each channel the sample values that map to 0 and to 255."""
    extremes = [(float(channel.min()), float(channel.max())) for channel in channels]
    ranges = [_estimate_signal_range(c, *pair) for c, pair in zip(channels, extremes, strict=True)]
    span = max(high - low for low, high in ranges)
    white_level = _find_white_level(max(max_value for _, max_value in extremes))
    is_nonnegative = all(low >= 0 for low, _ in ranges)
    if span == 0 or (is_nonnegative and span >= _MIN_RANGE_FRACTION * white_level):
        return [(0, white_level)] * len(channels)
    # Each channel has its own offset, but one gain serves all, so that none amplifies only noise.
    margin = _OUTLIER_MARGIN * span
    windows = [
        (max(min_value, low - margin), min(max_value, high + margin))
        for (low, high), (min_value, max_value) in zip(ranges, extremes, strict=True)
    ]
    width = max(high - low for low, high in windows)
    return [(low, low + width) for low, _ in windows]


def _estimate_signal_range(
    channel: np.ndarray, min_value: float, max_value: float
) -> tuple[float, float]:
    """Return the range of `channel` without defective pixels and saturated or no-data areas.

    Percentiles would also discard text that covers a small fraction of the image. A median filter
    removes only isolated pixels, and saturated or no-data areas equal `max_value` or `min_value`.
    """
    filtered = cv2.medianBlur(channel, 3)
    for values in (filtered[(filtered > min_value) & (filtered < max_value)], filtered):
        if values.size and (low := float(values.min())) < (high := float(values.max())):
            return low, high
    return min_value, max_value


def _apply_window(channel: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map `low`..`high` linearly to uint8 0..255, and clip the values outside."""
    values = channel.astype(np.float32)
    values.clip(low, high, out=values)
    values -= np.float32(low)
    values /= np.float32((high - low) / 255)
    return np.rint(values, out=values).clip(0, 255).astype(np.uint8)
