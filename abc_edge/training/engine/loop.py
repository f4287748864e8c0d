"""The resumable training loop for one part of a model."""

import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from typing import Generic

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from abc_edge.errors import DataError, ModelError
from abc_edge.graph.model import DETECTOR
from abc_edge.nn.calibration import change_bits
from abc_edge.nn.modes import use_eval_mode
from abc_edge.training.checkpoints.checkpoint import Checkpoint, Progress, save_checkpoint
from abc_edge.training.checkpoints.transfer import load_weights
from abc_edge.training.config.schedule import Phase
from abc_edge.training.engine.run_directory import RunDirectory
from abc_edge.training.engine.task import BatchT, Task

SAVE_INTERVAL_SECONDS = 60.0
_VALIDATIONS_PER_RUN = 10
_MIN_VALIDATION_INTERVAL, _MAX_VALIDATION_INTERVAL = 50, 1000
# In the last steps, batch norms average their statistics over more batches.
_FINAL_NORM_STEPS, _FINAL_NORM_MOMENTUM = 200, 0.02


class Trainer(Generic[BatchT]):
    """Trains a task from the run's saved state, or else from `initial`, or else from scratch."""

    def __init__(self, task: Task[BatchT], run: RunDirectory, initial: Checkpoint | None) -> None:
        self._task, self._run = task, run
        progress, optimizer_state = _restore_weights(task, run, initial)
        task.network.to(task.context.device)
        self._optimizer = task.make_optimizer()
        self._optimizer.import_state(optimizer_state)
        self._first_step, self._bits = progress.step, progress.bits
        self._start_time = time.monotonic() - progress.seconds

    def train(self) -> int:
        """Run the remaining steps of the schedule, and return their count."""
        task, total = self._task, self._task.schedule.step_count
        step_count, is_main = max(total - self._first_step, 0), task.context.is_main_process
        interval = total // _VALIDATIONS_PER_RUN
        interval = min(max(interval, _MIN_VALIDATION_INTERVAL), _MAX_VALIDATION_INTERVAL)
        smoothing, mean_loss = 1 - 4 / min(interval, 400), None
        save_time, metrics = time.monotonic(), dict[str, float]()
        with tqdm(
            desc=task.part,
            total=total,
            initial=self._first_step,
            unit="step",
            mininterval=2,
            disable=not (is_main and step_count),
        ) as bar:
            for step, loss in enumerate(self._run_steps(), self._first_step + 1):
                if not is_main:
                    continue
                mean_loss = loss if mean_loss is None else loss + smoothing * (mean_loss - loss)
                if step % interval == 0 or step == total:
                    with use_eval_mode(task.network):
                        metrics = task.validate()
                    record = {"step": step, "bits": self._bits, "loss": mean_loss, **metrics}
                    self._run.append_log(task.part, record)
                postfix = {"bits": self._bits or "float", "loss": mean_loss, **metrics}
                bar.set_postfix(postfix, refresh=False)
                bar.update()
                if step == total or time.monotonic() - save_time > SAVE_INTERVAL_SECONDS:
                    self._save_state(step)
                    save_time = time.monotonic()
        if is_main and not self._run.get_state_path(task.part).exists():
            self._save_state(total)
        task.context.wait_for_all()
        return step_count

    def _run_steps(self) -> Iterator[float]:
        """Yield the loss after each optimizer step."""
        task, total = self._task, self._task.schedule.step_count
        for phase, steps in task.schedule.iterate_phases(self._first_step):
            batches = task.generate_batches(phase, task.recipe.seed * 10**9 + steps.start)
            first_batch = next(batches)
            if phase.bits != self._bits:
                self._bits, micro_batch = phase.bits, task.split_batch(first_batch)[0]
                change_bits(
                    task.network, phase.bits, partial(task.compute_loss, micro_batch, phase)
                )
            # Slow statistics would lag behind changing weights, unless a long decay precedes them.
            converges = not phase.final_learning_rate and phase.step_count >= 10 * _FINAL_NORM_STEPS
            with task.restrict_parameters(phase):
                loss_module = task.context.parallelize(_LossModule(task, phase))
                for step, batch in zip(steps, chain([first_batch], batches), strict=False):
                    if converges and total - step <= _FINAL_NORM_STEPS:
                        _set_norm_momentum(task.network, _FINAL_NORM_MOMENTUM)
                    loss = self._accumulate_gradients(loss_module, batch)
                    learning_rate = task.schedule.compute_learning_rate(step)
                    if not math.isfinite(loss):
                        raise DataError(
                            f"the {task.part} loss is {loss} at step {step}: "
                            f"lower the rate, which is {learning_rate:g}"
                        )
                    self._optimizer.step(learning_rate)
                    yield loss

    def _accumulate_gradients(self, loss_module: nn.Module, batch: BatchT) -> float:
        """Backpropagate each micro-batch, and return the mean loss."""
        micro_batches, losses = self._task.split_batch(batch), []
        is_parallel = isinstance(loss_module, DistributedDataParallel)
        for number, micro_batch in enumerate(micro_batches, 1):
            defers_reduction = is_parallel and number < len(micro_batches)
            with loss_module.no_sync() if defers_reduction else nullcontext():  # type: ignore[operator]
                loss = loss_module(micro_batch) / len(micro_batches)
                loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum().item()

    def _save_state(self, step: int) -> None:
        task = self._task
        progress = Progress(step, self._bits, time.monotonic() - self._start_time)
        state = Checkpoint(task.recipe.alphabet, task.recipe.settings)
        state.add_part(
            task.part, progress, task.network.state_dict(), self._optimizer.export_state()
        )
        save_checkpoint(state, self._run.get_state_path(task.part))


class _LossModule(nn.Module, Generic[BatchT]):
    """A task's loss as one `forward` call, which `DistributedDataParallel` requires."""

    def __init__(self, task: Task[BatchT], phase: Phase) -> None:
        super().__init__()
        self.network = task.network
        self._task, self._phase = task, phase

    def forward(self, batch: BatchT) -> Tensor:
        return self._task.compute_loss(batch, self._phase)


def _set_norm_momentum(network: nn.Module, momentum: float) -> None:
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d | nn.SyncBatchNorm):
            module.momentum = momentum


def _restore_weights(
    task: Task[BatchT], run: RunDirectory, initial: Checkpoint | None
) -> tuple[Progress, dict[str, Tensor]]:
    """Set the network's weights, and return the progress and the optimizer's state."""
    network, part, recipe = task.network, task.part, task.recipe
    if state := run.load_state(part):
        if part != DETECTOR and state.alphabet != recipe.alphabet:
            raise ModelError(
                f"{state.source}: the run's alphabet ({len(state.alphabet)} characters) is not "
                f"the recipe's ({len(recipe.alphabet)}): name another directory with -o"
            )
        return load_weights(network, state, part), state.get_optimizer_state(part)
    if initial is None or recipe.allow_partial_load:
        task.initialize_weights()
    if initial is None:
        return Progress(), {}
    progress = load_weights(network, initial, part, recipe.alphabet, recipe.allow_partial_load)
    return Progress(bits=progress.bits), {}
