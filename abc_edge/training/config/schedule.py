"""The schedule of one part of a model. Field names map to the keys of recipes."""

import math
from collections.abc import Iterator

from msgspec import field

from abc_edge.graph.nodes import BIT_WIDTHS
from abc_edge.utils.schema import Record, require

_INITIAL_WARMUP_FACTOR = 0.001


class Phase(Record, frozen=True):
    """A number of steps at one bit width, with a linear learning rate."""

    step_count: int = field(name="steps")
    learning_rate: float = field(name="rate")
    final_learning_rate: float = field(default=0.0, name="final_rate")
    bits: int | None = None
    """None trains in float."""
    adaptive: bool | None = None
    """Whether the recognizer also trains on detected outlines. By default only v2's does."""
    only_characters: str = ""
    """If not empty, the `edge` recognizer trains only the output weights of these characters."""
    only_layers: tuple[str, ...] = ()
    """If not empty, only parameters whose stored name has one of these prefixes are trained."""

    def __post_init__(self) -> None:
        self.check_range(1, math.inf, "step_count")
        self.check_range(0, math.inf, "learning_rate", "final_learning_rate")
        require(
            self.bits in (None, *BIT_WIDTHS), f"bits must be one of {BIT_WIDTHS}, got {self.bits}"
        )


class Schedule(Record, frozen=True):
    batch_size: int = field(name="batch")
    """The total over all processes."""
    phases: tuple[Phase, ...] = field()
    """If empty, the part keeps its initial weights."""
    synthetic_fraction: float = field(default=0.0, name="rendered_share")
    warmup_steps: int = field(default=100, name="warm_up")
    micro_batch_size: int = field(default=0, name="at_once")
    """If above 0, joint training accumulates gradients over this many images at a time."""

    def __post_init__(self) -> None:
        self.check_range(1, math.inf, "batch_size")
        self.check_range(0, math.inf, "micro_batch_size")
        self.check_range(0, 1, "synthetic_fraction")

    @property
    def step_count(self) -> int:
        return sum(phase.step_count for phase in self.phases)

    def iterate_phases(self, first_step: int = 0) -> Iterator[tuple[Phase, range]]:
        """Yield each phase that has steps from `first_step` on, with those steps."""
        start = 0
        for phase in self.phases:
            if steps := range(max(start, first_step), start + phase.step_count):
                yield phase, steps
            start += phase.step_count

    def compute_learning_rate(self, step: int) -> float:
        """Return the learning rate of `step`, counted from 0."""
        phase, steps = next(self.iterate_phases(step))
        elapsed_steps = phase.step_count - len(steps)
        change = phase.final_learning_rate - phase.learning_rate
        factor = 1.0
        if step < self.warmup_steps:
            factor = (
                _INITIAL_WARMUP_FACTOR + (1 - _INITIAL_WARMUP_FACTOR) * step / self.warmup_steps
            )
        return factor * (phase.learning_rate + change * elapsed_steps / phase.step_count)
