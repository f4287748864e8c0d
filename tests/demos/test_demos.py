"""The demo programs, each run as its docstring says."""

import csv
import json
import os
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import cv2
import pytest

from tests.support.clips import render_sign, write_sign_clip
from tests.support.environment import ROOT, require_module

pytestmark = pytest.mark.own_process


def get_command(name, *arguments):
    return [sys.executable, ROOT / "demos" / name, *arguments]


def test_plate_gate_opens_only_for_a_listed_plate(tmp_path):
    clip = write_sign_clip(tmp_path / "gate.mp4", ["AB34 CDE", "TAXI", "AB34CDF"], 2)
    (tmp_path / "plates.txt").write_bytes(b"\xef\xbb\xbfab34 cde\r\n\r\nTAXI\r\n")
    output = subprocess.check_output(get_command("plate_gate.py", clip, tmp_path / "plates.txt"))
    assert output.decode().splitlines() == ["OPEN AB34CDE", "DENY AB34CDF"]


def test_meter_logger_appends_rows_in_which_text_stays_text(tmp_path):
    clip = write_sign_clip(tmp_path / "meter.mp4", ["0047.5", "-7.25", "@SUM"], 2)
    for _ in range(2):
        subprocess.check_call(get_command("meter_logger.py", clip, tmp_path / "log.csv"))
    rows = csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines())
    expected = [("'0047.5", "47.5"), ("'-7.25", "-7.25"), ("'@SUM", "")]
    assert [(row["text"], row["value"]) for row in rows] == expected * 2


@pytest.fixture
def post_request():
    with subprocess.Popen(get_command("http_service.py", "0"), stdout=subprocess.PIPE) as process:

        def post(path, body, **options):
            connection = HTTPConnection(address, timeout=30)
            connection.request("POST", path, body, **options)
            with connection.getresponse() as response:
                assert response.headers["Content-Type"] == "application/json"
                return response.status, json.load(response)

        try:
            address = urlsplit(process.stdout.readline().decode().split()[-1]).netloc
            yield post
        finally:
            process.terminate()


def test_http_service_reads_an_upload_and_refuses_bad_requests(post_request):
    image = cv2.imencode(".jpg", render_sign(("GATE", 60, 60), ("4729", 260, 160)))[1].tobytes()
    for path, body, options, expected_status, message in [
        ("/", b"docs/sample.jpg", {}, 400, "not a JPEG"),
        ("/?allow=9-0", image, {}, 400, "reversed range"),
        ("/", None, {"headers": {"Content-Length": 2**30}}, 413, "limit"),
        ("/", None, {"headers": {"Content-Length": -1}}, 411, "Content-Length"),
    ]:
        status, record = post_request(path, body, **options)
        assert status == expected_status and message in record["error"]
    status, record = post_request("/?allow=0-9", image)
    assert status == 200 and [word["text"] for word in record["words"]] == ["4729"]


# Starts a cluster of one node, and runs the command in its arguments against it.
RAY_CLUSTER_PROGRAM = """
import os, subprocess, sys, ray
context = ray.init(
    "local", num_cpus=1, num_gpus=0, include_dashboard=False, object_store_memory=10**8
)
os.environ["RAY_ADDRESS"] = context.address_info["gcs_address"]
sys.exit(subprocess.call(sys.argv[1:]))
"""


def test_ray_archive_indexes_each_video_and_reports_a_damaged_one(tmp_path):
    require_module("ray")
    parquet = require_module("pyarrow.parquet")
    clips = [write_sign_clip(tmp_path / f"{text}.mp4", [text], 2) for text in ("NORTH", "SOUTH")]
    (tmp_path / "damaged.mp4").write_bytes(clips[0].read_bytes()[:100])
    # Ray stays on the loopback interface only with all of these. Without the file, it queries the
    # metadata servers of three clouds, even if its usage statistics are off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    command = get_command("ray_archive.py", "index", "damaged.mp4", *clips)
    subprocess.run(
        [sys.executable, "-c", RAY_CLUSTER_PROGRAM, *command],
        cwd=tmp_path,
        env=environment,
        check=True,
        timeout=300,
    )
    rows = parquet.read_table(tmp_path / "index").to_pylist()
    events = {(os.path.basename(row["source"]), row["kind"], row["text"]) for row in rows}
    assert {event for event in events if event[1] in ("appeared", "failed")} == {
        ("NORTH.mp4", "appeared", "NORTH"),
        ("SOUTH.mp4", "appeared", "SOUTH"),
        ("damaged.mp4", "failed", None),
    }
