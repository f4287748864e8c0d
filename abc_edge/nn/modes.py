"""Inference during training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def use_eval_mode(network: nn.Module) -> Iterator[None]:
    """Run the block in eval mode without gradients, then restore the mode of each module.

    `network.train()` would not do: it also switches the modules that were frozen in eval mode.
    """
    modes = {module: module.training for module in network.modules()}
    network.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode
