"""The interface between the training loop and one part of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, Generic, TypeVar

from torch import Tensor, nn

from abc_edge.errors import DataError
from abc_edge.nn.stored_names import to_stored_name
from abc_edge.training.checkpoints.transfer import build_network
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.config.schedule import Phase
from abc_edge.training.data.dataset import DatasetSplits
from abc_edge.training.engine.distributed import DistributedContext
from abc_edge.training.engine.optimizers import NetworkOptimizer

BatchT = TypeVar("BatchT")


class Task(ABC, Generic[BatchT]):
    """A network with its data, loss, optimizer and validation metrics."""

    part: ClassVar[str]

    def __init__(self, recipe: Recipe, data: DatasetSplits, context: DistributedContext) -> None:
        self.recipe, self.data, self.context = recipe, data, context
        self.schedule = recipe.schedules[self.part]
        self.batch_size = context.get_local_batch_size(self.schedule.batch_size)
        self.network: nn.Module = build_network(self.part, recipe, recipe.alphabet)

    def initialize_weights(self) -> None:
        """Set the weights that no initial checkpoint supplies. The default keeps PyTorch's."""

    @abstractmethod
    def make_optimizer(self) -> NetworkOptimizer: ...

    @abstractmethod
    def generate_batches(self, phase: Phase, seed: int) -> Iterator[BatchT]:
        """Yield this process's batches without end."""

    def split_batch(self, batch: BatchT) -> Sequence[BatchT]:
        """Return the micro-batches whose gradients are averaged, equally many in each process."""
        return [batch]

    @abstractmethod
    def compute_loss(self, batch: BatchT, phase: Phase) -> Tensor:
        """Return the scalar loss of one micro-batch."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Return the metrics on held-out data, by log key. The network is in eval mode."""

    @contextmanager
    def restrict_parameters(self, phase: Phase) -> Iterator[None]:
        """Freeze the parameters that `phase` does not train, until the block exits."""
        trainable = {name: p for name, p in self.network.named_parameters() if p.requires_grad}
        frozen = [p for name, p in trainable.items() if not self._is_trained(name, phase)]
        if len(frozen) == len(trainable):
            raise DataError(
                f"{self.part}: only_layers = {list(phase.only_layers)} selects no trainable "
                f"parameter; a name is, for example, {to_stored_name([*trainable][-1])!r}"
            )
        for parameter in frozen:
            parameter.requires_grad_(False)
        try:
            yield
        finally:
            for parameter in frozen:
                parameter.requires_grad_()

    def _is_trained(self, parameter_name: str, phase: Phase) -> bool:
        return to_stored_name(parameter_name).startswith(phase.only_layers or "")
