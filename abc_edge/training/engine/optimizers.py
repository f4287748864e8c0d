"""The optimizers of a network, and their state as named tensors for checkpoints."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from abc_edge.training.engine.muon import Muon

_STORED_STATE_KEYS = {
    "momentum_buffer": "momentum",
    "step": "count",
    "exp_avg": "mean",
    "exp_avg_sq": "square",
}


class NetworkOptimizer:
    """Gradient clipping, followed by optimizers that partition a network's parameters."""

    def __init__(
        self,
        network: nn.Module,
        optimizers: Sequence[torch.optim.Optimizer],
        clip_gradients: Callable[[Iterable[Tensor]], object],
    ) -> None:
        self._names: dict[Tensor, str] = {p: name for name, p in network.named_parameters()}
        self._optimizers, self._clip_gradients = optimizers, clip_gradients

    def step(self, learning_rate: float) -> None:
        """Clip, apply and clear the gradients."""
        self._clip_gradients(self._names.keys())
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate
            optimizer.step()
            optimizer.zero_grad()

    def export_state(self) -> dict[str, Tensor]:
        """Return the state tensors, named `PARAMETER.KEY`."""
        return {
            f"{self._names[parameter]}.{_STORED_STATE_KEYS[key]}": tensor
            for optimizer in self._optimizers
            for parameter, state in optimizer.state.items()
            for key, tensor in state.items()
        }

    def import_state(self, tensors: Mapping[str, Tensor]) -> None:
        """Invert `export_state`. A parameter that has never been updated has no state."""
        for optimizer in self._optimizers:
            parameters = [p for group in optimizer.param_groups for p in group["params"]]
            states: dict[int, dict[str, Tensor]] = {}
            for index, parameter in enumerate(parameters):
                for key, stored_key in _STORED_STATE_KEYS.items():
                    if (name := f"{self._names[parameter]}.{stored_key}") in tensors:
                        states.setdefault(index, {})[key] = tensors[name]
            optimizer.load_state_dict(optimizer.state_dict() | {"state": states})


def make_sgd_optimizer(network: nn.Module) -> NetworkOptimizer:
    """Return the paper's SGD, which clips gradients to [-1, 1] and does not decay the norms."""
    parameters = dict(network.named_parameters())
    groups: list[dict[str, object]] = [
        {"params": [p for name, p in parameters.items() if "norm." not in name]},
        {"params": [p for name, p in parameters.items() if "norm." in name], "weight_decay": 0.0},
    ]
    sgd = torch.optim.SGD(groups, momentum=0.9, weight_decay=1e-4)
    return NetworkOptimizer(network, [sgd], partial(nn.utils.clip_grad_value_, clip_value=1.0))


def make_muon_optimizer(network: nn.Module, adam_prefixes: tuple[str, ...]) -> NetworkOptimizer:
    """Return Muon for the hidden weight matrices, and Adam for all other parameters.

    `adam_prefixes` are the attribute paths of the input and output layers.
    """
    matrices, others = list[Tensor](), list[Tensor]()
    for name, parameter in network.named_parameters():
        is_hidden_matrix = parameter.dim() > 1 and not name.startswith(adam_prefixes)
        (matrices if is_hidden_matrix else others).append(parameter)
    optimizers = [Muon(matrices), torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)]
    return NetworkOptimizer(network, optimizers, partial(nn.utils.clip_grad_norm_, max_norm=5.0))
