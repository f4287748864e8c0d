"""A run: from a recipe and its labels to a model, a checkpoint, a plot and validation scores."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from abc_edge.errors import DataError, ModelError
from abc_edge.graph.model import DETECTOR, RECOGNIZER
from abc_edge.graph.serialization import save_model
from abc_edge.training.checkpoints.checkpoint import Checkpoint, Progress, save_checkpoint
from abc_edge.training.checkpoints.transfer import load_network
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.config.settings import JOINT
from abc_edge.training.data.dataset import DatasetSplits
from abc_edge.training.detector.task import DetectorTask
from abc_edge.training.engine.distributed import DistributedContext
from abc_edge.training.engine.loop import Trainer
from abc_edge.training.engine.plot import plot_logs
from abc_edge.training.engine.run_directory import RunDirectory, write_text
from abc_edge.training.engine.task import Task
from abc_edge.training.joint.task import JointTask
from abc_edge.training.recognizer.task import RecognizerTask
from abc_edge.training.results import (
    add_language_model,
    is_lowerable,
    lower_checkpoint,
    make_final_checkpoint,
)
from abc_edge.training.validation import Scores, validate_model


@dataclass(frozen=True)
class TrainingResult:
    output_directory: Path
    step_count: int
    """The steps that this call ran. It is 0 if the run was already finished."""
    is_main_process: bool = True
    """Under `torchrun`, only the main process has the fields below."""
    model_path: Path | None = None
    """None while a part is unfinished."""
    scores: Scores = field(default_factory=dict)
    """The validation scores of the model. Empty if nothing was held out."""
    initial_scores: Scores = field(default_factory=dict)
    """The same for the initial checkpoint, if it is a complete model."""


def execute_run(
    recipe: Recipe,
    data: DatasetSplits,
    run: RunDirectory,
    parts: tuple[str, ...],
    initial: Checkpoint | None,
    context: DistributedContext,
) -> TrainingResult:
    """Train or resume `parts`, and write the results if all of the recipe's parts are finished."""
    needs_scenes = any(recipe.schedules[part].phases for part in parts if part != RECOGNIZER)
    if needs_scenes and not data.training.images_with_text:
        raise DataError(
            f"no legible word to train on in {len(data.training.images)} scenes "
            f"({len(data.validation.images)} more are held out for validation)"
        )
    task_factories: dict[str, Callable[..., Task[Any]]] = {
        DETECTOR: DetectorTask,
        RECOGNIZER: partial(RecognizerTask, load_detector=partial(_load_detector, run, initial)),
        JOINT: JointTask,
    }
    step_count = 0
    for part in parts:
        torch.manual_seed(recipe.seed * context.world_size + context.rank)
        with run.lock_part(part) if context.is_main_process else nullcontext():
            task = task_factories[part](recipe, data, context)
            step_count += Trainer(task, run, initial).train()
    checkpoint = make_final_checkpoint(recipe, run) if context.is_main_process else None
    if checkpoint is None:
        return TrainingResult(run.path, step_count, context.is_main_process)
    scores = _write_results(recipe, checkpoint, initial, data, run)
    return TrainingResult(run.path, step_count, True, run.model_path, *scores)


def _write_results(
    recipe: Recipe,
    checkpoint: Checkpoint,
    initial: Checkpoint | None,
    data: DatasetSplits,
    run: RunDirectory,
) -> tuple[Scores, Scores]:
    """Return the validation scores of `checkpoint` and of `initial`."""
    add_language_model(checkpoint, recipe, data.training.texts, initial)
    save_checkpoint(checkpoint, run.checkpoint_path)
    model = lower_checkpoint(checkpoint, recipe.name)
    save_model(model, run.model_path)
    plot_logs({part: run.read_log(part) for part in recipe.parts}, recipe.name, run.plot_path)
    scores = {"trained": validate_model(model, data)}
    if initial and is_lowerable(initial):
        scores["before"] = validate_model(lower_checkpoint(initial, recipe.name), data)
    write_text(run.scores_path, json.dumps(scores))
    return scores["trained"], scores.get("before", {})


def _load_detector(run: RunDirectory, initial: Checkpoint | None) -> nn.Module:
    """Return the most recent quantized detector: the run's, or else that of `initial`."""
    for checkpoint in (run.load_state(DETECTOR), initial):
        if checkpoint and checkpoint.progress.get(DETECTOR, Progress()).bits:
            return load_network(checkpoint, DETECTOR)
    raise ModelError(
        f"{run.path}: an adaptive phase needs a quantized detector: train with --part detector "
        "up to a phase that sets bits, then repeat this command"
    )
