"""`abc-edge check`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from abc_edge.cli import options
from abc_edge.cli.saving import check_output_paths, create_output_directory
from abc_edge.cli.terminal import escape_control_characters, format_table


def run_check(
    report_path: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE.json", help="Default: abc-edge-check-TIME.json."),
    ] = None,
    overwrite: options.Overwrite = False,
    time_limit: Annotated[
        int, typer.Option(min=10, max=86400, metavar="S", help="Seconds for all checks together.")
    ] = 480,
    model: Annotated[
        list[str] | None, typer.Option(metavar="M", help="May be repeated. Default: all shipped.")
    ] = None,
    backend: Annotated[
        list[str] | None,
        typer.Option(metavar="B", help="May be repeated. Default: all available GPU backends."),
    ] = None,
    threads: options.Threads = None,
    size: options.Size = None,
) -> None:
    """Verify and time this machine's backends and training, and write a report for a bug."""
    from abc_edge.diagnostics.report import make_check_tables, write_check_report
    from abc_edge.diagnostics.runner import TIMED_OUT, run_checks

    path = report_path or Path(f"abc-edge-check-{datetime.now():%Y%m%d-%H%M%S}.json")
    check_output_paths("--report", [path], model or (), overwrite)
    create_output_directory("--report", path.parent)
    for report, record in run_checks(time_limit, model or (), backend or (), threads, size):
        # Written after every check, so that it survives a board's reset or an interrupt.
        write_check_report(path, report)
        subject = ", ".join(filter(None, (record[key] for key in ("check", "model", "backend"))))
        line = f"{record['status']:10}{subject}: {record.get('error') or record['summary']}"
        print(escape_control_characters(line), flush=True)
    for title, rows in make_check_tables(report).items():
        print(f"\n{title}\n{format_table(rows)}")
    if any(record["status"] == TIMED_OUT for record in report["checks"]):
        print("\nBuilt engines are cached: repeat the command to continue, or raise --time-limit.")
    verdict = "Passed" if report["passed"] else "Failed"
    print(f"\n{verdict}. The report is {escape_control_characters(path)}")
    raise typer.Exit(int(not report["passed"]))
