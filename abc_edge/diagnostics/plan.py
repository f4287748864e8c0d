"""The list of checks for a machine."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Any, Literal

from abc_edge.bench.isolation import Result
from abc_edge.bench.runner import list_shipped_models
from abc_edge.bench.trial import Trial, measure_trial
from abc_edge.diagnostics import agreement, training
from abc_edge.runtime.backends.registry import FP16_BASELINE
from abc_edge.runtime.spotter import DEFAULT_MODEL

# TensorRT is last, so that its engine builds get the time that the others leave.
GPU_BACKENDS = "cuda", "tensorrt"
_MAX_TRIAL_SECONDS = 2.0
_TRIAL_SECONDS_PER_LIMIT_SECOND = 1 / 200
_TRAINING_WEIGHT, _AGREEMENT_WEIGHT, _ENGINE_BUILD_WEIGHT = 8, 2, 10


@dataclass(frozen=True)
class Check:
    kind: Literal["machine", "agreement", "speed", "training"]
    model: str
    backend: str
    function: Callable[..., Result]
    arguments: dict[str, Any]
    weight: float = 1
    """Its expected duration, relative to that of other checks."""


def plan_checks(
    models: Sequence[str],
    backends: Sequence[str],
    threads: int,
    size: int | None,
    time_limit: float,
) -> list[Check]:
    """Return the checks of `backends` in execution order. Empty `models` means the shipped ones."""
    trial_seconds = min(_MAX_TRIAL_SECONDS, time_limit * _TRIAL_SECONDS_PER_LIMIT_SECOND)
    checks, engine_checks = list[Check](), list[Check]()

    def plan_trial(model: str, backend: str, weight: float = 1) -> Check:
        trial = Trial(model, backend, threads, size, [], trial_seconds, False, None)
        return Check("speed", model, backend, measure_trial, asdict(trial), weight)

    def plan_agreement(model: str, backend: str, weight: float) -> Check:
        arguments = {"model": model, "backend": backend, "threads": threads, "size": size}
        cases = {"cases": agreement.CASES[:1] if backend == "native" else agreement.CASES}
        function = agreement.check_agreement
        return Check("agreement", model, backend, function, arguments | cases, weight)

    for backend in dict.fromkeys(["native", *backends]):
        if backend != "tensorrt":
            for model in models or list_shipped_models():
                checks.append(plan_agreement(model, backend, _AGREEMENT_WEIGHT))
                checks.append(plan_trial(model, backend))
            continue
        # Engines take minutes to build, and all shipped models use the same INT8 operators.
        for model in models or [DEFAULT_MODEL]:
            engine_checks.append(plan_agreement(model, backend, _ENGINE_BUILD_WEIGHT))
            engine_checks.append(plan_trial(model, backend))
            engine_checks.append(plan_trial(model, FP16_BASELINE, _ENGINE_BUILD_WEIGHT / 2))
    weight = _TRAINING_WEIGHT if find_spec("torch") else 1
    arguments = {"step_count": training.STEP_COUNT}
    checks.append(Check("training", DEFAULT_MODEL, "", training.check_training, arguments, weight))
    return checks + engine_checks
