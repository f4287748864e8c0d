"""Runs the checks of a machine within a time limit, each in a process of its own."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence

from abc_edge.bench.isolation import Result, call_in_subprocess
from abc_edge.bench.machine import describe_backends, describe_machine
from abc_edge.bench.report import Report
from abc_edge.bench.runner import make_report
from abc_edge.bench.sensors import read_power_mode
from abc_edge.diagnostics.plan import GPU_BACKENDS, Check, plan_checks
from abc_edge.runtime.artifacts import open_model
from abc_edge.runtime.backends.registry import get_backend_entry
from abc_edge.runtime.spotter import get_default_thread_count
from abc_edge.utils.gpu import has_gpu
from abc_edge.utils.redaction import redact_credentials

PASSED, FAILED, SKIPPED, TIMED_OUT, NOT_RUN = "passed", "failed", "skipped", "timed out", "not run"

# For start-up, killing the last process and writing the report.
_RESERVED_SECONDS = 3
# A check may use this fraction of the time that is allotted to the checks after it.
_BORROWED_FRACTION = 0.5
_MAX_LOG_BYTES = 8000


def run_checks(
    time_limit: float,
    models: Sequence[str] = (),
    backends: Sequence[str] = (),
    threads: int | None = None,
    size: int | None = None,
) -> Iterator[tuple[Report, Result]]:
    """Run all checks, and yield the report and the newest record after each.

    Args:
        time_limit: The seconds for all checks together.
        models: Model names or paths. By default, the shipped models.
        backends: Each must be available. By default, the GPU backends that are.
        threads: As for `Spotter`, and so is `size`.

    Raises:
        BackendError, ModelError: before the first check, for an unknown backend or model.
    """
    deadline = time.monotonic() + time_limit - _RESERVED_SECONDS
    for backend in backends:
        get_backend_entry(backend)
    for model in models:
        open_model(model)
    threads = get_default_thread_count() if threads is None else threads
    report = make_report("generated images", threads, size, {}, [])
    report["settings"]["time limit"] = time_limit

    machine_check = Check("machine", "", "", inspect_machine, {})
    machine = _make_record(machine_check) | _run_check(machine_check, time_limit / 4)
    report["machine"], report["backends"] = machine.pop("machine", {}), machine.pop("backends", {})
    skipped = [] if backends else _list_unusable_backends(report["backends"])
    usable = backends or [n for n in GPU_BACKENDS if all(n != r["backend"] for r in skipped)]
    if not usable and has_gpu():
        machine |= {"status": FAILED, "error": "there is a GPU, but no GPU backend can run"}
    checks = plan_checks(models, usable, threads, size, time_limit)
    records = list(map(_make_record, checks))
    report |= {"checks": [machine, *skipped, *records], "passed": False}
    for record in (machine, *skipped):
        yield report, record

    for index, (check, record) in enumerate(zip(checks, records, strict=True)):
        later_weight = sum(later.weight for later in checks[index + 1 :])
        fraction = 1 - (1 - _BORROWED_FRACTION) * later_weight / (check.weight + later_weight)
        record |= _run_check(check, fraction * max(deadline - time.monotonic(), 0))
        if record.pop("missing", False) and check.backend not in backends:
            record["status"] = SKIPPED
        if check.kind == "speed" and record["status"] == PASSED:
            report["results"].append(record.copy())
            record["summary"] = f"{record['median_ms']} ms on {record['description']}"
        report["passed"] = all(r["status"] in (PASSED, SKIPPED) for r in report["checks"])
        yield report, record


def inspect_machine() -> Result:
    """Return what `doctor` reports. It loads the GPU driver, which can hang or crash."""
    machine = describe_machine() | {"power mode": read_power_mode()}
    summary = "; ".join(filter(None, (machine[key] for key in ("board", "CPU", "GPU"))))
    return {"machine": machine, "backends": describe_backends(), "summary": summary}


def _list_unusable_backends(statuses: dict[str, str]) -> list[Result]:
    records = []
    for name in GPU_BACKENDS:
        status, _, cause = statuses.get(name, "").partition(": ")
        if status == "unusable":
            fields = {"check": "agreement", "model": "", "backend": name}
            records.append(fields | {"status": SKIPPED, "error": cause})
    return records


def _make_record(check: Check) -> Result:
    return {"check": check.kind, "model": check.model, "backend": check.backend, "status": NOT_RUN}


def _run_check(check: Check, timeout: float) -> Result:
    """Return the result of `check` with its status, its duration and, after an error, its log."""
    start_time = time.monotonic()
    with tempfile.TemporaryFile() as log:
        result = call_in_subprocess(check.function, check.arguments, timeout, log)
        result["seconds"] = round(time.monotonic() - start_time, 1)
        if "error" not in result:
            return result | {"status": PASSED}
        log.seek(max(log.seek(0, os.SEEK_END) - _MAX_LOG_BYTES, 0))
        log_text = redact_credentials(log.read().decode(errors="replace"))
    status = TIMED_OUT if result.pop("timed_out", False) else FAILED
    return result | {"status": status, "log": log_text.splitlines()}
