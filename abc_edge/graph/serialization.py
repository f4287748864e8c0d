"""The model file: safetensors with a JSON header and a checksum."""

import hashlib
import json
import os
from os import PathLike
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from abc_edge.errors import ModelError
from abc_edge.graph.migrations import migrate_header
from abc_edge.graph.model import Model
from abc_edge.graph.schema import Tensors, decode_model, encode_model
from abc_edge.utils.files import write_atomically
from abc_edge.utils.schema import decode_record, require

MAX_FILE_BYTES = 2**30
MAX_HEADER_LENGTH = 2**22
HEADER_KEY = "abc_edge_model"
SHIPPED_MODEL_DIRECTORY = Path(__file__).parent.parent / "models"

_DTYPES = {"U8", "I8", "I32", "F32"}


def resolve_model_path(
    name: str | PathLike[str], directory: Path = SHIPPED_MODEL_DIRECTORY
) -> Path:
    """Return the file of the shipped model `name` in `directory`, or else `name` as a path."""
    shipped = {path.stem: path for path in directory.glob("*.safetensors")}
    if isinstance(name, str) and name in shipped:
        return shipped[name]
    if not os.path.exists(name):
        raise ModelError(f"{name}: no such file, nor a shipped model ({', '.join(shipped)})")
    return Path(name)


def save_model(model: Model, path: Path) -> None:
    """Write `model` to `path` atomically, in the current format."""
    header, tensors = _serialize(model)
    metadata = {HEADER_KEY: header, "sha256": compute_checksum(header, tensors)}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(tensors, metadata))


def load_model(path: Path) -> Model:
    """Load and validate a model file of any format. Raises ModelError, naming `path`."""
    try:
        require(path.is_file(), "it is not a file")
        size = path.stat().st_size
        require(size <= MAX_FILE_BYTES, f"the size limit is 1 GB, got {size:,} bytes")
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            require(HEADER_KEY in metadata, "it is not an abc_edge model (a checkpoint is not one)")
            text = metadata[HEADER_KEY]
            require(
                len(text) <= MAX_HEADER_LENGTH,
                f"the header limit is 4 MB, got {len(text):,} characters",
            )
            header = migrate_header(decode_record(dict, json.loads(text), "header"))
            names = file.keys()
            dtypes = {file.get_slice(name).get_dtype() for name in names}
            require(dtypes <= _DTYPES, f"unsupported tensor types {sorted(dtypes - _DTYPES)}")
            tensors = {name: file.get_tensor(name) for name in names}
        is_intact = metadata.get("sha256") == compute_checksum(text, tensors)
        require(is_intact, "it was altered or damaged: its checksum does not match")
        return decode_model(header, tensors)
    except SafetensorError as error:
        raise ModelError(f"{path}: truncated, or not a model file ({error})") from error
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"{path}: cannot load the model: {error}") from error


def compute_fingerprint(model: Model) -> str:
    """Return the checksum that `save_model` would store for `model`."""
    return compute_checksum(*_serialize(model))


def compute_checksum(header: str, tensors: Tensors) -> str:
    """Return the hexadecimal SHA-256 of a header, and of the names, types and data of tensors."""
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def _serialize(model: Model) -> tuple[str, Tensors]:
    header, tensors = encode_model(model)
    return json.dumps(header), tensors
