"""`abc-edge verify`."""

import json
from collections.abc import Iterator
from typing import Annotated

import numpy as np
import typer

from abc_edge import ImageError, SourceError
from abc_edge.cli import options
from abc_edge.cli.inputs import expand_inputs
from abc_edge.cli.terminal import (
    escape_control_characters,
    format_table,
    print_error,
    show_progress,
)
from abc_edge.export.verification import DEFAULT_MIN_AGREEMENT, BackendReport, verify_backends
from abc_edge.runtime.media_files import read_frames
from abc_edge.runtime.spotter import DEFAULT_MODEL

_MAX_VIDEO_FRAMES = 30


def run_verify(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INPUT...]",
            help="Images, videos (their first frames) or directories. Default: a test image.",
        ),
    ] = None,
    model: options.Model = DEFAULT_MODEL,
    backend: options.Backends = None,
    size: options.Size = None,
    threads: options.Threads = None,
    min_agreement: Annotated[
        float,
        typer.Option(
            "--least", min=0, max=100, metavar="N", help="Fail if under N% of words agree."
        ),
    ] = DEFAULT_MIN_AGREEMENT,
    as_json: options.Json = False,
) -> None:
    """Compare each backend's words with the native backend's, and its layers with the reference."""
    sources, has_input_errors = expand_inputs(inputs or ())

    def read_images() -> Iterator[np.ndarray]:
        nonlocal has_input_errors
        for source in show_progress(sources):
            try:
                yield from read_frames(source, _MAX_VIDEO_FRAMES)
            except (ImageError, SourceError) as error:
                print_error(error)
                has_input_errors = True

    images = read_images() if inputs else None
    result = verify_backends(model, images, backend, threads, size, min_agreement)
    for reason in result.unavailable.values():
        print_error(reason)
    passed = result.passed and not has_input_errors
    if as_json:
        print(json.dumps({"backends": [r.to_dict() for r in result.reports], "passed": passed}))
    else:
        print(_format_reports(result.reports))
    raise typer.Exit(int(not passed))


def _format_reports(reports: list[BackendReport]) -> str:
    rows, notes = [("", "words that agree", "", "median ms")], []
    for report in reports:
        name, matching, total = report.backend, report.matching_count, report.word_count
        percentage = f"{matching / total:.1%}" if total else "-"
        rows.append((name, f"{matching} of {total}", percentage, f"{report.median_ms:.1f}"))
        differences, faults = report.comparison.differences, report.comparison.faults
        if differences:
            notes.append(f"{name} first differs at {differences[0]}")
        elif report.comparison.probed_layer_count:
            notes.append(f"{name}: no layer differs")
        else:
            notes.append(f"{name}: its outputs match; it exposes no layer to compare")
        if faults and faults[0] != differences[0]:
            notes.append(f"{name} first fails at {faults[0]}")
    return "\n".join([format_table(rows), *map(escape_control_characters, notes)])
