"""The element, installed from an activated virtual environment and run in real pipelines."""

import re
import shlex
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.support.clips import render_sign, write_sign_clip
from tests.support.environment import ROOT, require_tool, skip_or_fail
from tests.test_documentation import CODE_BLOCK

pytestmark = pytest.mark.own_process

GUIDE_BLOCKS = CODE_BLOCK.findall((ROOT / "docs/guides/gstreamer.md").read_text())
DECODED_CLIP = "filesrc location=clip.mp4 ! decodebin ! videoconvert"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    directory = tmp_path_factory.mktemp("home")
    write_sign_clip(directory / "clip.mp4", ["NORTH", "4729"], 4)
    return directory


@pytest.fixture(scope="module")
def run_command(home):
    """Install the element in `home`, and return a function that runs a command there."""
    require_tool("gst-launch-1.0")
    if not Path("/usr/lib/python3/dist-packages/gi/overrides/Gst.py").exists():
        skip_or_fail("python3-gst-1.0")
    venv.create(home / "venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": home / "venv"}))
    imports = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages()]
    (packages / "parent.pth").write_text("\n".join([str(ROOT), *imports]))
    environment = {"HOME": str(home), "PATH": f"{home}/venv/bin:/usr/bin:/bin"}

    def run(*command, status=0, **variables):
        process = subprocess.run(
            command,
            cwd=home,
            env=environment | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert bool(process.returncode) == bool(status), process.stderr
        assert "Traceback" not in process.stderr, process.stderr
        return process.stdout + process.stderr

    # A scan before the installation records the loader as broken, because `gi` is missing.
    run("gst-inspect-1.0", "abcedge", status=1)
    assert "is installed" in run("python", "-m", "abc_edge", "gstreamer")
    return run


def launch_pipeline(run_command, description, **options):
    return run_command("gst-launch-1.0", "-m", *shlex.split(description), **options)


def find_events(output):
    return re.findall(r"abcedge-event, kind=\(string\)(\w+), text=\(string\)(\w+)", output)


def find_frames(output):
    return list(map(int, re.findall(r"abcedge-result, frame=\(int\)(\d+)", output)))


def test_every_frame_of_a_file_is_read_without_activating_the_environment(run_command):
    output = launch_pipeline(run_command, f"{DECODED_CLIP} ! abcedge ! fakesink", PATH="/usr/bin")
    assert find_frames(output) == list(range(8))
    *events, last_event = find_events(output)
    assert [text for kind, text in events if kind != "left"] == ["NORTH", "4729"]
    assert last_event == ("left", "4729")


def test_python_example_of_the_guide_receives_the_events(run_command):
    (program,) = [code for language, code in GUIDE_BLOCKS if language == "python"]
    # An application can have created other filters first.
    prologue = "Gst.init(None)\nGst.ElementFactory.make('identity')\n"
    assert "Gst.init(None)\n" in program
    lines = run_command("python", "-c", program.replace("Gst.init(None)\n", prologue)).splitlines()
    assert lines[:2] == ["appeared 4729 0.1333", "left 4729 0.2333"]


@pytest.mark.parametrize(
    ("source", "sink"),
    [
        ("videotestsrc is-live=true num-buffers=8", "filesink"),
        (DECODED_CLIP, "filesink sync=true"),
    ],
)
def test_real_time_video_passes_unchanged_and_does_not_wait_for_a_slow_model(
    run_command, home, source, sink
):
    output = launch_pipeline(
        run_command,
        f"{source} ! video/x-raw,format=BGR,width=480,height=270 ! tee name=t "
        "t. ! queue ! filesink location=input.bgr "
        f"t. ! queue ! abcedge size=2048 threads=1 ! {sink} location=output.bgr",
    )
    frames = find_frames(output)
    assert len(frames) < 8 and frames[-1] == 7
    content = (home / "output.bgr").read_bytes()
    assert len(content) == 8 * 480 * 270 * 3 and content == (home / "input.bgr").read_bytes()


def test_words_are_read_and_drawn_in_every_format_with_padded_rows(run_command, home):
    image = render_sign(("EXIT", 100, 100), font_size=56)[:201, :333]
    cv2.imwrite(str(home / "sign.png"), image)
    formats = ["BGR", "RGB", "BGRx", "RGBA", "NV12", "I420", "GRAY8"]
    branches = [
        f"t. ! queue ! videoconvert ! video/x-raw,format={name} ! abcedge size=320 draw=true "
        f"drop-frames=never ! videoconvert ! pngenc ! filesink location={name}.png"
        for name in formats
    ]
    description = f"filesrc location=sign.png ! pngdec ! tee name=t {' '.join(branches)}"
    events = find_events(launch_pipeline(run_command, description))
    assert events.count(("appeared", "EXIT")) == len(formats)
    for name in formats:
        actual = cv2.imread(str(home / f"{name}.png")).astype(int)
        is_changed = np.abs(actual - image).max(2) > 60
        assert is_changed[70:175, 80:240].sum() == is_changed.sum() > 500, name
        blue, green, red = actual[is_changed].mean(0)
        assert name == "GRAY8" or green > blue > red, name


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ("model=missing", "missing: no such file"),
        ("regions=900,0,990,50 drop-frames=always", "outside the 480x270 image"),
    ],
)
def test_invalid_property_is_an_error_on_the_bus(run_command, properties, message):
    description = f"{DECODED_CLIP} ! abcedge {properties} ! fakesink"
    assert message in launch_pipeline(run_command, description, status=1)
