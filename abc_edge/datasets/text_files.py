"""Readers of text files. Their errors give the path and the line number."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from abc_edge.errors import DataError

MAX_TEXT_BYTES = 256 * 2**20
_SEPARATORS = ",;\t"
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_EMPTY_COLUMNS = re.compile(r'(?:[,;\t](?:"")?){1,256}$')


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return a UTF-8 file's text, without its byte-order mark. Raises DataError."""
    try:
        if (size := path.stat().st_size) > max_bytes:
            raise DataError(f"{path}: the limit is {max_bytes >> 20} MB, got {size:,} bytes")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Return (line number, line) for each line that has more than spaces and separators."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(number, line) for number, line in lines if line.strip(" " + _SEPARATORS)]


def read_words(path: Path) -> list[str]:
    """Return the entries of a word list with one entry per line, in NFC.

    The quotes and empty columns that a spreadsheet adds are removed. Raises DataError.
    """
    cells = [line.strip() for _, line in read_lines(path)]
    # One entry may end in a separator. If all do, the separators delimit empty columns.
    if len(cells) > 1 and all(map(_ends_in_empty_column, cells)):
        cells = [_EMPTY_COLUMNS.sub("", cell) for cell in cells]
    entries = (_unquote_entry(cell).strip() for cell in cells)
    return [unicodedata.normalize("NFC", entry) for entry in entries if entry]


def _ends_in_empty_column(line: str) -> bool:
    return line.removesuffix('""').endswith(tuple(_SEPARATORS))


def _unquote_entry(cell: str) -> str:
    """Unquote only a well-formed CSV cell, since a plain entry may start and end with quotes."""
    match = _QUOTED_CELL.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def unquote_cell(cell: str) -> str:
    """Remove CSV quoting from a cell. An unquoted cell is returned unchanged."""
    return cell[1:-1].replace('""', '"') if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell


@contextmanager
def locate_errors(path: Path, line_number: int) -> Iterator[None]:
    """Convert a ValueError in the block to a DataError that names the file and the line."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}, line {line_number}: {error}") from error
