"""Detection of an NVIDIA GPU without loading its driver."""

from pathlib import Path

DEVICE_DIRECTORY = Path("/dev")
# A container that is given one GPU of several keeps its index, as in /dev/nvidia3.
_DEVICE_PATTERNS = ("nvidia[0-9]*", "nvgpu", "nvhost-gpu")


def has_gpu() -> bool:
    """Return whether the device file of a discrete or Jetson GPU exists."""
    return any(any(DEVICE_DIRECTORY.glob(pattern)) for pattern in _DEVICE_PATTERNS)
