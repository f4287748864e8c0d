"""The benchmark report: its JSON format, and its tables."""

import json
from pathlib import Path
from typing import Annotated, Any

import msgspec

from abc_edge.errors import DataError

Report = dict[str, Any]
"""The JSON object that `abc-edge bench --json` prints."""
TrialResult = dict[str, Any]
"""An element of a report's "results": one model on one backend."""
Rows = list[tuple[object, ...]]

FORMAT_VERSION = 1
OTHER_STAGE = "the rest"
STAGES = ("resize", "detect", "read", OTHER_STAGE)
"""The keys of a result's "stages_ms"."""

_MAX_REPORT_BYTES = 2**24
_MAX_OTHER_CPU_PERCENT = 10
_COLUMN_TITLES = {
    "median_ms": "median ms",
    "p95_ms": "95%",
    "p99_ms": "99%",
    "fps": "frames/s",
    "tracked_fps": "tracked",
    "fixed_cameras": "fixed cameras",
    "moving_cameras": "moving cameras",
    "start_up_s": "start s",
    "peak_mb": "peak MB",
    "system_mb": "system MB",
    "gpu_mb": "GPU MB",
    "words_a_frame": "words",
    "detection": "detection",
    "end_to_end": "end to end",
    "watts": "W",
    "gpu_watts": "GPU W",
    "joules_a_frame": "J/frame",
    "cpu_mhz": "CPU MHz",
    "gpu_mhz": "GPU MHz",
    "celsius": "\u00b0C",
    "thermal_throttling": "throttled",
    "over_current_events": "over-currents",
}


class _VersionSchema(msgspec.Struct):
    version: int


class _ReportSchema(msgspec.Struct):
    settings: dict[str, object]
    machine: dict[str, object]
    results: list[dict[str, object]]


class _TrialSchema(msgspec.Struct):
    model: str
    backend: str


class _MetricsSchema(_TrialSchema):
    """The metrics that tables and charts compute with. The others are only printed."""

    median_ms: Annotated[float, msgspec.Meta(gt=0)]
    stages_ms: dict[str, float]
    layers_ms: dict[str, float] | None = None
    other_cpu_percent: float | None = None


def load_report(path: Path) -> Report:
    """Load the output of `abc-edge bench --json`. Raises `DataError`, naming `path`."""
    try:
        with path.open("rb") as file:
            # Unlike msgspec, `json` accepts the UTF-16 that PowerShell redirection writes.
            report = json.loads(file.read(_MAX_REPORT_BYTES))
        version = msgspec.convert(report, _VersionSchema).version
        if version <= FORMAT_VERSION:
            for result in msgspec.convert(report, _ReportSchema).results:
                msgspec.convert(result, _TrialSchema if "error" in result else _MetricsSchema)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise DataError(f"{path}: not what abc-edge bench --json prints ({error})") from error
    if version > FORMAT_VERSION:
        raise DataError(f"{path}: a report of format {version} needs a newer abc_edge")
    return report


def get_run_properties(report: Report) -> dict[str, object]:
    """Return the settings and the machine description of `report`."""
    return report["settings"] | report["machine"]


def get_results(report: Report, failed: bool = False) -> dict[str, TrialResult]:
    """Return the successful results, or the `failed` ones, by "MODEL, BACKEND"."""
    return {
        f"{result['model']}, {result['backend']}": result
        for result in report["results"]
        if ("error" in result) == failed
    }


def list_warnings(report: Report, baseline: Report | None = None) -> list[str]:
    """Return a message for each trial that shared the machine with other work."""
    return [
        f"{prefix}{name}: the machine was busy, so the times are too long: "
        f"other processes took {percent:g}% of the CPU time"
        for prefix, source in (("", report), ("baseline of ", baseline))
        for name, result in (get_results(source) if source else {}).items()
        if (percent := result.get("other_cpu_percent") or 0) > _MAX_OTHER_CPU_PERCENT
    ]


def make_tables(report: Report, baseline: Report | None = None) -> dict[str, Rows]:
    """Return the tables of the successful trials by title. Each table's first row is its header."""
    results = get_results(report)
    if not results:
        return {}
    keys = [key for key in _COLUMN_TITLES if any(r.get(key) is not None for r in results.values())]
    tables: dict[str, Rows] = {
        "Per frame": [("", *map(_COLUMN_TITLES.get, keys))]
        + [(name, *(r.get(key, "") for key in keys)) for name, r in results.items()],
        "Mean ms by stage": [("", *STAGES)]
        + [(name, *(r["stages_ms"].get(s, 0) for s in STAGES)) for name, r in results.items()],
    }
    for name, result in results.items():
        if layers := result.get("layers_ms"):
            layer_rows = [(layer, f"{ms:.3f}") for layer, ms in layers.items()]
            tables[f"Layers of {name}"] = [("", "ms"), *layer_rows]
    return tables | (_make_comparison_tables(report, baseline) if baseline else {})


def _make_comparison_tables(report: Report, baseline: Report) -> dict[str, Rows]:
    results = get_results(report)
    speed_rows: Rows = [("", "baseline ms", "current ms", "speedup")]
    for name, baseline_result in get_results(baseline).items():
        baseline_ms = baseline_result["median_ms"]
        if name in results:
            current_ms = results[name]["median_ms"]
            speed_rows.append((name, baseline_ms, current_ms, f"{baseline_ms / current_ms:.2f}x"))
        else:
            speed_rows.append((name, baseline_ms, "not run", ""))
    tables = {"Median latency against the baseline": speed_rows}
    old, new = get_run_properties(baseline), get_run_properties(report)
    if changes := [(key, old.get(key, ""), new[key]) for key in new if old.get(key) != new[key]]:
        tables["Changed settings"] = [("", "baseline", "current"), *changes]
    return tables
