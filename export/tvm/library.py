"""Compiles a model's Relax module for a target machine, and links the native kernels into it."""

import hashlib
import logging
import platform
import shutil
import subprocess
import sysconfig
from importlib.metadata import version
from pathlib import Path

import tvm
from tvm.support import cc
from tvm_ffi import libinfo

from abc_edge.errors import BackendError, MissingDependencyError
from abc_edge.export.tvm.relax_module import build_relax_module
from abc_edge.graph.model import Model
from abc_edge.utils.cache import get_cache_directory, lock_cache_entry

# Holds CMakeLists.txt and native/: the root of a checkout, or the installed package.
_SOURCE_DIRECTORY = Path(__file__).resolve().parents[2]


def write_library(model: Model, path: Path, machine: str) -> dict[str, str]:
    """Write the shared library of `model` to `path`, and return its runtime requirements.

    `machine` is "host", "cuda" or an architecture such as "aarch64".
    """
    uses_cuda = machine == "cuda"
    if uses_cuda and model.sampler.reads_features:
        raise BackendError(
            "no CUDA kernel samples feature maps: for an imported model, use tensorrt"
        )
    machine = platform.machine() if machine in ("host", "cuda") else machine
    compiler = "c++" if machine == platform.machine() else f"{machine}-linux-gnu-g++"
    if not shutil.which(compiler):
        package = "g++" if compiler == "c++" else f"g++-{machine}-linux-gnu"
        raise BackendError(f"a TVM artifact is linked by {compiler}: apt install {package}")
    build_directory = _build_kernels(machine, compiler, uses_cuda)
    # Target the baseline instruction set: the kernels are selected at run time.
    target = {"kind": "llvm", "mtriple": f"{machine}-linux-gnu"}
    executable = tvm.compile(build_relax_module(model), tvm.target.Target(target))
    libraries = [
        "-Wl,--whole-archive",
        str(build_directory / "libabc_tvm.a"),
        "-Wl,--no-whole-archive",
    ]
    if uses_cuda:
        directories = (build_directory / "cuda_link_directories").read_text().split(";")
        libraries += [
            str(build_directory / "libabc_cuda.a"),
            *(f"-L{directory}" for directory in directories),
            "-lcudart_static",
        ]
    options = [*libraries, str(build_directory / "libabc_core.a"), "-pthread", "-s"]
    executable.export_library(str(path), fcompile=cc.cross_compiler(compiler, options))
    return {"machine": machine, "tvm": version("apache-tvm")} | (
        {"device": "cuda"} if uses_cuda else {}
    )


def _build_kernels(machine: str, compiler: str, uses_cuda: bool) -> Path:
    """Compile the static libraries unless they are cached, and return their directory."""
    headers = f"{libinfo.find_include_path()};{libinfo.find_dlpack_include_path()}"
    key = hashlib.sha256(
        f"{_SOURCE_DIRECTORY} {uses_cuda} {headers} {version('apache-tvm-ffi')}".encode()
    )
    for source in [
        _SOURCE_DIRECTORY / "CMakeLists.txt",
        *sorted(_SOURCE_DIRECTORY.glob("native/**/*.*")),
    ]:
        key.update(source.read_bytes())
    build_directory = get_cache_directory() / f"kernels-{machine}-{key.hexdigest()[:16]}"
    settings = {
        "ABC_CUDA": "ON" if uses_cuda else "OFF",
        "ABC_PYTHON": "OFF",
        "ABC_TVM_HEADERS": headers,
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": machine,
        "CMAKE_CXX_COMPILER": compiler,
    }
    with lock_cache_entry(build_directory):
        if not build_directory.exists():
            logging.getLogger("abc_edge").warning("Compiling the kernels for %s, once", machine)
        _run_cmake(
            "-S",
            _SOURCE_DIRECTORY,
            "-B",
            build_directory,
            *(f"-D{name}={value}" for name, value in settings.items()),
        )
        if uses_cuda and not (build_directory / "cuda_link_directories").exists():
            raise MissingDependencyError(
                "the CUDA kernels need the nvcc of CUDA 12 or later, on the PATH"
            )
        _run_cmake("--build", build_directory, "--target", "abc_tvm", "--parallel", "4")
    return build_directory


def _run_cmake(*arguments: str | Path) -> None:
    # The tvm extra installs CMake into the venv, which may not be on the PATH.
    program = shutil.which("cmake") or Path(sysconfig.get_path("scripts"), "cmake")
    process = subprocess.run([program, *arguments], capture_output=True, text=True)
    if process.returncode:
        message = " ".join(process.stderr.split())[-600:]
        raise BackendError(f"the kernels do not compile: {message}")
