"""Mutation of model files, for the tests that fuzz the loader."""

import json

from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from abc_edge.graph.serialization import HEADER_KEY, compute_checksum

BOUNDARY_VALUES = [None, True, -1, 0, 1, 2, 3, 8, 31, 64, 127, 128, 2**31, 10**40, 0.5, 1e29, -1e29,
                   float("nan"), "", "add", "int8", "int32", "float32", "\ud800", [], [0, 0],
                   {}]  # fmt: skip


def read_header_and_tensors(path):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()[HEADER_KEY]), load_file(path)


def write_with_valid_checksum(path, header, tensors):
    text = json.dumps(header)
    save_file(tensors, path, {HEADER_KEY: text, "sha256": compute_checksum(text, tensors)})


def iterate_entries(value):
    """Yield `(container, key)` for every entry of nested dictionaries and lists."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from iterate_entries(value[key])
