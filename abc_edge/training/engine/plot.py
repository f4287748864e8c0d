"""The plot of a run's logs."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abc_edge.training.engine.run_directory import LogRecord
from abc_edge.utils.files import write_atomically


def plot_logs(logs: Mapping[str, Sequence[LogRecord]], title: str, path: Path) -> None:
    """Write a PNG with one row per part: its training loss, and its validation metrics."""
    logs = {part: records for part, records in logs.items() if records}
    row_count = max(len(logs), 1)
    figure = Figure((10, 0.5 + 3.2 * row_count), layout="constrained")
    figure.suptitle(title, parse_math=False)
    rows = figure.subplots(row_count, 2, squeeze=False)
    for (part, records), (left, right) in zip(logs.items(), rows, strict=False):
        metric_keys = [key for key in records[-1] if key not in ("step", "bits", "loss")]
        _plot_series(left, f"{part}: training", records, ["loss"])
        _plot_series(right, f"{part}: validation", records, metric_keys)
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=100)


def _plot_series(axes: Axes, title: str, records: Sequence[LogRecord], keys: Sequence[str]) -> None:
    axes.set(title=title, xlabel="step")
    axes.grid(alpha=0.3)
    for key in keys:
        points = [(record["step"], record[key]) for record in records if key in record]
        axes.plot(*zip(*points, strict=True), marker=".", label=key.replace("_", " "))
    for earlier, later in pairwise(records):
        if earlier["bits"] != later["bits"]:
            name = f"{later['bits']}-bit" if later["bits"] else "float"
            axes.axvline(earlier["step"] or 0, color="gray", linestyle=":", label=f"then {name}")
    if keys:
        axes.legend()
