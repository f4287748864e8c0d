"""The function behind `abc-edge import`."""

import os
from os import PathLike
from pathlib import Path

from abc_edge.datasets.alphabets import read_characters
from abc_edge.errors import OptionError
from abc_edge.graph.model import Model
from abc_edge.graph.serialization import save_model
from abc_edge.nn.abcnet.adelaidet import CREDITS, load_adelaidet
from abc_edge.nn.lowering.abcnet import lower_abcnet


def import_checkpoint(
    checkpoint_path: str | PathLike[str],
    preset: str,
    output_path: str | PathLike[str],
    *,
    alphabet_path: str | PathLike[str] | None = None,
    order: int = 3,
    overwrite: bool = False,
) -> Model:
    """Convert AdelaiDet's `.pth` file to a model file that needs no PyTorch, and return the model.

    `alphabet_path` is the checkpoint's character list, if that is not printable ASCII. `order` is
    the order of its curves.

    Raises:
        ModelError: if the file is not a checkpoint of `preset`.
        OptionError: for an unknown preset, or if `output_path` exists and `overwrite` is False.
        OSError: naming the path, if the model cannot be written.
    """
    output_path = Path(output_path)
    if os.path.lexists(output_path) and not overwrite:
        raise OptionError(f"{output_path} already exists: pass overwrite=True to replace it")
    characters = read_characters(Path(alphabet_path) if alphabet_path else None)
    network = load_adelaidet(Path(checkpoint_path), preset, characters, order)
    model = lower_abcnet(network, preset.lower(), characters, CREDITS)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    save_model(model, output_path)
    return model
