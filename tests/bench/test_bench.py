"""The content of benchmark reports. No test asserts on speed."""

import json

import pytest

from abc_edge import OptionError, Spotter
from abc_edge.bench import camera_capacity
from abc_edge.bench.cpu_load import LoadMeter
from abc_edge.bench.runner import run_benchmark
from tests.support.clips import write_clip
from tests.support.environment import SAMPLE
from tests.support.images import write_pages

pytestmark = pytest.mark.own_process
QUICK_OPTIONS = "--seconds", 0, "--model", "edge-w1a1"


def write_report(path, median_ms, encoding="utf-8", **metrics):
    result = {"model": "m", "backend": "b", "median_ms": median_ms, "stages_ms": {"read": 1}}
    report = {"version": 1, "settings": {}, "machine": {}, "results": [result | metrics]}
    path.write_text(json.dumps(report), encoding)
    return path


def test_json_and_html_reports_are_consistent(cli, tmp_path, sample):
    clip, html_path = tmp_path / "<i>.mp4", tmp_path / "out" / "a.html"
    write_clip(clip, [sample] * 4)
    options = "--backend", "native", "--layers", "--json", "--report", html_path
    status, out, _ = cli("bench", SAMPLE, clip, *QUICK_OPTIONS, *options)
    (result,) = (report := json.loads(out))["results"]
    assert status == 0 and result["frames"] == 5 and result["words_a_frame"] > 8
    assert 0 < result["median_ms"] <= result["p95_ms"] <= result["p99_ms"]
    assert sum(result["stages_ms"].values()) == pytest.approx(1000 / result["fps"], rel=0.02)
    assert result["layers_ms"]["recogniser rnn"] > 0 and result["tracked_fps"] > 0
    assert 0 <= result["other_cpu_percent"] <= 100
    assert result["peak_mb"] > 30 and "portable" in report["machine"]["kernels"]
    assert "&lt;i&gt;.mp4" in html_path.read_text() and 'class="bar"' in html_path.read_text()

    (tmp_path / "a.json").write_text(out)
    status, out, _ = cli("bench", *("--compare", tmp_path / "a.json") * 2)
    assert status == 0 and "1.00x" in out


def test_run_benchmark_times_every_page(tmp_path):
    path = write_pages(tmp_path / "scan.tif")
    report = run_benchmark([path], models=["edge-w1a1"], backends=["native"], min_seconds=0)
    assert report["results"][0]["frames"] == 3 and report["settings"]["input"] == str(path)


def test_camera_counts_follow_from_the_measured_frame_rates(monkeypatch):
    rates, measure_throughput = [], camera_capacity.measure_throughput
    monkeypatch.setattr(camera_capacity, "_CLIP_FRAME_COUNT", 16)
    monkeypatch.setattr(camera_capacity, "_STREAM_COUNT", 2)
    monkeypatch.setattr(
        camera_capacity,
        "measure_throughput",
        lambda *arguments: rates.append(measure_throughput(*arguments)) or 200,
    )
    counts = camera_capacity.estimate_camera_counts(Spotter(size=160), 10, image_fps=60)
    assert rates[0] > 0 and counts == {"fixed_cameras": 10, "moving_cameras": 2}


def test_load_meter_subtracts_its_own_process_and_ignores_other_cores(tmp_path, monkeypatch):
    def set_times(own_seconds, *ticks):
        lines = (f"cpu{core} {' '.join(map(str, ticks))}" for core in ("", 0, 1))
        (tmp_path / "proc/stat").write_text("\n".join([*lines, "cpu2 " + f"{ticks[0]} " * 10]))
        monkeypatch.setattr("time.process_time", lambda: own_seconds)

    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    assert LoadMeter(tmp_path).measure_other_percent() is None
    (tmp_path / "proc").mkdir()
    set_times(1, *[0] * 10)
    meter = LoadMeter(tmp_path)
    # Of 20 s on two cores, 12 s are busy, 2 s are stolen, and 9 s are this process's.
    set_times(10, 500, 0, 100, 250, 50, 0, 0, 100, 70, 0)
    assert meter.measure_other_percent() == 25


@pytest.mark.parametrize(("percent", "is_busy"), [(10, False), (45, True)])
def test_busy_machine_gives_a_warning(cli, tmp_path, percent, is_busy):
    path = write_report(tmp_path / "a.json", 10, other_cpu_percent=percent, fixed_cameras=9)
    status, out, err = cli("bench", *("--compare", path) * 2, "--report", tmp_path / "a.html")
    assert status == 0 and "fixed cameras" in out
    assert ("took 45%" in err) == ("was busy" in (tmp_path / "a.html").read_text()) == is_busy


def test_run_benchmark_rejects_a_camera():
    with pytest.raises(OptionError, match="0: no such file"):
        run_benchmark(["0"])


def test_comparison_reports_the_speedup(cli, tmp_path):
    baseline = write_report(tmp_path / "a.json", 20, "utf-16")
    current = write_report(tmp_path / "b.json", 10)
    status, out, _ = cli("bench", "--compare", baseline, "--compare", current)
    assert status == 0 and "2.00x" in out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not what abc-edge bench"),
        ("[]", "not what abc-edge bench"),
        ('{"version": 1, "settings": {}, "machine": {}, "results": [3]}', "results[0]"),
        ('{"version": 1, "settings": {}, "machine": {}, "results": [{}]}', "field `model`"),
        ('{"version": 2}', "format 2 needs a newer"),
    ],
)
def test_invalid_baseline_is_rejected(cli, tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    status, _, err = cli("bench", "--compare", tmp_path / "a.json")
    assert status == 1 and "a.json" in err and cause in err


def test_existing_html_report_needs_overwrite(cli, tmp_path):
    html_path = tmp_path / "a.html"
    html_path.write_text("old")
    command = "bench", *("--compare", write_report(tmp_path / "a.json", 10)) * 2
    status, out, err = cli(*command, "--report", html_path)
    assert (status, out, html_path.read_text()) == (1, "", "old") and "--overwrite" in err
    assert cli(*command, "--report", html_path, "--overwrite")[0] == 0
    assert "abc_edge benchmark" in html_path.read_text()


def test_failed_backend_reports_its_error_and_no_metrics(cli, monkeypatch, tmp_path):
    (tmp_path / "1.jpg").write_bytes(SAMPLE.read_bytes())
    (tmp_path / "gt_1.txt").write_text("700,255,935,255,935,310,700,310,Espresso\n")
    monkeypatch.setenv("ABC_EDGE_KERNEL", "sparc")
    backends = "--backend", "native", "--backend", "onnxruntime"
    status, out, err = cli("bench", *QUICK_OPTIONS, *backends, "--labels", tmp_path)
    assert status == 1 and "sparc" in err and "edge-w1a1, native" not in out
    assert "edge-w1a1, onnxruntime" in out and "end to end" in out
