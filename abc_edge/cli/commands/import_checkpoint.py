"""`abc-edge import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from abc_edge.cli import options
from abc_edge.cli.saving import check_output_paths
from abc_edge.cli.terminal import escape_control_characters
from abc_edge.errors import require_extra


def run_import(
    checkpoint: Annotated[Path, Argument(metavar="CKPT", help="AdelaiDet's .pth file.")],
    preset: Annotated[
        str, Option(metavar="NAME", help="Such as totaltext_v2. An unknown name lists all presets.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    alphabet: options.Alphabet = None,
    order: options.Order = 3,
    overwrite: options.Overwrite = False,
) -> None:
    """Convert an AdelaiDet checkpoint to a model that runs without PyTorch."""
    check_output_paths("--output", [output], [checkpoint, alphabet], overwrite)
    with require_extra("train", "importing"):
        from abc_edge import training
    model = training.import_checkpoint(
        checkpoint, preset, output, alphabet_path=alphabet, order=order, overwrite=overwrite
    )
    print(escape_control_characters(f"Wrote {output}. {model.credits}"))
