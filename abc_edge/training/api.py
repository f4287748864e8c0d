"""The functions behind `abc-edge train`."""

import os
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from abc_edge.datasets.alphabets import read_characters
from abc_edge.datasets.word_crops import find_crop_table
from abc_edge.errors import DataError, OptionError
from abc_edge.runtime.spotter import DEFAULT_MODEL
from abc_edge.training.checkpoints.checkpoint import Checkpoint
from abc_edge.training.checkpoints.initial import load_initial_checkpoint
from abc_edge.training.config.fine_tuning import FineTuneOptions, make_recipe
from abc_edge.training.config.recipe import Recipe, SceneSource
from abc_edge.training.config.recipe_file import RecipeFile
from abc_edge.training.config.settings import EDGE
from abc_edge.training.data.dataset import split_dataset
from abc_edge.training.data.image_cache import ImageCache
from abc_edge.training.data.labels import Labels, load_labels
from abc_edge.training.engine.distributed import ComputeOptions, open_context
from abc_edge.training.engine.run_directory import RunDirectory
from abc_edge.training.run import TrainingResult, execute_run

StrPath = str | PathLike[str]


def fine_tune(
    datasets: StrPath | Sequence[StrPath],
    output_directory: StrPath | None = None,
    *,
    initial: StrPath = DEFAULT_MODEL,
    preset: str | None = None,
    alphabet_path: StrPath | None = None,
    options: FineTuneOptions | None = None,
    part: str | None = None,
    compute: ComputeOptions | None = None,
    on_start: Callable[[str], None] | None = None,
) -> TrainingResult:
    """Fine-tune a model on labeled scenes or word crops. The same call resumes the run.

    Args:
        datasets: Labeled directories or label files.
        output_directory: For the state and the results. The default is `runs/NAME`, after the
            first dataset.
        initial: A shipped model's name, a run directory, a checkpoint or AdelaiDet's `.pth` file.
        preset: The preset of a `.pth` file.
        alphabet_path: The character list of a `.pth` file, and of the ids in AdelaiDet's JSON.
        options: Synthetic words, the bit width and the step count.
        part: "detector" or "recogniser", to train only that part.
        compute: The device, threads and data loader processes.
        on_start: Called in the main process with a one-line summary, before the first step.

    Raises:
        DataError, ModelError, OptionError: for unusable labels, checkpoints or arguments.
        OSError: naming the path, if a file cannot be written.
    """
    names = [datasets] if isinstance(datasets, str | PathLike) else datasets
    if not (paths := [Path(name) for name in names]):
        raise OptionError("expected at least 1 dataset, got 0")
    characters = read_characters(Path(alphabet_path) if alphabet_path else None)
    checkpoint = load_initial_checkpoint(initial, preset or EDGE, characters)
    if preset and checkpoint.settings.preset.lower() != preset.lower():
        raise OptionError(
            f"--preset {preset} needs --from with a checkpoint of that preset, "
            f"got one of {checkpoint.settings.preset}"
        )
    crop_directories = [str(path) for path in paths if find_crop_table(path)]
    scene_sources = [SceneSource(str(path)) for path in paths if str(path) not in crop_directories]
    labels = load_labels(scene_sources, crop_directories, characters)
    if not labels.list_texts():
        raise DataError(f"{paths[0]}: no legible word to train on")
    recipe = make_recipe(paths[0].resolve().stem, labels, checkpoint, options or FineTuneOptions())
    parts, run = _select_parts(recipe, part), _get_run_directory(output_directory, paths[0])
    run.claim([*paths, *filter(None, [checkpoint.source])])
    return _train(recipe, labels, run, parts, checkpoint, compute, on_start)


def train_recipe(
    recipe_path: StrPath,
    output_directory: StrPath | None = None,
    *,
    initial: StrPath | None = None,
    data_directory: StrPath = "data",
    assets_directory: StrPath = "assets",
    alphabet_path: StrPath | None = None,
    part: str | None = None,
    compute: ComputeOptions | None = None,
    on_start: Callable[[str], None] | None = None,
) -> TrainingResult:
    """Train by a TOML recipe. The same call resumes the run.

    The recipe's datasets are relative to `data_directory`, and its fonts and word lists to
    `assets_directory`. Settings that it omits come from the run's saved state, or else from
    `initial`. `alphabet_path` overrides its `alphabet` and `id_characters`. The other arguments
    and the exceptions are those of `fine_tune`.
    """
    path = Path(recipe_path)
    file, run = RecipeFile(path), _get_run_directory(output_directory, path)
    characters = read_characters(Path(alphabet_path) if alphabet_path else None)
    own_settings, checkpoint = file.resolve_settings(), None
    if initial is not None:
        order = own_settings.detector_network.order
        checkpoint = load_initial_checkpoint(initial, own_settings.preset, characters, order)
    parent = run.load_any_state() or checkpoint
    inherited = (parent.settings, parent.alphabet) if parent else ()
    recipe = file.resolve(Path(data_directory), Path(assets_directory), *inherited)
    if alphabet_path:
        recipe = recipe.replace(alphabet=characters, id_characters=characters)
    if origin := checkpoint or parent:
        recipe = recipe.replace(credits=_merge_credits(own_settings.credits, origin))
    parts = _select_parts(recipe, part)
    labels = load_labels(recipe.scenes, recipe.word_crops, recipe.id_characters)
    run.claim([path])
    return _train(recipe, labels, run, parts, checkpoint, compute, on_start)


def _get_run_directory(output_directory: StrPath | None, source: Path) -> RunDirectory:
    default = Path("runs") / Path(os.path.abspath(source)).stem
    return RunDirectory(Path(output_directory or default))


def _merge_credits(credits: str, origin: Checkpoint) -> str:
    """Return `credits` and those of `origin`, whose license terms still apply, each once."""
    inherited = origin.settings.credits
    if inherited in credits:
        return credits
    return inherited if credits in inherited else f"{credits} {inherited}"


def _select_parts(recipe: Recipe, part: str | None) -> tuple[str, ...]:
    if part is not None and part not in recipe.parts:
        raise OptionError(
            f"--part {part}: the preset {recipe.preset} has the parts {list(recipe.parts)}"
        )
    return (part,) if part else recipe.parts


def _train(
    recipe: Recipe,
    labels: Labels,
    run: RunDirectory,
    parts: tuple[str, ...],
    initial: Checkpoint | None,
    compute: ComputeOptions | None,
    on_start: Callable[[str], None] | None,
) -> TrainingResult:
    data = split_dataset(recipe, labels, ImageCache(run.cache_directory))
    with open_context(compute or ComputeOptions(), single_core=parts != recipe.parts) as context:
        if on_start and context.is_main_process:
            on_start(f"Training {recipe.name} on {context.device}: {data.training.describe()}")
        return execute_run(recipe, data, run, parts, initial, context)
