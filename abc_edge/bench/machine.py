"""A description of the hardware, libraries and backends, for `doctor` and for benchmark reports."""

import json
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import cv2
import numpy as np

from abc_edge import __version__, _native
from abc_edge.errors import BackendError, MissingDependencyError
from abc_edge.runtime.artifacts import open_model
from abc_edge.runtime.backends.base import BackendOptions
from abc_edge.runtime.backends.registry import BACKENDS
from abc_edge.runtime.backends.selection import AUTO, open_backend
from abc_edge.runtime.spotter import DEFAULT_MODEL, get_default_thread_count
from abc_edge.runtime.video.sources.cameras import get_gstreamer_version
from abc_edge.utils.gpu import has_gpu

SYSTEM_ROOT = Path("/")
_JETPACK_BY_L4T_RELEASE = {"32": "4", "34": "5", "35": "5", "36": "6", "38": "7", "39": "7"}
_ARM_CORE_BY_PART = {
    "0xd07": "Cortex-A57",
    "0xd08": "Cortex-A72",
    "0xd0b": "Cortex-A76",
    "0xd42": "Cortex-A78AE",
    "0xd83": "Neoverse-V3AE",
}


def read_system_file(path: Path) -> str:
    """Return the stripped text of `path`, or "" if it is absent or, as a disabled sensor, fails."""
    try:
        return path.read_bytes().decode(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def extract_group(pattern: str, text: str) -> str:
    """Return group 1 of the first match of `pattern` in `text`, or "" if there is none."""
    match = re.search(pattern, text, re.MULTILINE)
    return match[1].strip() if match else ""


def _get_package_version(*packages: str) -> str:
    """Return the version of the first of `packages` that is installed, or ""."""
    for package in packages:
        with suppress(PackageNotFoundError):
            return version(package)
    return ""


def describe_machine(root: Path = SYSTEM_ROOT) -> dict[str, str]:
    """Return hardware names and library versions by display name, with "" for what is absent."""
    return {
        "abc_edge": __version__,
        "board": read_system_file(root / "proc/device-tree/model"),
        "JetPack": _read_jetpack_version(root),
        "CPU": f"{_read_cpu_name(root)}, {cv2.getNumberOfCPUs()} usable cores",
        "kernels": ", ".join(_native.list_kernels()),
        "GPU": _describe_gpu(),
        "CUDA": _read_cuda_version(root),
        "TensorRT": _get_package_version(
            "tensorrt", "tensorrt-cu12", "tensorrt-cu13", "tensorrt-rtx"
        ),
        "TVM": _get_package_version("apache-tvm"),
        "ONNX Runtime": _get_package_version("onnxruntime", "onnxruntime-gpu"),
        "OpenCV": cv2.__version__,
        "its GStreamer": get_gstreamer_version(),
        "NumPy": np.__version__,
        "Python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
    }


def describe_backends() -> dict[str, str]:
    """Return the status of "auto" and of each backend with the default model. Nothing is built."""
    model, _ = open_model(DEFAULT_MODEL)
    thread_count = get_default_thread_count()
    options = BackendOptions(model, thread_count, allow_build=False, allow_self_test=False)
    statuses = {}
    for name in (AUTO, *BACKENDS):
        try:
            statuses[name] = f"ready: {open_backend(name, options).description}"
        except MissingDependencyError as error:
            statuses[name] = f"unusable: {error}"
        except BackendError as error:
            statuses[name] = f"not yet: {error}"
    return statuses


def _read_jetpack_version(root: Path) -> str:
    text = read_system_file(root / "etc/nv_tegra_release")
    release = extract_group(r"R(\d+) \(release\)", text)
    revision = extract_group(r"REVISION: ([\d.]+)", text)
    return release and f"{_JETPACK_BY_L4T_RELEASE.get(release, '?')} (L4T {release}.{revision})"


def _read_cpu_name(root: Path) -> str:
    text = read_system_file(root / "proc/cpuinfo")
    if core := _ARM_CORE_BY_PART.get(extract_group(r"^CPU part\s*:(.*)", text)):
        return core
    return extract_group(r"^model name\s*:(.*)", text) or platform.machine()


def _read_cuda_version(root: Path) -> str:
    with suppress(ValueError, KeyError):
        return json.loads(read_system_file(root / "usr/local/cuda/version.json"))["cuda"]["version"]
    return ""


def _describe_gpu() -> str:
    with suppress(ImportError, BackendError):
        from abc_edge.runtime.backends.tensorrt.cuda_driver import Gpu

        gpu = Gpu()
        return f"{gpu.name}, {gpu.architecture}"
    return "present" if has_gpu() else ""
