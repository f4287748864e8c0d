"""AdelaiDet's reference outputs, and checkpoints of the seeded weights that produced them."""

import importlib.util

import numpy as np
import torch

from abc_edge.nn.abcnet.adelaidet import load_adelaidet
from abc_edge.nn.abcnet.presets import PRESETS
from abc_edge.text.charsets import PRINTABLE_ASCII

FLOAT_PRESETS = [
    "totaltext_v2",
    "ctw1500_v2",
    "icdar2015_v2",
    "rects_v2",
    "totaltext_v1",
    "totaltext_v1_ctc",
    "totaltext_r18_fp",
]
QUANTIZED_PRESET = "totaltext_r18_w4a4"
MIN_LOGIT_MARGIN = 1e-3


class Reference:
    """Writes the `.pth` file of the preset `name` to `directory`, and holds its outputs."""

    def __init__(self, shared, name, directory):
        self.name, self._root = name, shared / "adelaidet"
        spec = importlib.util.spec_from_file_location("seeded", self._root / "seeded_weights.py")
        seeded = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(seeded)
        weights = seeded.load_preset(name)
        self.expected = self.load_arrays("expected_f64" if name == QUANTIZED_PRESET else "expected")
        assert seeded.checksum(weights) == self.expected["weights_crc32"]
        self.state = {key: torch.from_numpy(array) for key, array in weights.items()}
        self.checkpoint, self.image_path = directory / f"{name}.pth", self._root / "input.png"
        torch.save({"model": self.state, "iteration": 1}, self.checkpoint)
        chinese = "".join(map(chr, range(0x4E00, 0x4E00 + 5461)))
        self.characters = chinese if name == "rects_v2" else PRINTABLE_ASCII

    def load_arrays(self, stem):
        return dict(np.load(self._root / self.name / f"{stem}.npz"))

    def load_network(self):
        return load_adelaidet(self.checkpoint, self.name, self.characters)

    def decode_text(self, ids):
        """Return the text that AdelaiDet prints for one word's class ids."""
        if self.name.endswith("ctc"):
            ids = [c for c, previous in zip(ids, [None, *ids], strict=False) if c != previous]
        return "".join((self.characters + "\u53e3")[c] for c in ids if c <= len(self.characters))


def make_narrow_preset(name):
    """Return the preset `name` with so few channels that it trains in milliseconds."""
    return PRESETS[name].replace(width=32, backbone_widths=(8,) * 4, backbone_block_counts=(1,) * 4)


def count_stable_steps(margins):
    """Return the number of decoding steps before the first near tie, where runtimes may differ."""
    return int(np.argmax(np.append(margins, 0) < MIN_LOGIT_MARGIN))


def assert_words_match_adelaidet(reference, words):
    expected = reference.expected
    words = sorted(words, key=lambda word: -word["detection_score"])
    np.testing.assert_allclose([w["detection_score"] for w in words], expected["scores"], 0, 1.5e-4)
    curves = np.reshape([word["bezier"] for word in words], (-1, 16))
    np.testing.assert_allclose(curves, expected["beziers"], 0, 0.02)
    for word, ids, margins in zip(words, expected["ids"], expected["nms_margin"], strict=True):
        step_count = count_stable_steps(margins)
        if step_count == len(ids):
            assert word["text"] == reference.decode_text(ids)
        else:
            assert word["text"].startswith(reference.decode_text(ids[:step_count]))
