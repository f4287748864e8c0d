"""A small language model, and logits with given probabilities."""

import numpy as np

from abc_edge.graph.language_model import LanguageModel
from abc_edge.runtime.decoding.decoder import CtcDecoder

ALPHABET = "gcikndomGK 0.北京哀"
VALUES = dict.fromkeys("gcikndom 北京哀", 0.0) | {
    " k": 0.5,
    "ng": 1.0,
    "ing": 0.75,
    " king": 0.5,
    "nc": -0.25,
    "dom ": 0.5,
    "m ": 0.25,
    "北京": 2.0,
}
MODEL = LanguageModel.from_values(VALUES.items(), 10007)
DECODER = CtcDecoder(ALPHABET, language_model=MODEL)


def make_logits(*steps):
    """A step is certain characters, or the probabilities of one. "_" is the blank."""
    rows = [row for s in steps for row in ([s] if isinstance(s, dict) else [{c: 1} for c in s])]
    return np.log([[row.get(c, 1e-12) for c in ALPHABET + "_"] for row in rows], dtype=np.float32)
