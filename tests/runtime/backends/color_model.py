"""A small `edge` model with random weights, color crops and a wide range of crop widths."""

import numpy as np

from abc_edge.graph import nodes
from abc_edge.graph.config import DetectionConfig, RecognitionConfig
from abc_edge.graph.model import EdgeModel
from tests.support.random_networks import make_convolution

_ALPHABET = "".join(map(chr, range(0x100, 0x100 + 279)))
_UNITS = 8


def make_color_model():
    rng = np.random.default_rng(0)

    def make_normal(*shape):
        return rng.normal(0, 0.3, shape).astype(np.float32)

    def make_stem(source, side, stride):
        node = make_convolution(rng, source, (32, side, side, 3), 8, "uint8", (stride,) * 2, 1)
        return node.replace(multipliers=node.multipliers * np.float32(15 / 127), qmax=15)

    detector = (
        nodes.Quantize("input", (0,), 0.0, 127 / 255, 127),
        make_stem(1, 6, 4),
        make_convolution(rng, 2, (16, 3, 3, 32), 4, "uint8", (2, 2), 1),
        make_convolution(rng, 3, (18, 1, 1, 16), 4, "float32"),
    )
    class_count = len(_ALPHABET) + 1
    recognizer = (
        nodes.BezierAlign("align", (0,), "pyramid", ()),
        nodes.Standardize("standardize", (1,), 4.0),
        nodes.Quantize("input", (2,), 3.0, 21.0, 127),
        make_stem(3, 4, 2),
        make_convolution(rng, 4, (16, 4, 2, 32), 4, "uint8", (4, 2)),
        make_convolution(rng, 5, (8 * _UNITS, 1, 1, 16), 4, "float32"),
        nodes.Lstm("rnn", (6,), make_normal(2, 4 * _UNITS, _UNITS)),
        nodes.Linear(
            "logits", (7,), make_normal(class_count, 2 * _UNITS), make_normal(class_count)
        ),
    )
    recognition = RecognitionConfig(crop_height=8, crop_widths=(12, 20, 50, 130, 258))
    return EdgeModel("color", _ALPHABET, detector, recognizer, "", DetectionConfig(), recognition)
