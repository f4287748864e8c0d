"""Jetson detection. There, JetPack installs OpenCV and TensorRT outside any virtual environment."""

import platform
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path


def is_jetson(root: Path = Path("/")) -> bool:
    """Return whether the machine whose file system is at `root` is a Jetson."""
    # A Yocto kernel's name has no "tegra", and a container has no device tree.
    with suppress(OSError):
        if b"nvidia,tegra" in (root / "proc/device-tree/compatible").read_bytes():
            return True
    return "tegra" in platform.release() or (root / "etc/nv_tegra_release").exists()


IS_JETSON = is_jetson()


def format_install_hint(package: str) -> str:
    """Return instructions that make JetPack's Debian `package` importable."""
    return f"apt install {package}, and make any venv with --system-site-packages"


if IS_JETSON and not find_spec("cv2"):
    raise ImportError(
        f"abc_edge needs JetPack's OpenCV: {format_install_hint('libopencv-python')}. "
        "With a Python other than JetPack's, pip install opencv-python-headless 'numpy<2'"
    )
