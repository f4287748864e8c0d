"""Exports a model as an artifact, which is written atomically and only if it passes a self-test."""

import json
import platform
import secrets
import shutil
from contextlib import suppress
from os import PathLike
from pathlib import Path

from abc_edge.errors import MissingDependencyError, ModelError, OptionError, require_extra
from abc_edge.graph.model import EdgeModel, Model
from abc_edge.graph.serialization import resolve_model_path, save_model
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime import artifacts
from abc_edge.runtime.artifacts import MANIFEST_FILE, MODEL_FILE, Artifact, Manifest, Target
from abc_edge.runtime.backends.base import Backend, BackendOptions
from abc_edge.runtime.backends.comparison import run_self_test
from abc_edge.runtime.backends.registry import create_backend, get_backend_for_target
from abc_edge.utils.gpu import has_gpu
from abc_edge.utils.schema import encode_record

STANDALONE_FILE = "spotter.onnx"
"""The graph of an ONNX artifact that needs no other file and no abc_edge."""


def export_model(
    source: str | PathLike[str],
    target: Target,
    output_directory: str | PathLike[str],
    machine: str = "host",
) -> str:
    """Write an artifact, and return a sentence that reports its self-test.

    Args:
        source: A shipped model's name, a model file or an artifact.
        target: "onnx", "tensorrt" or "tvm".
        output_directory: It must be absent, empty or an earlier artifact, which is replaced.
        machine: For TVM only: "host", "aarch64" or "cuda".
    """
    if machine != "host" and target != "tvm":
        raise OptionError(f"only a TVM artifact is built for a machine: {target}'s is portable")
    output, source_path = Path(output_directory).resolve(), resolve_model_path(source).resolve()
    _check_output(source_path, output)
    # The manifest is bypassed, so that an artifact with a damaged one can be exported again.
    model_file = Path(source, MODEL_FILE)
    model, _ = artifacts.open_model(model_file if model_file.is_file() else source)
    output.parent.mkdir(parents=True, exist_ok=True)
    staging, backup = (output.with_name(f".{secrets.token_hex(8)}.partial") for _ in range(2))
    try:
        staging.mkdir()
        report = _test_artifact(model, _write_artifact(model, target, staging, machine))
        _check_output(source_path, output)
        if output.exists():
            output.rename(backup)
        staging.rename(output)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(output)) from error
    finally:
        if backup.exists() and not output.exists():
            backup.rename(output)
        for directory in (staging, backup):
            shutil.rmtree(directory, ignore_errors=True)
    return report


def _check_output(source: Path, output: Path) -> None:
    if output == source or output in source.parents:
        raise OptionError(f"{output} holds the model being exported; name another directory")
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    try:
        exported = {MANIFEST_FILE, *artifacts.read_manifest(output).files}
    except ModelError as error:
        raise OptionError(
            f"{output} exists and is not an artifact; name a new directory"
        ) from error
    if others := sorted(path.name for path in output.iterdir() if path.name not in exported):
        raise OptionError(
            f"{output} holds {others[0]}, which no export wrote; name a new directory"
        )


def _write_artifact(model: Model, target: Target, directory: Path, machine: str) -> Artifact:
    save_model(model, directory / MODEL_FILE)
    built_for = {}
    if target == "tvm":
        with require_extra("tvm", "exporting to TVM"):
            from abc_edge.export.tvm.library import write_library
        built_for = write_library(model, directory / artifacts.TVM_LIBRARY_FILE, machine)
    else:
        with require_extra("onnx", f"exporting to {target}"):
            from abc_edge.compiler.onnx import build_onnx_graphs
            from abc_edge.compiler.onnx.profiles import make_profile
            from abc_edge.compiler.onnx.standalone import build_standalone_graph
        graphs = build_onnx_graphs(model, target)
        for name, graph in graphs.items():
            (directory / f"{name}.onnx").write_bytes(graph.SerializeToString())
        if target == "onnx" and isinstance(model, EdgeModel):
            standalone = build_standalone_graph(model)
            (directory / STANDALONE_FILE).write_bytes(standalone.SerializeToString())
        if target == "tensorrt":
            profiles = {name: make_profile(model, name) for name in graphs}
            (directory / "profiles.json").write_text(json.dumps(profiles))
    files = {path.name: artifacts.hash_file(path) for path in sorted(directory.iterdir())}
    manifest = Manifest(artifacts.FORMAT_VERSION, target, files, built_for)
    (directory / MANIFEST_FILE).write_text(json.dumps(encode_record(manifest), indent=2))
    return Artifact(directory, manifest)


def _test_artifact(model: Model, artifact: Artifact) -> str:
    target, built_for = artifact.manifest.target, artifact.manifest.built_for
    if (machine := built_for.get("machine", platform.machine())) != platform.machine():
        return f"Not checked, since this is not {machine}: run abc-edge verify on the board."
    if built_for.get("device") == "cuda" and not has_gpu():
        return "Not checked, since there is no GPU here: run abc-edge verify where there is one."
    options, note = BackendOptions(model, 2, artifact, allow_self_test=False), ""
    backend: Backend | None = None
    if target != "tensorrt":
        backend = create_backend(get_backend_for_target(target), options)
    elif has_gpu():
        with suppress(MissingDependencyError):
            backend = create_backend("tensorrt", options)
    if backend is None:
        with require_extra("onnx", "checking a TensorRT artifact without a GPU"):
            from abc_edge.runtime.backends.onnx_runtime import OnnxRuntimeBackend
        backend = OnnxRuntimeBackend(options, "tensorrt")
        note = " TensorRT cannot run here: on the board, abc-edge prepare builds the engines."
    error = run_self_test(backend, model)
    if STANDALONE_FILE in artifact.manifest.files:
        from abc_edge.export.standalone import StandaloneReader

        words = StandaloneReader(artifact.get_file(STANDALONE_FILE).read_bytes())(make_test_image())
        note = f" {STANDALONE_FILE}, which needs only ONNX Runtime, reads {len(words)} test words."
    return f"On {backend.name}, its outputs are within {error:.2%} of the reference's.{note}"
