"""CTW1500's XML files. Its text files are in the format of `rows`."""

import re
from pathlib import Path
from xml.etree import ElementTree

from abc_edge.datasets.annotations import Annotation, make_annotation
from abc_edge.datasets.text_files import locate_errors, read_text
from abc_edge.errors import DataError


def read_ctw1500_xml(path: Path) -> list[Annotation]:
    """Return one annotation per `<box>`, from its `<segs>` and `<label>`."""
    text = read_text(path)
    if "<!ENTITY" in text:
        raise DataError(f"{path}: a label file must not define XML entities")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise DataError(f"{path}: not valid XML: {error}") from error
    if next(root.iter("image"), None) is None:
        raise DataError(f"{path}: not a CTW1500 file: it has no <image> element")
    line_numbers = [
        line_number
        for line_number, line in enumerate(text.split("\n"), 1)
        for _ in re.findall(r"<box\b", line)
    ]
    annotations = []
    for box, line_number in zip(root.iter("box"), line_numbers, strict=False):
        with locate_errors(path, line_number):
            coordinates = box.findtext("segs", "").split(",")
            annotations.append(make_annotation(coordinates, box.findtext("label")))
    return annotations
