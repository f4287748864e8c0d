"""Readers of JSON label files. Their errors give the path, the line number and the list index."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from abc_edge.datasets.text_files import read_text
from abc_edge.errors import DataError

T = TypeVar("T")
JsonObject = dict[str, object]

MAX_JSON_BYTES = 2 * 2**30
_ITEM_START = re.compile(r"[^\s,]")


def require_object(value: object) -> JsonObject:
    """Return `value` if it is a JSON object. Raises ValueError."""
    if not isinstance(value, dict):
        raise ValueError(f"expected a JSON object, got {repr(value)[:60]}")
    return value


def get_field(record: JsonObject, key: str) -> object:
    """Return the value of a required key. Raises ValueError."""
    if key not in record:
        raise ValueError(f'"{key}" is missing')
    return record[key]


def get_flag(record: JsonObject, key: str) -> bool:
    """Return an optional flag: true, false, 1 or 0, which may be quoted. Raises ValueError."""
    value = record.get(key) or 0
    if isinstance(value, int | float):
        return value != 0
    try:
        return msgspec.convert(value, bool, strict=False)
    except msgspec.ValidationError as error:
        message = f'expected true, false, 1 or 0 for "{key}", got {repr(value)[:60]}'
        raise ValueError(message) from error


class JsonFile:
    """A JSON file whose top-level object holds lists of objects."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path, MAX_JSON_BYTES)
        try:
            self._content = json.loads(self._text)
        except (ValueError, RecursionError) as error:
            raise DataError(f"{path}: not valid JSON: {error}") from error

    def parse_items(self, key: str, parse: Callable[[JsonObject], T]) -> list[T]:
        """Apply `parse` to each item of the list `key`. Its ValueError becomes a DataError."""
        items = self._content.get(key) if isinstance(self._content, dict) else None
        if not isinstance(items, list):
            raise DataError(f'{self.path}: the list "{key}" is missing')
        parsed = []
        for index, item in enumerate(items):
            try:
                parsed.append(parse(require_object(item)))
            except ValueError as error:
                location = f"line {self._find_line_number(key, index)}, {key}[{index}]"
                raise DataError(f"{self.path}, {location}: {error}") from error
        return parsed

    def _find_line_number(self, key: str, index: int) -> int:
        """Return the line on which item `index` of the list `key` starts."""
        opening = re.search(rf'"{key}"\s*:\s*\[', self._text)
        if opening is None:
            return 1
        start = end = opening.end()
        for _ in range(index + 1):
            item = _ITEM_START.search(self._text, end)
            start = item.start() if item else end
            try:
                end = json.JSONDecoder().raw_decode(self._text, start)[1]
            except ValueError:  # A nested list has the same key.
                break
        return self._text.count("\n", 0, start) + 1
