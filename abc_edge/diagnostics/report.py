"""The report of `abc-edge check`: a benchmark report with the records of all checks."""

import json
import os
import re
from pathlib import Path

from abc_edge.bench.report import OTHER_STAGE, STAGES, Report, Rows, get_results, make_tables
from abc_edge.runtime.backends.registry import FP16_BASELINE
from abc_edge.utils.files import write_atomically


def write_check_report(path: Path, report: Report) -> None:
    """Write `report` as JSON, atomically. The home directory, which names the user, becomes `~`."""
    text = json.dumps(report, indent=1)
    if home := json.dumps(os.path.expanduser("~"))[1:-1].rstrip("/"):
        text = re.sub(rf"(?<![\w/]){re.escape(home)}(?![\w.-])", "~", text)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(f"{text}\n")


def make_check_tables(report: Report) -> dict[str, Rows]:
    """Return the benchmark's tables, and each stage's speedup over TensorRT's FP16 if that ran."""
    results = get_results(report)
    stages = [stage for stage in STAGES if stage != OTHER_STAGE]
    rows: Rows = []
    for name, result in results.items():
        baseline = results.get(f"{result['model']}, {FP16_BASELINE}")
        if baseline and baseline is not result:
            pairs = [[r["median_ms"] for r in (baseline, result)]]
            pairs += [[r["stages_ms"].get(stage) for r in (baseline, result)] for stage in stages]
            rows.append((name, *(f"{a / b:.2f}x" if a and b else "" for a, b in pairs)))
    speedups = {"Speedup over TensorRT FP16": [("", "frame", *stages), *rows]} if rows else {}
    return make_tables(report) | speedups
