"""The `auto` backend: the selection that `abc-edge prepare` saved, or else a CPU backend."""

import logging
import platform
from dataclasses import replace
from pathlib import Path

from abc_edge import _native
from abc_edge.errors import BackendError, MissingDependencyError
from abc_edge.graph.model import Model
from abc_edge.graph.serialization import compute_fingerprint
from abc_edge.runtime.backends.base import Backend, BackendOptions
from abc_edge.runtime.backends.registry import (
    create_backend,
    get_backend_for_target,
    list_auto_candidates,
)
from abc_edge.utils.cache import get_cache_directory, lock_cache_entry
from abc_edge.utils.files import write_atomically
from abc_edge.utils.gpu import has_gpu

AUTO = "auto"

_logger = logging.getLogger("abc_edge")


def open_backend(name: str, options: BackendOptions) -> Backend:
    """Open the backend `name`, which may be "auto". Raises BackendError if it cannot run."""
    return _open_auto(options) if name == AUTO else create_backend(name, options)


def save_backend_selection(model: Model, backend_name: str) -> None:
    """Make `auto` select `backend_name` for `model` on this machine."""
    entry = _get_selection_directory() / compute_fingerprint(model)
    with lock_cache_entry(entry), write_atomically(entry) as temporary_path:
        temporary_path.write_text(f"{backend_name}\n")


def _load_backend_selection(model: Model) -> str | None:
    directory = _get_selection_directory()
    try:
        if not directory.is_dir():  # Saves hashing the model.
            return None
        name = (directory / compute_fingerprint(model)).read_text().strip()
    except (OSError, ValueError):
        return None
    return name if name in list_auto_candidates() else None


def _get_selection_directory() -> Path:
    return get_cache_directory() / f"choices-{platform.machine()}-{_native.list_kernels()[0]}"


def _open_auto(options: BackendOptions) -> Backend:
    if options.get_artifact("onnx"):
        return create_backend("onnxruntime", options)
    notes = []
    if selection := _load_backend_selection(options.model):
        try:
            return create_backend(
                selection, replace(options, allow_build=False, allow_self_test=False)
            )
        except BackendError as error:
            _logger.warning("%s was prepared, but the CPU runs instead: %s", selection, error)
            notes.append(f"{selection} was prepared but cannot run")
    elif has_gpu():
        notes.append("a GPU is idle: run abc-edge prepare")
    backend = None
    if options.model.is_float:
        try:
            backend = create_backend("onnxruntime", options)
        except MissingDependencyError:
            notes.append("the onnx extra would run this float model faster")
    backend = backend or create_backend("native", options)
    if artifact := options.artifact:
        _logger.warning(
            "%s runs on %s; to run its own files, name the backend %s",
            artifact.directory,
            backend.name,
            get_backend_for_target(artifact.manifest.target),
        )
    backend.description = "; ".join([backend.description, *notes])
    return backend
