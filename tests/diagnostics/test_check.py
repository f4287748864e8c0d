"""`abc-edge check`, on emulated devices and with injected failures."""

import json
import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from abc_edge import Spotter
from abc_edge.bench import isolation
from abc_edge.bench.report import load_report
from abc_edge.diagnostics import agreement, runner, training
from abc_edge.diagnostics.agreement import Case
from abc_edge.diagnostics.plan import Check, plan_checks
from abc_edge.diagnostics.report import write_check_report
from abc_edge.errors import MissingDependencyError
from tests.support.environment import ROOT, SHIPPED_MODELS, require_module

pytestmark = pytest.mark.own_process


def get_statuses(report):
    return {(r["check"], r["backend"]): r["status"] for r in report["checks"]}


def test_check_passes_on_emulated_devices(cli, monkeypatch, empty_cache, tmp_path):
    for name in ("abc_edge._cuda", "cuda", "torch"):
        require_module(name)
    worker_command = [sys.executable, "-m", "tests.support.emulated_worker"]
    monkeypatch.setattr(isolation, "WORKER_COMMAND", worker_command)
    monkeypatch.chdir(ROOT)
    # The emulator is a hundred times slower than a CPU backend.
    cases = Case(161, 47, 1), Case(9, 5, 0), Case(200, 110, 2, quarter_turns=1)
    monkeypatch.setattr(agreement, "CASES", cases)
    monkeypatch.setattr(training, "STEP_COUNT", 2)
    monkeypatch.setattr("abc_edge.diagnostics.plan._MAX_TRIAL_SECONDS", 0)
    path = tmp_path / "report.json"
    options = "--model", "edge-w4a4", "--size", 128, "--threads", 1, "--time-limit", 2000
    status, out, _ = cli("check", "--report", path, *options)
    assert status == 0 and "Speedup over TensorRT FP16" in out, path.read_text()

    report = load_report(path)
    backends = "native", "cuda", "tensorrt"
    expected = [("machine", ""), ("training", ""), ("speed", "tensorrt-fp16")]
    expected += [(kind, backend) for kind in ("agreement", "speed") for backend in backends]
    assert report["passed"] and get_statuses(report) == dict.fromkeys(expected, "passed")
    assert "Mock GPU" in report["machine"]["GPU"]
    for record in report["checks"]:
        if record["check"] == "agreement" and record["backend"] != "native":
            assert [case["agreeing"] for case in record["cases"]] == [1, 0, 2]
    assert all(r["stages_ms"]["detect"] > 0 and r["peak_mb"] > 30 for r in report["results"])


@pytest.mark.gpu
def test_check_passes_on_a_real_gpu(gpu, cli, tmp_path):
    status, out, _ = cli("check", "--report", tmp_path / "report.json")
    assert status == 0, out


def test_default_plan_runs_every_shipped_model_on_cuda():
    checks = plan_checks([], ["cuda"], 1, None, 480)
    models = {c.model for c in checks if (c.kind, c.backend) == ("agreement", "cuda")}
    assert models >= set(SHIPPED_MODELS)


def test_agreement_names_the_only_size_that_is_wrong(monkeypatch):
    def create_spotter(model, backend, threads, size):
        spotter = Spotter(model, "native", threads, size)

        class FaultyPipeline(type(spotter.pipeline)):
            def spot_words(self, image):
                return [] if image.shape[1] == 333 else super().spot_words(image)

        if backend == "faulty":
            spotter._pipeline = FaultyPipeline(**vars(replace(spotter.pipeline)))
        return spotter

    monkeypatch.setattr(agreement, "Spotter", create_spotter)
    cases = Case(640, 480, 16), Case(333, 251, 3)
    result = agreement.check_agreement("edge-w4a4", "faulty", 1, None, cases)
    assert result["faults"] == [
        f"{cases[1]}: only 0 of 3 words agree with native",
        f"{cases[1]}: spot_batch gives other words than a single call",
    ]
    assert result["error"] == result["faults"][0]


def run_injected_check(action):
    print(f"starting {action}", flush=True)
    if action == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    elif action == "hang":
        time.sleep(600)
    elif action == "raise":
        raise KeyError("layer")
    elif action == "missing":
        raise MissingDependencyError("no such package")
    return {"summary": "done"}


def plan_injected_checks(monkeypatch, *actions):
    checks = [Check("agreement", "", a, run_injected_check, {"action": a}) for a in actions]
    monkeypatch.setattr(runner, "plan_checks", lambda *_: checks)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)


def test_check_continues_after_a_crash_and_an_exception(cli, monkeypatch, tmp_path):
    plan_injected_checks(monkeypatch, "crash", "raise", "missing", "succeed")
    monkeypatch.chdir(tmp_path)
    status, out, _ = cli("check")
    (path,) = tmp_path.iterdir()
    crash, exception, missing, success = json.loads(path.read_text())["checks"][-4:]
    assert status == 1 and f"Failed. The report is {path.name}" in out
    assert "SIGSEGV" in crash["error"] and "run_injected_check" in "".join(crash["log"])
    assert (exception["status"], exception["error"]) == ("failed", "KeyError: 'layer'")
    assert (missing["status"], success["status"]) == ("skipped", "passed")


def test_hanging_check_is_killed_and_leaves_time_for_the_next(monkeypatch):
    plan_injected_checks(monkeypatch, "hang", "succeed")
    timeouts = []

    def call_with_short_timeout(function, arguments, timeout, log):
        timeouts.append(timeout)
        if arguments.get("action") == "hang":
            return isolation.call_in_subprocess(function, arguments, 1, log)
        return {"summary": "done"}

    monkeypatch.setattr(runner, "call_in_subprocess", call_with_short_timeout)
    *_, (report, _) = runner.run_checks(1000)
    assert [record["status"] for record in report["checks"][1:]] == ["timed out", "passed"]
    assert not report["passed"] and timeouts[1] < 800 < timeouts[2] < 1000


@pytest.mark.parametrize("backends", [[], ["cuda"]])
def test_check_fails_if_a_required_gpu_backend_is_unusable(monkeypatch, backends):
    def call_without_gpu_backends(function, arguments, *_):
        if arguments.get("backend") == "cuda":
            return {"error": "not built", "missing": True}
        statuses = dict.fromkeys(("cuda", "tensorrt"), "unusable: not built")
        return {"backends": statuses, "median_ms": 1, "description": ""}

    monkeypatch.setattr(runner, "call_in_subprocess", call_without_gpu_backends)
    for is_gpu_present in (False, True):
        monkeypatch.setattr(runner, "has_gpu", lambda: is_gpu_present)  # noqa: B023
        *_, (report, _) = runner.run_checks(480, backends=backends)
        assert report["passed"] == (not is_gpu_present and not backends)


def test_report_omits_the_home_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", "/home/zoë")
    lines = ['File "/home/zoë/venv/a.py"', "/home/zoë2/a", "/mnt/home/zoë/a"]
    write_check_report(tmp_path / "a.json", {"log": lines})
    assert json.loads((tmp_path / "a.json").read_text())["log"] == [
        'File "~/venv/a.py"',
        *lines[1:],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--report", "a.json"], "a.json already exists"),
        (["--backend", "tpu"], "there is no backend 'tpu'"),
        (["--model", "absent"], "absent"),
    ],
)
def test_invalid_option_is_refused_before_any_check(cli, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("a.json").write_text("earlier")
    status, out, err = cli("check", *arguments)
    assert (status, out) == (1, "") and message in err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
