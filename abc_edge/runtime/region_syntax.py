"""The text form of a region, as the command line and the GStreamer element take it."""

import re
from pathlib import Path

from abc_edge.datasets.text_files import read_words
from abc_edge.errors import OptionError
from abc_edge.runtime.constraints import Region


def parse_region(text: str) -> tuple[list[float], dict[str, str]]:
    """Return the box and the constraints, by name, of L,T,R,B[:NAME=VALUE]...

    The four numbers may be in brackets. A value may contain colons.
    """
    box, *fields = re.split(r":(allow|lexicon|pattern)=", text)
    try:
        left, top, right, bottom = map(float, re.split(r"[,;\s]+", box.strip(" ()[]")))
    except ValueError as error:
        raise OptionError(
            "a region is LEFT,TOP,RIGHT,BOTTOM in pixels, then any of :allow=CHARS, "
            f":lexicon=FILE and :pattern=REGEX, not {text!r}"
        ) from error
    constraints = dict(zip(fields[::2], fields[1::2], strict=True))
    if 2 * len(constraints) < len(fields):
        raise OptionError(f"the region {text!r} repeats a constraint")
    return [left, top, right, bottom], constraints


def load_region(box: list[float], constraints: dict[str, str]) -> Region:
    """Return the region for the result of `parse_region`, reading its lexicon file."""
    path = constraints.get("lexicon")
    lexicon = None if path is None else read_words(Path(path))
    return Region(
        box, allow=constraints.get("allow"), lexicon=lexicon, pattern=constraints.get("pattern")
    )
