"""The backends by name. A backend's module, and its vendor library, are imported on first use."""

from dataclasses import dataclass
from importlib import import_module

from abc_edge.errors import BackendError, require_extra
from abc_edge.runtime.backends.base import Backend, BackendOptions


@dataclass(frozen=True)
class BackendEntry:
    module: str
    """The module under `abc_edge.runtime.backends`."""
    factory: str
    """Its callable that takes `BackendOptions` and returns the backend."""
    extra: str | None = None
    """The package extra that installs its dependencies."""
    artifact_target: str | None = None
    """The export target whose artifacts it runs."""
    is_auto_candidate: bool = True
    """Whether `prepare`, `verify` and `bench` try it by default, and `auto` may select it."""
    needs_self_test: bool = False
    """Whether it is compared with the reference each time it is opened by name."""


FP16_BASELINE = "tensorrt-fp16"
BACKENDS = {
    "native": BackendEntry("native", "open_native"),
    "onnxruntime": BackendEntry("onnx_runtime", "open_onnx_runtime", "onnx", "onnx"),
    "tensorrt": BackendEntry(
        "tensorrt.backend", "TensorRtBackend", "tensorrt", "tensorrt", needs_self_test=True
    ),
    FP16_BASELINE: BackendEntry(
        "tensorrt.backend", "Fp16Backend", "tensorrt", is_auto_candidate=False
    ),
    "cuda": BackendEntry("cuda", "CudaBackend", needs_self_test=True),
    # A TVM library is executable code, so it is loaded only when the user names this backend.
    "tvm": BackendEntry("tvm_runtime", "TvmBackend", "tvm", "tvm", is_auto_candidate=False),
    "reference": BackendEntry("reference", "ReferenceBackend", is_auto_candidate=False),
}


def list_auto_candidates() -> list[str]:
    return [name for name, entry in BACKENDS.items() if entry.is_auto_candidate]


def get_backend_for_target(target: str) -> str:
    """Return the name of the backend that runs artifacts of `target`."""
    return next(name for name, entry in BACKENDS.items() if entry.artifact_target == target)


def get_backend_entry(name: str) -> BackendEntry:
    """Return the entry of the backend `name`. Raises BackendError if there is none."""
    if name not in BACKENDS:
        names = ", ".join(["auto", *BACKENDS])
        raise BackendError(f"there is no backend {name!r}; this release has {names}")
    return BACKENDS[name]


def create_backend(name: str, options: BackendOptions) -> Backend:
    """Open a registered backend. Raises BackendError if it cannot run or fails its self-test."""
    entry = get_backend_entry(name)
    with require_extra(entry.extra or name, f"the {name} backend"):
        try:
            module = import_module(f"{__package__}.{entry.module}")
        except OSError as error:  # `ctypes` raises this for a shared library that does not load.
            raise ImportError(error) from error
    backend: Backend = getattr(module, entry.factory)(options)
    if entry.needs_self_test and options.allow_self_test:
        from abc_edge.runtime.backends.comparison import run_self_test

        run_self_test(backend, options.model)
    return backend
