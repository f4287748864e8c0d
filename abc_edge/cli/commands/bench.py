"""`abc-edge bench`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from abc_edge import OptionError
from abc_edge.cli import options
from abc_edge.cli.inputs import expand_inputs
from abc_edge.cli.saving import check_output_paths, create_output_directory
from abc_edge.cli.terminal import escape_control_characters, format_table, print_error


def run_bench(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INPUT...]", help="Images, videos or directories. Default: a test image."
        ),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="M", help="May be repeated. Default: all shipped.")
    ] = None,
    backend: options.Backends = None,
    threads: options.Threads = None,
    size: options.Size = None,
    seconds: Annotated[
        float, typer.Option(min=0, metavar="S", help="Repeat the inputs for at least S seconds.")
    ] = 3,
    layers: Annotated[bool, typer.Option("--layers", help="Time the native layers too.")] = False,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="A dataset to score. It is the default input."),
    ] = None,
    html_path: Annotated[
        Path | None, typer.Option("--report", metavar="FILE.html", help="Write an HTML report.")
    ] = None,
    overwrite: options.Overwrite = False,
    compare: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.json", help="An earlier --json run. With two, nothing is run."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Time each model on each available backend."""
    from abc_edge.bench.html_report import write_html_report
    from abc_edge.bench.report import get_run_properties, list_warnings, load_report, make_tables
    from abc_edge.bench.runner import run_benchmark

    compared_paths = compare or []
    if len(compared_paths) > 2:
        raise OptionError(f"--compare takes one or two reports, got {len(compared_paths)}")
    baseline, report = [*map(load_report, compared_paths), None, None][:2]
    sources, has_errors = expand_inputs(inputs or ())
    if inputs and not sources:
        raise typer.Exit(1)
    if html_path:
        if html_path.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"--report {html_path}: expected a name that ends in .html")
        input_paths = [*sources, *(model or ()), *compared_paths, labels]
        check_output_paths("--report", [html_path], input_paths, overwrite)
        create_output_directory("--report", html_path.parent)
    if report is None:
        report = run_benchmark(
            sources,
            models=model,
            backends=backend,
            threads=threads,
            size=size,
            min_seconds=seconds,
            time_layers=layers,
            labels=labels,
            input_description=" ".join(inputs or ()),
        )
        for result in report["results"]:
            if "error" in result:
                print_error(f"{result['model']} on {result['backend']}: {result['error']}")
                has_errors |= bool(backend) or not result.get("missing")
    if as_json:
        print(json.dumps(report))
    else:
        properties = [
            f"{key}: {value}" for key, value in get_run_properties(report).items() if value
        ]
        print(escape_control_characters("; ".join(properties)))
        for title, rows in make_tables(report, baseline).items():
            print(f"\n{escape_control_characters(title)}\n{format_table(rows)}")
    for warning in list_warnings(report, baseline):
        print_error(warning)
    if html_path:
        write_html_report(html_path, report, baseline)
    raise typer.Exit(int(has_errors))
