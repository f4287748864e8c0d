"""`abc-edge prepare`."""

import typer

from abc_edge.cli import options
from abc_edge.cli.terminal import escape_control_characters, print_error
from abc_edge.runtime.spotter import DEFAULT_MODEL
from abc_edge.utils.cache import get_cache_directory


def run_prepare(
    model: options.Model = DEFAULT_MODEL,
    backend: options.Backends = None,
    threads: options.Threads = None,
) -> None:
    """Build, test and time the backends on this machine, so that auto selects the fastest."""
    from abc_edge.export import prepare_backends

    result = prepare_backends(model, backend, threads)
    for name, error in result.errors.items():
        print_error(f"{name}: {error}")
    for name, median_ms in result.median_ms.items():
        print(f"{name}: passes its self-test, {median_ms:.1f} ms")
    if result.selection:
        line = f"auto now runs {result.model_name} on {result.selection} ({get_cache_directory()})"
        print(escape_control_characters(line))
    raise typer.Exit(int(not result.passed))
