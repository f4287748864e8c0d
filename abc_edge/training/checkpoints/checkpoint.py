"""The checkpoint file: safetensors with a JSON header. See docs/reference/recipes.md."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from abc_edge.errors import ModelError
from abc_edge.nn.stored_names import to_attribute_path, to_stored_name
from abc_edge.training.checkpoints.migrations import FORMAT_VERSION, migrate_header
from abc_edge.training.config.settings import ModelSettings
from abc_edge.utils.files import write_atomically
from abc_edge.utils.schema import Record, decode_record, encode_record, require

HEADER_KEY = "abc_edge_checkpoint"
_WEIGHTS, _OPTIMIZER_STATE = "network", "optimiser"


class Progress(Record, frozen=True):
    """The training progress of one part of a model."""

    step: int = 0
    bits: int | None = None
    seconds: float = 0.0


class _Header(Record, frozen=True):
    version: int
    alphabet: str
    settings: ModelSettings
    progress: dict[str, Progress]


@dataclass
class Checkpoint:
    """The weights of some parts of a model. Its methods key tensors by attribute path."""

    alphabet: str
    settings: ModelSettings
    progress: dict[str, Progress] = field(default_factory=dict)
    """One entry for each part that is present."""
    tensors: dict[str, Tensor] = field(default_factory=dict)
    """By stored name: `PART.network.NAME`, `PART.optimiser.NAME` or `language_model`."""
    source: Path | None = None
    """The file that it was loaded from."""

    @property
    def is_complete(self) -> bool:
        """Whether it has every part of its preset."""
        return self.progress.keys() >= set(self.settings.parts)

    def add_part(
        self,
        part: str,
        progress: Progress,
        weights: Mapping[str, Tensor],
        optimizer_state: Mapping[str, Tensor] | None = None,
    ) -> None:
        self.progress[part] = progress
        for group, tensors in ((_WEIGHTS, weights), (_OPTIMIZER_STATE, optimizer_state or {})):
            self.tensors |= {f"{part}.{group}.{to_stored_name(k)}": v for k, v in tensors.items()}

    def get_progress(self, part: str) -> Progress:
        """Raises ModelError if `part` is absent."""
        if part not in self.progress:
            raise ModelError(f"{self.source}: expected the part {part}, got {list(self.progress)}")
        return self.progress[part]

    def get_weights(self, part: str) -> dict[str, Tensor]:
        return self._get_group(f"{part}.{_WEIGHTS}.")

    def get_optimizer_state(self, part: str) -> dict[str, Tensor]:
        return self._get_group(f"{part}.{_OPTIMIZER_STATE}.")

    def _get_group(self, prefix: str) -> dict[str, Tensor]:
        return {
            to_attribute_path(name.removeprefix(prefix)): tensor
            for name, tensor in self.tensors.items()
            if name.startswith(prefix)
        }


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Write `checkpoint` to `path` atomically. Raises OSError, naming `path`."""
    header = _Header(FORMAT_VERSION, checkpoint.alphabet, checkpoint.settings, checkpoint.progress)
    tensors = {name: tensor.cpu().contiguous() for name, tensor in checkpoint.tensors.items()}
    # `save_file` would report a full disk as a SafetensorError without the path.
    content = save(tensors, {HEADER_KEY: json.dumps(encode_record(header))})
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def load_checkpoint(path: Path) -> Checkpoint:
    """Load a checkpoint of any format. Raises ModelError, naming `path`."""
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            require(
                HEADER_KEY in metadata,
                "it is not an abc_edge checkpoint (for a model file, name its run or its .pth)",
            )
            tensors = {name: file.get_tensor(name).clone() for name in names}
        record = decode_record(dict, json.loads(metadata[HEADER_KEY]), "header")
        shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        header = decode_record(_Header, migrate_header(record, shapes))
    except (OSError, SafetensorError, ValueError, RecursionError) as error:
        raise ModelError(f"{path}: cannot load the checkpoint: {error}") from error
    return Checkpoint(header.alphabet, header.settings, header.progress, tensors, path)
