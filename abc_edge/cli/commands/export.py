"""`abc-edge export`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from abc_edge.cli import options
from abc_edge.cli.terminal import escape_control_characters
from abc_edge.runtime.backends.registry import get_backend_for_target
from abc_edge.runtime.spotter import DEFAULT_MODEL


class Target(str, Enum):
    onnx = "onnx"
    tensorrt = "tensorrt"
    tvm = "tvm"


class Machine(str, Enum):
    host = "host"
    aarch64 = "aarch64"
    cuda = "cuda"


def run_export(
    to: Annotated[Target, typer.Option(case_sensitive=False, help="The runtime to export for.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIRECTORY", help="The artifact to write.")
    ],
    model: options.Model = DEFAULT_MODEL,
    machine: Annotated[
        Machine,
        typer.Option(case_sensitive=False, help="The machine to compile a TVM library for."),
    ] = Machine.host,
) -> None:
    """Write a model as an artifact for ONNX Runtime, TensorRT or TVM, and check it."""
    from abc_edge.export.artifacts import export_model

    self_test_report = export_model(model, to.value, output, machine.value)
    usage = f"--model {output} --backend {get_backend_for_target(to.value)}"
    print(escape_control_characters(f"Wrote {output}; run it with {usage}"))
    print(self_test_report)
