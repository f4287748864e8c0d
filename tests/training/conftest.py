import shutil

import pytest

from abc_edge.training.config.recipe_file import RecipeFile
from abc_edge.training.data.dataset import split_dataset
from abc_edge.training.data.image_cache import ImageCache
from abc_edge.training.data.labels import load_labels
from tests.support.training import format_recipe, write_scenes


@pytest.fixture(autouse=True)
def _validate_on_one_batch(monkeypatch):
    """The detector's validation would take longer than these tests' few training steps."""
    monkeypatch.setattr("abc_edge.training.detector.task._VALIDATION_BATCH_COUNT", 1)


@pytest.fixture
def run_directory(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def make_command(tmp_path, font, run_directory):
    """Return a function that writes `format_recipe(...)` and returns the `train` arguments."""
    write_scenes(tmp_path / "scenes")
    (tmp_path / "fonts").mkdir()
    shutil.copy(font, tmp_path / "fonts")

    def write_recipe(*arguments, **options):
        (tmp_path / "recipe.toml").write_text(format_recipe(*arguments, **options))
        directories = ["--data", tmp_path, "--assets", tmp_path, "-o", run_directory]
        return ["train", tmp_path / "recipe.toml", *directories]

    return write_recipe


@pytest.fixture
def load_recipe_and_data(make_command, tmp_path):
    """Return a function that returns the recipe `format_recipe(...)` and its dataset splits."""

    def load_both(*arguments, **options):
        recipe = RecipeFile(make_command(*arguments, **options)[1]).resolve(tmp_path, tmp_path)
        labels = load_labels(recipe.scenes, (), recipe.id_characters)
        return recipe, split_dataset(recipe, labels, ImageCache(tmp_path / "cache"))

    return load_both
