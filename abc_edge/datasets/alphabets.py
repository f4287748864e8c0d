"""AdelaiDet's class ids: one per character, then the unknown class, then the end-of-text class."""

import io
import pickle
import unicodedata
from pathlib import Path
from typing import NoReturn

from abc_edge.datasets.text_files import locate_errors, read_text, unquote_cell
from abc_edge.errors import DataError
from abc_edge.text.charsets import PRINTABLE_ASCII
from abc_edge.utils.schema import require

UNKNOWN_CLASS = "\u53e3"
"""The character that AdelaiDet prints for the unknown class."""
_MAX_FILE_BYTES = 2**20
_PICKLE_SIGNATURES = (b"\x80", b"(lp")


class _RestrictedUnpickler(pickle.Unpickler):
    """Loads built-in values only, so that a file cannot execute code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it references the callable {module}.{name}")


def read_characters(path: Path | None) -> str:
    """Return the characters of an alphabet file by class id, or printable ASCII for None.

    The file is AdelaiDet's pickled list of code points, or UTF-8 text. Raises DataError.
    """
    if path is None:
        return PRINTABLE_ASCII
    with path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTES)
    if not content.startswith(_PICKLE_SIGNATURES):
        return _read_text_alphabet(path)
    try:
        return "".join(map(chr, _RestrictedUnpickler(io.BytesIO(content)).load()))
    except Exception as error:  # A corrupt pickle can raise any exception.
        raise DataError(f"{path}: not a pickled list of code points: {error}") from error


def _read_text_alphabet(path: Path) -> str:
    """Read any number of characters per line. A line of one space is the space character."""
    lines = read_text(path, _MAX_FILE_BYTES).split("\n")
    while lines and lines[-1] != " " and not lines[-1].strip(" \t"):
        lines.pop()
    line_numbers: dict[str, int] = {}
    for line_number, line in enumerate(lines, 1):
        characters = unquote_cell(line.rstrip(" \t")) or " " * (" " in line)
        if len(composed := unicodedata.normalize("NFC", characters)) == 1 < len(characters):
            characters = composed
        with locate_errors(path, line_number):
            # On the first line, where alphabets usually have it, the space may be padded.
            require(
                characters != " " or line in (" ", '" "') or line_number == 1,
                f"{line!r} is ambiguous; leave one space for the space character, or none",
            )
            # Separators, indentation and titles show as repeats, and would shift the later ids.
            for character in characters:
                require(
                    character not in line_numbers,
                    f"{character!r} is already on line {line_numbers.get(character)}; "
                    "list each character once, without separators",
                )
                require(
                    unicodedata.category(character) != "Cc",
                    f"expected printable characters, got {character!r}",
                )
                line_numbers[character] = line_number
    if not line_numbers:
        raise DataError(f"{path}: the alphabet has no characters")
    return "".join(line_numbers)


class ClassIdEncoder:
    """Encodes texts as AdelaiDet's class ids."""

    def __init__(self, characters: str) -> None:
        self._ids = {character: index for index, character in enumerate(characters)}
        self.unknown, self.end = len(characters), len(characters) + 1

    def encode(self, text: str, steps: int) -> list[int]:
        """Return the ids of `text`, truncated or padded with `end` to `steps` entries."""
        ids = [self._ids.get(character, self.unknown) for character in text[:steps]]
        return ids + [self.end] * (steps - len(ids))
