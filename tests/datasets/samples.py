"""One set of labels in each format, as the format's own tools write it."""

import json

import numpy as np
from PIL import Image

from abc_edge.datasets.loading import load_dataset

ARCH = [[10, 30], [50, 10], [90, 30], [85, 45], [50, 28], [15, 45]]
QUAD = [[5, 60], [60, 60], [60, 75], [5, 75]]
WORDS = [(ARCH, "Joe's, café"), (QUAD, "###")]


def format_points(points):
    return ",".join(map(str, np.ravel(points)))


def format_rows(text_prefix=""):
    return "".join(f"{format_points(points)},{text_prefix}{text}\n" for points, text in WORDS)


_TOTAL_TEXT = """x: [[10 50 90
  85 50 15]], y: [[ 30 10 30 45 28 45]], ornt: [u'c'], transcriptions: [u"Joe's, caf\\xe9"]
x: [[5 60 60 5]], y: [[60 60 75 75]], ornt: [u'#'], transcriptions: [u'#']
"""
_BOXES = "".join(
    f"<box>\n<label>{text}</label><segs>{format_points(points)}</segs></box>\n"
    for points, text in WORDS
)
_XML = f'<?xml version="1.0"?>\n<Annotations><image file="7.png">\n{_BOXES}</image></Annotations>\n'
_SHAPES = [{"label": text, "points": points, "shape_type": "polygon"} for points, text in WORDS]
_PADDLE = [{"transcription": text, "points": points, "difficult": False} for points, text in WORDS]
FILES = {
    "labels/7.txt": format_rows(),
    "Labels/gt_7.TXT": format_rows(),
    "7.txt": "Shop signs\nx1,y1,x2,y2,text\n" + format_rows().replace("é", "e\u0301"),
    "labels/0000007.txt": format_rows("####"),
    "labels/poly_gt_7.txt": _TOTAL_TEXT,
    "labels/7.xml": _XML,
    "7.json": json.dumps({"version": "5", "shapes": _SHAPES}, indent=1, ensure_ascii=False),
    "Label.txt": f"old name\\7.png\t{json.dumps(_PADDLE, ensure_ascii=False)}\n",
}
"""The content of a label file for the image `7.png`, by relative path."""


def write_sample(image_path, label_path, content):
    """Write a black image of 100x80 pixels and its label file."""
    for path in (image_path, label_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (100, 80)).save(image_path)
    label_path.write_bytes(content.encode())


def write_dataset(root, label_name, content):
    """Write a dataset with the one image `7.png`, and return `root`."""
    image_directory = root / "images" if "/" in label_name else root
    write_sample(image_directory / "7.png", root / label_name, content)
    return root


def load_words(source):
    """Return (polygon, text) for each annotation of a dataset with one image."""
    (sample,) = load_dataset(source)
    return [
        (annotation.polygon.tolist(), annotation.text or "###") for annotation in sample.annotations
    ]


def load_texts(source, **options):
    """Return the texts of all annotations of a dataset."""
    samples = load_dataset(source, **options)
    return [annotation.text for sample in samples for annotation in sample.annotations]
