"""Total-Text's text files: `x: [[...]], y: [[...]], ornt: [u'c'], transcriptions: [u'word']`."""

import ast
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from abc_edge.datasets.annotations import ILLEGIBLE_MARKER, Annotation, make_annotation
from abc_edge.datasets.text_files import locate_errors, read_lines
from abc_edge.utils.schema import require

_RECORD_START = re.compile(r"\s*x\s*:\s*\[", re.IGNORECASE)
_RECORD = re.compile(
    r"\s*x\s*:\s*\[\[(?P<x>[^]]*)]],\s*y\s*:\s*\[\[(?P<y>[^]]*)]],\s*ornt\s*:\s*\[[^]]*],"
    r"\s*transcriptions\s*:\s*\[\s*(?:u?(?P<literal>(?P<quote>['\"]).*(?P=quote))\s*)?]\s*",
    re.IGNORECASE,
)


def select_total_text_files(paths: Sequence[Path]) -> list[Path]:
    """Return the files whose first line starts a record."""
    return [
        path for path in paths if any(_RECORD_START.match(line) for _, line in read_lines(path)[:1])
    ]


def read_total_text(path: Path) -> list[Annotation]:
    """Return one annotation per record. A record may span several lines."""
    records: list[tuple[int, list[str]]] = []
    for line_number, line in read_lines(path):
        if _RECORD_START.match(line) or not records:
            records.append((line_number, []))
        records[-1][1].append(line)
    annotations = []
    for line_number, lines in records:
        with locate_errors(path, line_number):
            annotations.append(_parse_record(" ".join(lines)))
    return annotations


def _parse_record(record: str) -> Annotation:
    match = _RECORD.fullmatch(record)
    if not match:
        raise ValueError(f"expected x, y, ornt and transcriptions, got {record[:60]!r}")
    xs, ys = (match[axis].replace(",", " ").split() for axis in "xy")
    require(len(xs) == len(ys), f"got {len(xs)} values of x and {len(ys)} of y")
    literal = match["literal"] or "''"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Invalid escape sequences are kept as they are.
            text = ast.literal_eval(literal)
    except SyntaxError as error:
        raise ValueError(f"the transcription {literal[:60]} is not quoted correctly") from error
    # The published files have some empty transcriptions.
    return make_annotation(list(zip(xs, ys, strict=True)), text or ILLEGIBLE_MARKER)
