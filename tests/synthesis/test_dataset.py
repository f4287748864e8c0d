import json

import numpy as np
import pytest
from PIL import Image

from abc_edge.datasets.loading import load_dataset
from abc_edge.synthesis.styles import DEFAULT_STYLE_WEIGHTS
from tests.support.environment import SAMPLE


@pytest.fixture
def run_synth(cli, font, tmp_path):
    (tmp_path / "words.txt").write_text("\ufeffmarket\r\n\r\nbakery street\r\n\u4e2d\r\n")

    def run(name, *options):
        return cli(
            "synth", tmp_path / name, "--fonts", font, "--words", tmp_path / "words.txt", *options
        )

    return run


def test_scenes_depend_on_the_seed_and_not_on_the_workers(run_synth, tmp_path):
    def render_files(name, *options):
        assert (
            run_synth(name, "--count", 3, "--size", 320, "--backgrounds", SAMPLE, *options)[0] == 0
        )
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    first = render_files("a", "--workers", 1)
    assert len(first) == 4 and first == render_files("b", "--workers", 2) != render_files(
        "c", "--seed", 1
    )
    status, _, stderr = run_synth("a")
    assert status == 1 and "not empty" in stderr


def test_shipped_model_output_matches_the_labels(run_synth, cli, tmp_path):
    status, _, stderr = run_synth("scenes", "--count", 6, "--order", 4)
    assert status == 0 and "no font covers 1 of the words" in stderr
    labels = [label for scene in load_dataset(tmp_path / "scenes") for label in scene.annotations]
    assert {label.text.lower() for label in labels} == {"market", "bakery", "street"}
    assert {label.control_points.shape for label in labels} == {(10, 2)}
    status, stdout, _ = cli("eval", tmp_path / "scenes", "--json")
    assert status == 0 and json.loads(stdout)["end_to_end"]["hmean"] > 80


def test_size_sets_the_long_side(run_synth, tmp_path):
    assert run_synth("scenes", "--count", 4, "--size", 1600)[0] == 0
    assert [max(Image.open(path).size) for path in tmp_path.rglob("*.jpg")] == [1600] * 4


@pytest.mark.parametrize("name", DEFAULT_STYLE_WEIGHTS)
def test_style_needs_no_fonts_or_words(name, cli, tmp_path):
    assert cli("synth", tmp_path / "scenes", "--style", name, "--count", 2, "--size", 128)[0] == 0
    scenes = load_dataset(tmp_path / "scenes")
    assert len(scenes) == 2 and all(scene.annotations for scene in scenes)
    points = np.concatenate([label.polygon for scene in scenes for label in scene.annotations])
    assert points.min() >= 0 and points.max() <= 128
    status, stdout, _ = cli("synth", "--help")
    assert status == 0 and name in stdout


def test_styled_scenes_do_not_depend_on_the_workers(run_synth, tmp_path):
    def render_files(name, worker_count):
        options = "--style", "plate", "--style", "sign", "--count", 4, "--workers", worker_count
        assert run_synth(name, *options)[0] == 0
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert render_files("a", 1) == render_files("b", 2)


@pytest.mark.parametrize(("name", "min_hmean"), [("sign", 70), ("form", 75), ("plate", 40)])
def test_shipped_model_output_matches_the_style_labels(name, min_hmean, cli, tmp_path):
    assert cli("synth", tmp_path / "scenes", "--style", name, "--count", 6)[0] == 0
    # This protocol scores numbers and punctuation too.
    status, stdout, _ = cli("eval", tmp_path / "scenes", "--protocol", "ctw1500", "--json")
    assert status == 0 and json.loads(stdout)["end_to_end"]["hmean"] > min_hmean


@pytest.mark.parametrize(
    ("options", "message"), [((), "--fonts is required"), (("--style", "lcd"), "style 'lcd'")]
)
def test_invalid_options_write_nothing(options, message, cli, tmp_path):
    status, _, stderr = cli("synth", tmp_path / "scenes", *options)
    assert status == 1 and message in stderr and not (tmp_path / "scenes").exists()
