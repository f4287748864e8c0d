"""Small datasets and recipes for the training tests."""

import json
import shutil

from tests.support.environment import SAMPLE

SAMPLE_LABELS = "700,255,935,310,Espresso\n245,248,375,292,Since\n248,310,372,354,1987\n"
NARROW_NETWORKS = """
[detector_network]
widths = [8, 8, 8, 8]
blocks = [1, 1, 1, 1]
neck = 8
[recogniser_network]
widths = [8, 16, 16, 16, 32]
hidden = 16
"""
SHORT_PHASES = "{ steps = 2, rate = 1e-3 }, { steps = 2, rate = 1e-3, bits = 4 }"
ONE_STEP = "{ steps = 1, rate = 1e-4, bits = 4 }"


def write_scenes(directory, labels=SAMPLE_LABELS):
    """Write two labeled copies of the sample. `a` is held out for validation, and `b` trains."""
    directory.mkdir(exist_ok=True)
    for name in "ab":
        shutil.copy(SAMPLE, directory / f"{name}.jpg")
        (directory / f"{name}.txt").write_text(labels)
    return directory


def format_recipe(
    detector=SHORT_PHASES,
    recognizer=SHORT_PHASES,
    synthetic_fraction=0.5,
    keys="",
    sections=NARROW_NETWORKS,
):
    """Return an `edge` recipe with these phases, top-level `keys` and further `sections`."""
    return f"""
name = "trial"
fonts = "fonts"
scenes = [{{ folder = "scenes" }}]
{keys}
[detector]
batch = 2
rendered_share = {synthetic_fraction}
phases = [{detector}]
[recogniser]
batch = 16
rendered_share = {synthetic_fraction}
phases = [{recognizer}]
{sections}
"""


def read_log(run_directory, part):
    lines = (run_directory / f"{part}.log.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]
