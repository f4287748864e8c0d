"""Building and caching of TensorRT engines."""

import hashlib
import json
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from abc_edge.compiler.onnx.profiles import MAX_IMAGE_SIDE, Profile
from abc_edge.errors import BackendError
from abc_edge.runtime.backends.tensorrt import library
from abc_edge.runtime.backends.tensorrt.library import trt
from abc_edge.utils.cache import get_cache_directory, lock_cache_entry
from abc_edge.utils.files import write_atomically

_logger = logging.getLogger("abc_edge")
_MAX_DETECTOR_BATCH_SIZE = 8
_IMAGE_INPUTS = frozenset({"frame", "atlas"})
# Part of the cache key. Increment it when `build_engine` changes.
_BUILD_SETTINGS_VERSION = 3
_CHECKSUM_BYTES = 32


class _Logger(trt.ILogger):
    """Keeps the last error message for the exception that follows it."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.last_error = "no error was logged"

    def log(self, severity: Any, message: str) -> None:
        if severity in (trt.ILogger.ERROR, trt.ILogger.INTERNAL_ERROR):
            self.last_error = message
        _logger.debug("TensorRT: %s", message)


class _Progress(trt.IProgressMonitor):
    """Counts steps, because phases nest and their number is unknown."""

    def __init__(self, bar: tqdm) -> None:
        trt.IProgressMonitor.__init__(self)
        self._bar = bar

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        self._bar.set_postfix_str(phase_name, refresh=False)

    def step_complete(self, phase_name: str, step: int) -> bool:
        try:
            self._bar.update()
        except KeyboardInterrupt:
            return False
        return True

    def phase_finish(self, phase_name: str) -> None:
        pass


# TensorRT keeps the first logger that it is given for the life of the process.
LOGGER = _Logger()


def split_profile(profile: Profile) -> list[Profile]:
    """Return an engine's optimization profiles, of which a context uses the first that fits.

    Before TensorRT 10.10, scratch memory follows a profile's maximum. A graph that reads whole
    images therefore has a further profile for usual frames, which needs a quarter of the memory.
    """
    if batch_profile := _make_batch_profile(profile):
        return [profile, batch_profile]
    if library.ACTIVATION_RESIZE is not None or _IMAGE_INPUTS.isdisjoint(profile):
        return [profile]
    small_profile = {
        name: [minimum, optimum, [n // 2 if n >= MAX_IMAGE_SIDE // 2 else n for n in maximum]]
        for name, (minimum, optimum, maximum) in profile.items()
    }
    return [small_profile, profile]


def _make_batch_profile(profile: Profile) -> Profile | None:
    """Return a detector's profile for several inputs of the optimal size, if its memory suffices.

    A batch has no more pixels than the largest single input, so it needs no more scratch memory.
    """
    if "input" not in profile:
        return None
    minimum, optimum, maximum = profile["input"]
    side = max(optimum[1:3])
    batch_size = min(maximum[1] * maximum[2] // side**2, _MAX_DETECTOR_BATCH_SIZE)
    if batch_size <= maximum[0]:
        return None
    return {"input": [minimum, [batch_size, *optimum[1:]], [batch_size, side, side, maximum[3]]]}


def build_engine(name: str, onnx_bytes: bytes, profile: Profile) -> bytes:
    """Return the serialized engine of an ONNX graph. Raises BackendError on a failure."""
    builder = trt.Builder(LOGGER)
    # Strong typing makes TensorRT keep the precisions that the Q/DQ nodes specify.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(onnx_bytes):
        raise BackendError(f"TensorRT cannot read the {name}: {parser.get_error(0)}")
    config = builder.create_builder_config()
    for shape_ranges in split_profile(profile):
        shapes = builder.create_optimization_profile()
        for tensor, (minimum, optimum, maximum) in shape_ranges.items():
            shapes.set_shape(tensor, minimum, optimum, maximum)
        config.add_optimization_profile(shapes)
    # TF32 has 10 mantissa bits, too few for pixel coordinates and for the sums that are quantized.
    config.clear_flag(trt.BuilderFlag.TF32)
    if library.ACTIVATION_RESIZE is not None:
        config.set_preview_feature(library.ACTIVATION_RESIZE, True)
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    with tqdm(desc=f"Building the {name}'s engine", unit=" steps", delay=1) as bar:
        config.progress_monitor = monitor = _Progress(bar)
        plan = builder.build_serialized_network(network, config)
        del monitor
    if plan is None:
        raise BackendError(f"TensorRT cannot build the {name}: {LOGGER.last_error}")
    return bytes(plan)


def get_engine_path(name: str, onnx_bytes: bytes, profile: Profile, gpu_name: str) -> Path:
    """Return the cache entry of an engine, which depends on everything that its build does."""
    directory_name = re.sub(r"[^\w.]+", "-", f"{trt.__name__} {trt.__version__} {gpu_name}")
    settings = json.dumps([profile, _BUILD_SETTINGS_VERSION]).encode()
    key = hashlib.sha256(onnx_bytes + settings).hexdigest()[:32]
    return get_cache_directory() / directory_name / f"{name}-{key}.engine"


def read_cache_entry(path: Path) -> bytes:
    """Return the content of `path`, or b"" if it is absent or damaged."""
    # TensorRT does not validate an engine, so each file ends with a checksum.
    data = path.read_bytes() if path.is_file() else b""
    content, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else b""


def write_cache_entry(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content + hashlib.sha256(content).digest())


def load_or_build_engine(
    name: str,
    onnx_bytes: bytes,
    profile: Profile,
    gpu_name: str,
    load: Callable[[bytes], Any],
    allow_build: bool = True,
) -> Any:
    """Return the cached engine, building it if it is missing, damaged or stale.

    `load` deserializes an engine, and returns None for one that this TensorRT or GPU rejects.
    """
    entry = get_engine_path(name, onnx_bytes, profile, gpu_name)

    def load_cached() -> Any:
        plan = read_cache_entry(entry)
        return load(plan) if plan else None

    if (engine := load_cached()) is not None:
        return engine
    if not allow_build:
        raise BackendError(f"the {name}'s engine is missing or stale: run abc-edge prepare")
    with lock_cache_entry(entry):
        if (engine := load_cached()) is not None:
            return engine
        if entry.exists():
            _logger.warning("%s is damaged or stale, and is being built again", entry)
        plan = build_engine(name, onnx_bytes, profile)
        if (engine := load(plan)) is None:
            raise BackendError(f"TensorRT cannot load the {name} it built: {LOGGER.last_error}")
        write_cache_entry(entry, plan)
    return engine
