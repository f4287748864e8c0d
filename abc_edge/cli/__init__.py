"""The `abc-edge` command."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from abc_edge import AbcEdgeError, __version__
from abc_edge.cli.commands.bench import run_bench
from abc_edge.cli.commands.check import run_check
from abc_edge.cli.commands.doctor import run_doctor
from abc_edge.cli.commands.evaluate import run_eval
from abc_edge.cli.commands.export import run_export
from abc_edge.cli.commands.gstreamer import run_gstreamer
from abc_edge.cli.commands.import_checkpoint import run_import
from abc_edge.cli.commands.labels import run_labels
from abc_edge.cli.commands.prepare import run_prepare
from abc_edge.cli.commands.spot import run_spot
from abc_edge.cli.commands.synth import run_synth
from abc_edge.cli.commands.train import run_train
from abc_edge.cli.commands.verify import run_verify
from abc_edge.cli.terminal import WarningHandler, print_error
from abc_edge.utils.redaction import redact_exception


@contextmanager
def _redact_errors() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        redact_exception(error)
        raise


class _RedactingGroup(TyperGroup):
    """Redacts usage errors, which quote arguments, and tracebacks before they are printed."""

    # `Any`: depending on its version, Typer uses Click's context class or a private copy.
    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        with _redact_errors():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: Any) -> Any:
        with _redact_errors():
            return super().invoke(ctx)


app = typer.Typer(
    cls=_RedactingGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("spot")(run_spot)
app.command("eval")(run_eval)
app.command("labels")(run_labels)
app.command("synth")(run_synth)
app.command("train")(run_train)
app.command("import")(run_import)
app.command("export")(run_export)
app.command("prepare")(run_prepare)
app.command("verify")(run_verify)
app.command("bench")(run_bench)
app.command("check")(run_check)
app.command("doctor")(run_doctor)
app.command("gstreamer")(run_gstreamer)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"abc-edge {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find and read curved text in images and video."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command line on `arguments` (default `sys.argv[1:]`) and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = WarningHandler()
    logging.getLogger("abc_edge").addHandler(handler)
    try:
        app(arguments, prog_name="abc-edge")
    except (AbcEdgeError, OSError) as error:
        print_error(error)
        sys.exit(1)
    finally:
        logging.getLogger("abc_edge").removeHandler(handler)
