"""The Muon optimizer (Jordan et al., 2024).

`torch.optim.Muon` rejects convolution weights, and always computes in bfloat16, which many CPUs
only emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from abc_edge.nn.precision import CPU_HAS_BFLOAT16

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalized updates, for parameters of two or more dimensions."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 0.0,
        momentum: float = 0.95,
        weight_decay: float = 0.1,
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            learning_rate, momentum = group["lr"], group["momentum"]
            for parameter in group["params"]:
                if (gradient := parameter.grad) is None:
                    continue
                state = self.state[parameter]
                if not state:
                    state["momentum_buffer"] = torch.zeros_like(parameter)
                average = state["momentum_buffer"].lerp_(gradient, 1 - momentum)
                matrix = gradient.lerp(average, momentum).flatten(1)
                # This factor matches the RMS of Adam's updates, so both share a learning rate.
                update = orthogonalize(matrix) * (0.2 * max(matrix.shape) ** 0.5)
                parameter.mul_(1 - learning_rate * group["weight_decay"])
                parameter.sub_(update.reshape(parameter.shape), alpha=learning_rate)


def orthogonalize(matrix: Tensor) -> Tensor:
    """Return `matrix` with all singular values moved near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-20)
    if CPU_HAS_BFLOAT16 and matrix.is_cpu:
        # bfloat16 is several times faster, but too imprecise to iterate on the Gram matrix alone.
        matrix = matrix.bfloat16()
        for _ in range(_NEWTON_SCHULZ_ITERATIONS):
            gram = matrix @ matrix.T
            factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
            matrix = torch.addmm(matrix, factor, matrix, beta=a)
        return matrix.float()
    gram = matrix @ matrix.T
    identity = torch.eye(len(gram), device=gram.device)
    product = None
    for remaining in reversed(range(_NEWTON_SCHULZ_ITERATIONS)):
        factor = torch.addmm(a * identity + b * gram, gram, gram, alpha=c)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ matrix
