"""An exported artifact: a directory with a target's files, the model and a manifest."""

import hashlib
import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from msgspec import field

from abc_edge.errors import ModelError
from abc_edge.graph.model import Model
from abc_edge.graph.serialization import load_model, resolve_model_path
from abc_edge.utils.schema import Record, decode_record

FORMAT_VERSION = 1
MANIFEST_FILE, MODEL_FILE, TVM_LIBRARY_FILE = "artifact.json", "model.safetensors", "model.so"
_MAX_MANIFEST_LENGTH = 2**16

Target = Literal["onnx", "tensorrt", "tvm"]
ModelSource = str | PathLike[str] | Model


class Manifest(Record, frozen=True):
    version: int
    target: Target
    files: dict[str, str]
    """The SHA-256 of each file, by name."""
    built_for: dict[str, str] = field(default_factory=dict)
    """What a compiled library requires of the machine that loads it."""


@dataclass(frozen=True)
class Artifact:
    directory: Path
    manifest: Manifest

    def get_file(self, name: str, verify_hash: bool = False) -> Path:
        """Return the path of a file. Raises ModelError if it is missing or fails the hash check."""
        path = self.directory / name
        if not path.is_file() or (verify_hash and hash_file(path) != self.manifest.files.get(name)):
            raise ModelError(f"{path}: missing or damaged; {self.remedy}")
        return path

    @property
    def remedy(self) -> str:
        """Instructions that rebuild this artifact."""
        options = f"--model {self.directory} --to {self.manifest.target} -o NEW"
        return f"export it again, with abc-edge export {options}"


def hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_manifest(directory: Path) -> Manifest:
    """Return an artifact's manifest. Raises ModelError if it is missing, damaged or too new."""
    path = directory / MANIFEST_FILE
    try:
        with path.open(encoding="utf-8-sig") as file:
            manifest = decode_record(Manifest, json.loads(file.read(_MAX_MANIFEST_LENGTH)))
    except FileNotFoundError as error:
        raise ModelError(
            f"{directory}: a directory, but not an artifact: it has no {MANIFEST_FILE}"
        ) from error
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(
            f"{path}: damaged, or from a newer release ({error}); "
            f"the model itself is {directory / MODEL_FILE}"
        ) from error
    if manifest.version > FORMAT_VERSION:
        raise ModelError(f"{directory}: artifact format {manifest.version} needs a newer abc_edge")
    return manifest


def open_model(source: ModelSource) -> tuple[Model, Artifact | None]:
    """Load a shipped model by name, a model file, or an artifact's directory."""
    if isinstance(source, Model):
        return source, None
    path = resolve_model_path(source)
    if path.is_dir():
        artifact = Artifact(path, read_manifest(path))
        return load_model(path / MODEL_FILE), artifact
    if (path.parent / MANIFEST_FILE).is_file() and path.suffix in (".onnx", ".so", ".json"):
        raise ModelError(f"{path}: one file of an artifact; name its directory, {path.parent}")
    return load_model(path), None
