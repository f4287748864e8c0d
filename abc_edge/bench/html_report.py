"""A benchmark report as one self-contained HTML page."""

from html import escape
from pathlib import Path

from abc_edge.bench.report import (
    STAGES,
    Report,
    Rows,
    TrialResult,
    get_results,
    get_run_properties,
    list_warnings,
    make_tables,
)
from abc_edge.utils.files import write_atomically

_STAGE_COLORS = dict(zip(STAGES, ("#e69f00", "#0072b2", "#009e73", "#999"), strict=True))
_MAX_BAR_PERCENT = 85
_STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 1000px; margin: 2em auto; padding: 0 1em; }
h2 { font-size: 1.1em; margin: 1.6em 0 0.5em; } table { border-collapse: collapse; }
td, th { padding: 3px 10px; text-align: right; border-bottom: 1px solid #ddd; }
td:first-child, th:first-child, .properties td { text-align: left; }
.bar { display: flex; align-items: center; margin: 2px 0 10px; white-space: nowrap; }
.bar i, .legend i { display: inline-block; height: 18px; print-color-adjust: exact; }
.legend i { width: 12px; height: 12px; margin: 0 4px 0 12px; }
"""


def write_html_report(path: Path, report: Report, baseline: Report | None = None) -> None:
    """Write `report`, and its comparison with `baseline`, to `path` atomically."""
    sections = [f"<h1>abc_edge benchmark</h1>{_render_chart(get_results(report))}"]
    sections += [f"<p><b>{escape(text)}</b></p>" for text in list_warnings(report, baseline)]
    sections += [_render_table(*table) for table in make_tables(report, baseline).items()]
    if failures := get_results(report, failed=True):
        error_rows: Rows = [(name, result["error"]) for name, result in failures.items()]
        sections.append(_render_table("Failed trials", error_rows, has_header=False))
    property_rows: Rows = [item for item in get_run_properties(report).items() if item[1]]
    sections.append(_render_table("Settings and machine", property_rows, has_header=False))
    head = f'<meta charset="utf-8"><title>abc_edge benchmark</title><style>{_STYLE}</style>'
    page = "\n".join([f'<!doctype html><html lang="en">{head}', *sections])
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, "utf-8", "backslashreplace")


def _render_table(title: str, rows: Rows, has_header: bool = True) -> str:
    rendered_rows = []
    for index, row in enumerate(rows):
        tag = "th" if has_header and index == 0 else "td"
        rendered_rows += ["<tr>", *(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in row)]
    attributes = "" if has_header else ' class="properties"'
    return f"<h2>{escape(title)}</h2><table{attributes}>{''.join(rendered_rows)}</table>"


def _render_chart(results: dict[str, TrialResult]) -> str:
    """Render one stacked bar of mean stage times for each result."""
    total_ms = {name: sum(result["stages_ms"].values()) for name, result in results.items()}
    percent_per_ms = _MAX_BAR_PERCENT / (max(total_ms.values(), default=0) or 1)
    legend = "".join(f'<i style="background:{c}"></i>{stage}' for stage, c in _STAGE_COLORS.items())
    elements = [f'<p class="legend">Mean time per frame:{legend}</p>']
    for name, result in results.items():
        segments = "".join(
            f'<i style="width:{percent_per_ms * result["stages_ms"].get(stage, 0):.2f}%;'
            f'background:{color}"></i>'
            for stage, color in _STAGE_COLORS.items()
        )
        bar = f'<div class="bar">{segments}&nbsp;{total_ms[name]:.1f} ms</div>'
        elements.append(escape(name) + bar)
    return "".join(elements)
