"""The device and the processes of a run: one process, or those that `torchrun` started."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from abc_edge.errors import BackendError, OptionError

T = TypeVar("T")

_MAX_DEFAULT_WORKERS = 8


@dataclass(frozen=True)
class ComputeOptions:
    device: str = "auto"
    """Either "cpu", "cuda", or "auto" for a GPU if PyTorch has one."""
    threads: int | None = None
    """PyTorch's thread count. The default is the cores that the workers leave free."""
    workers: int | None = None
    """The number of data loader processes. The default is up to 8 for a GPU, and 0 for the CPU."""

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "cuda"):
            raise OptionError(f"device must be auto, cpu or cuda, got {self.device!r}")
        for name, value, minimum in (("threads", self.threads, 1), ("workers", self.workers, 0)):
            if value is not None and value < minimum:
                raise OptionError(f"{name} must be at least {minimum}, got {value}")


@dataclass(frozen=True)
class DistributedContext:
    device: torch.device
    worker_count: int = 0
    """The data loader processes of this process."""
    rank: int = 0
    world_size: int = 1

    @property
    def is_main_process(self) -> bool:
        """Only the main process validates, prints and writes results."""
        return self.rank == 0

    def get_local_batch_size(self, batch_size: int) -> int:
        """Return this process's part of `batch_size`, which is at least 1."""
        return max((batch_size + self.world_size - 1 - self.rank) // self.world_size, 1)

    def load_batches(self, generate: Callable[[int], Iterator[T]], seed: int) -> Iterator[T]:
        """Return the batches of `generate(seed)`, with a distinct seed per process and worker."""
        seed = seed * self.world_size + self.rank
        if not self.worker_count:
            return generate(seed)
        options: Any = {"num_workers": self.worker_count, "multiprocessing_context": "fork"}
        dataset = _GeneratorDataset(generate, seed)
        return iter(DataLoader(dataset, None, collate_fn=lambda batch: batch, **options))

    def reduce_mean(self, tensor: Tensor) -> Tensor:
        """Return the mean of `tensor` over all processes."""
        if self.world_size > 1:
            distributed.all_reduce(tensor := tensor / self.world_size)
        return tensor

    def parallelize(self, module: nn.Module) -> nn.Module:
        """Broadcast the main process's weights, and return a module that averages gradients.

        The set of trainable parameters must not change while the result is in use.
        """
        if self.world_size == 1:
            return module
        # A float or 8-bit quantizer does not use its clip value.
        return DistributedDataParallel(
            module, find_unused_parameters=True, forward_sync_buffers=False
        )

    def wait_for_all(self) -> None:
        if self.world_size > 1:
            distributed.barrier()


@contextmanager
def open_context(options: ComputeOptions, single_core: bool) -> Iterator[DistributedContext]:
    """Select the device, set thread counts and join the process group, until the block exits.

    `single_core` limits the defaults to one core, for a process that trains one of two parts.
    """
    is_launched = distributed.is_available() and distributed.is_torchelastic_launched()
    defaults = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
    rank, world_size, local_rank, local_world_size = (
        int(os.environ[name]) if is_launched else default for name, default in defaults.items()
    )
    on_gpu = options.device == "cuda" or (options.device == "auto" and torch.cuda.is_available())
    if on_gpu and local_rank >= torch.cuda.device_count():
        raise BackendError(
            f"expected one GPU for each of {local_world_size} processes, "
            f"but PyTorch has {torch.cuda.device_count()}"
        )
    device = torch.device("cuda", local_rank) if on_gpu else torch.device("cpu")
    core_count = 1 if single_core else max(cv2.getNumberOfCPUs() // local_world_size, 1)
    worker_count = options.workers
    if worker_count is None:
        worker_count = min(core_count - 1, _MAX_DEFAULT_WORKERS) if on_gpu else 0
    free_core_count = min(max(core_count - worker_count, 1), torch.get_num_threads())
    with ExitStack() as cleanup:
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(options.threads or free_core_count)
        # OpenCV's threads do not survive a fork, and gain little on small images.
        cleanup.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(0)
        cleanup.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)
        if on_gpu:
            torch.cuda.set_device(device)
        if world_size > 1:
            distributed.init_process_group("nccl" if on_gpu else "gloo")
            cleanup.callback(distributed.destroy_process_group)
        yield DistributedContext(device, worker_count, rank, world_size)


class _GeneratorDataset(IterableDataset[T]):
    def __init__(self, generate: Callable[[int], Iterator[T]], seed: int) -> None:
        self._generate, self._seed = generate, seed

    def __iter__(self) -> Iterator[T]:
        worker = get_worker_info()
        assert worker is not None
        return self._generate(self._seed * worker.num_workers + worker.id)
