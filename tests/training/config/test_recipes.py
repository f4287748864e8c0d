"""Recipe files, schedules, and the recipe that fine-tuning derives."""

import msgspec
import pytest

from abc_edge.graph.config import DetectionConfig, RecognitionConfig
from abc_edge.text.charsets import EUROPEAN_LATIN, UNKNOWN_CHARACTER
from abc_edge.training.checkpoints.initial import load_initial_checkpoint
from abc_edge.training.config.fine_tuning import FineTuneOptions, make_recipe, plan_bit_widths
from abc_edge.training.config.recipe import Recipe, SceneSource
from abc_edge.training.config.recipe_file import RecipeFile
from abc_edge.training.data.labels import load_labels
from tests.support.environment import ROOT
from tests.support.training import write_scenes


def test_default_recipe_gives_the_settings_of_its_checkpoint():
    recipe = RecipeFile(ROOT / "recipes/edge-w4a4.toml").resolve(ROOT, ROOT)
    checkpoint = load_initial_checkpoint("edge-w4a4")
    assert recipe.settings == checkpoint.settings
    assert recipe.alphabet == checkpoint.alphabet == EUROPEAN_LATIN + UNKNOWN_CHARACTER


def test_chinese_recipe_gives_the_networks_of_its_checkpoint():
    inherited, expected = map(load_initial_checkpoint, ("edge-w4a4", "edge-zh-w4a4"))
    recipe = RecipeFile(ROOT / "recipes/edge-zh-w4a4.toml").resolve(ROOT, ROOT, inherited.settings)
    assert recipe.settings.replace(credits="") == expected.settings.replace(credits="")
    assert recipe.alphabet == expected.alphabet


def test_binary_recipe_gives_the_layers_of_its_checkpoint():
    inherited = load_initial_checkpoint("edge-w4a4").settings
    actual = RecipeFile(ROOT / "recipes/edge-w1a1.toml").resolve(ROOT, ROOT, inherited)
    expected = load_initial_checkpoint("edge-w1a1").settings
    assert actual.detector_network.replace(has_pooled_stem=True) == expected.detector_network
    assert actual.recognizer_network.replace(is_color=False) == expected.recognizer_network


def test_abcnet_recipes_have_the_published_schedules():
    paths = ROOT.glob("recipes/abcnet/*.toml")
    schedules = {path.stem: RecipeFile(path).resolve(ROOT, ROOT).joint for path in paths}
    expected = {"pretrain": 260, "totaltext": 5, "ctw1500": 100, "icdar2015": 5.5, "rects": 180}
    assert {name: schedules[name].step_count / 1000 for name in expected} == expected
    rates = map(schedules["pretrain"].compute_learning_rate, (0, 500, 159_999, 160_000, 220_000))
    assert list(rates) == pytest.approx([1e-5, 5.005e-3, 1e-2, 1e-3, 1e-4])


def test_empty_array_unsets_an_inherited_key(tmp_path):
    path, inherited = tmp_path / "recipe.toml", load_initial_checkpoint("edge-w1a1").settings
    path.write_text("[detector_network]\nfront = []\n[reading]\ncalibration = []\n")
    settings = RecipeFile(path).resolve_settings(inherited)
    assert settings.detector_network == inherited.detector_network.replace(front_widths=None)
    assert settings.recognition == inherited.recognition.replace(calibration=None)


def list_stored_keys(node):
    """Yield the keys of all records under the `msgspec.inspect` type `node`."""
    if getattr(node, "cls", None) not in (DetectionConfig, RecognitionConfig):
        for field in getattr(node, "fields", ()):
            yield field.encode_name
            yield from list_stored_keys(field.type)
    for child in (*getattr(node, "types", ()), *filter(None, [getattr(node, "item_type", None)])):
        yield from list_stored_keys(child)


def test_reference_page_documents_every_key():
    page = (ROOT / "docs/reference/recipes.md").read_text()
    keys = set(list_stored_keys(msgspec.inspect.type_info(Recipe)))
    assert {"only_layers", "hold_out", "streams"} <= keys
    assert [key for key in keys if f"`{key}`" not in page and f"`[{key}]`" not in page] == []


@pytest.mark.parametrize(("text", "expected"), [("Espresso", True), ("Espresso $2.50", False)])
def test_labels_with_spaces_disable_word_splitting(tmp_path, text, expected):
    scenes = write_scenes(tmp_path, f"700,255,1100,310,{text}\n")
    labels = load_labels([SceneSource(str(scenes))], [], "")
    recipe = make_recipe("trial", labels, load_initial_checkpoint("edge-w4a4"), FineTuneOptions())
    assert recipe.recognition.splits_words is expected


@pytest.mark.parametrize(
    ("initial_bits", "final_bits", "expected"),
    [
        (None, 1, [4, 2, 1]),
        (8, 2, [4, 2]),
        (4, 1, [2, 1]),
        (4, 3, [3]),
        (4, 4, [4]),
        (4, 8, [8]),
        (None, None, [None]),
    ],
)
def test_bit_width_is_reduced_progressively(initial_bits, final_bits, expected):
    assert plan_bit_widths(initial_bits, final_bits) == expected
