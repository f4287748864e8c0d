import importlib.util
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"
SAMPLE = ROOT / "docs" / "sample.jpg"
# The texts that docs/make_sample.py renders.
SAMPLE_TEXTS = sorted(
    ["HARBOUR", "COFFEE", "Since", "1987", "Fresh", "Bagels", "Espresso", "$2.50", "OPEN", "DAILY"]
)
SHIPPED_MODELS = ["edge-w4a4", "edge-w1a1"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]


def skip_or_fail(dependency):
    """Skip the test for a missing dependency. In CI, fail it."""
    (pytest.fail if os.environ.get("ABC_EDGE_CI") else pytest.skip)(f"needs {dependency}")


def require_tool(name):
    return shutil.which(name) or skip_or_fail(name)


def require_module(name):
    return importlib.import_module(name) if importlib.util.find_spec(name) else skip_or_fail(name)


def require_chinese_font():
    path = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")
    return path if path.exists() else skip_or_fail("fonts-wqy-microhei")


def get_texts(words):
    return sorted(word.text for word in words)


def make_random_weights(rng, shape, bits):
    if bits == 8:
        return rng.integers(-127, 128, shape).astype(np.int8)
    return (2 * rng.integers(0, 2**bits, shape) - (2**bits - 1)).astype(np.int8)
