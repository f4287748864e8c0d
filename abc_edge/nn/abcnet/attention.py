"""The paper's attention decoder (Eq. 7 to 12), as AdelaiDet computes it."""

import torch
from torch import Tensor, nn

_TEACHER_FORCING_PROBABILITY = 0.5


class Attention(nn.Module):
    """Maps columns (N, W, hidden_size) to logits (N, step_count, class_count).

    Class 0 is also the start symbol.
    """

    def __init__(self, hidden_size: int, class_count: int, step_count: int) -> None:
        super().__init__()
        self.step_count = step_count
        self.embedding = nn.Embedding(class_count, hidden_size)
        self.dropout = nn.Dropout(0.1)
        self.scorer = nn.Linear(hidden_size, 1)
        self.combine = nn.Linear(2 * hidden_size, hidden_size)
        self.gru = nn.GRUCell(hidden_size, hidden_size)
        self.output = nn.Linear(hidden_size, class_count)

    def forward(self, columns: Tensor, target_ids: Tensor | None = None) -> Tensor:
        """With `target_ids` (N, steps), use teacher forcing: in training at random, else always."""
        state = torch.zeros_like(columns[:, 0])
        previous_ids = torch.zeros(len(columns), dtype=torch.long, device=columns.device)
        logits = []
        for step in range(self.step_count):
            weights = self.scorer(torch.tanh(state[:, None] + columns)).softmax(1)
            inputs = [self.dropout(self.embedding(previous_ids)), (weights * columns).sum(1)]
            state = self.gru(self.combine(torch.cat(inputs, 1)).relu(), state)
            logits.append(self.output(state))
            if target_ids is not None and (
                not self.training or torch.rand(()) < _TEACHER_FORCING_PROBABILITY
            ):
                previous_ids = target_ids[:, step]
            else:
                previous_ids = logits[-1].argmax(1)
        return torch.stack(logits, 1)
