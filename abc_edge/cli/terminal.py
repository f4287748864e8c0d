"""Terminal output, with control characters in file names and labels escaped."""

import logging
import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from abc_edge.utils.redaction import redact_credentials

T = TypeVar("T")


def escape_control_characters(text: object) -> str:
    """Return `str(text)` with each non-printable character as a Python escape sequence."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def print_error(message: object) -> None:
    """Print `message` as one line on standard error, with credentials redacted."""
    line = escape_control_characters(redact_credentials(str(message)))
    print(f"abc-edge: {line}", file=sys.stderr)


class WarningHandler(logging.Handler):
    """Prints the library's log records through `print_error`."""

    def emit(self, record: logging.LogRecord) -> None:
        print_error(record.getMessage())


def show_progress(images: Iterable[T], total: int | None = None) -> Iterable[T]:
    """Wrap `images` in a progress bar on standard error, shown after one second."""
    from tqdm import tqdm  # Imported lazily, so that `spot` starts without it.

    return tqdm(images, total=total, unit="image", delay=1, mininterval=0.5)


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """Return `rows` as indented lines; the first column is left-aligned, the rest right-aligned."""
    cells = [[escape_control_characters(cell) for cell in row] for row in rows]
    first_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join(["", row[0].ljust(first_width), *map(str.rjust, row[1:], widths)])
        for row in cells
    )
