"""A Jetson emulated by qemu: Orin's instruction set, a Tegra kernel, and JetPack 6's packages."""

import json
import re
import shutil
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

from abc_edge.export.artifacts import export_model
from tests.packaging.tools import install_python, run_command
from tests.support.environment import SAMPLE, SAMPLE_TEXTS, require_module, require_tool

pytestmark = pytest.mark.own_process
PIP_OPTIONS = [
    *("--only-binary=:all:", "--python-version=3.10", "--quiet"),
    *(f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_28")),
]
JETPACK_PACKAGES = "numpy==1.21.5", "opencv-python-headless==4.5.4.60"
UNUSED_MODULES = (
    r"/(tests?|idlelib|lib2to3|tkinter|turtledemo|pydoc_data|setuptools|distutils|f2py)/"
)
# pip download evaluates markers for this interpreter, and so omits these dependencies.
PYTHON_310_BACKPORTS = "typing-extensions", "exceptiongroup"


def run_pip(command, *arguments):
    """Run the host's pip, selecting wheels for the board."""
    run_command(sys.executable, "-m", "pip", command, *PIP_OPTIONS, *arguments)


def list_core_dependencies(wheel):
    with ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        lines = re.findall(r"^Requires-Dist: (.*)", archive.read(name).decode(), re.MULTILINE)
    environment = {"extra": "", "python_version": "3.10"}
    requirements = [Requirement(line) for line in lines]
    return [
        f"{requirement.name}{requirement.specifier}"
        for requirement in requirements
        if not requirement.marker or requirement.marker.evaluate(environment)
    ]


@dataclass
class Board:
    home: Path
    python: Path

    @property
    def site_packages(self):
        return self.home / "venv/lib/python3.10/site-packages"

    def run_python(self, *arguments, has_system_packages=True):
        qemu = [require_tool("qemu-aarch64"), "-cpu", "cortex-a76", "-r", "5.15.148-tegra"]
        command = [*qemu, "-L", "/usr/aarch64-linux-gnu", self.python, *arguments]
        paths = [self.site_packages, *([self.home / "system"] if has_system_packages else [])]
        environment = {"PYTHONPATH": ":".join(map(str, paths)), "HOME": str(self.home)}
        return run_command(*command, cwd=self.home, env=environment)

    def spot_sample(self, *options):
        arguments = "spot", SAMPLE, "--json", "--size", "400", *options
        return json.loads(self.run_python("-m", "abc_edge", *arguments))["words"]


@pytest.fixture(scope="module")
def board(tmp_path_factory, built_wheels):
    """A board on which its own pip has installed the cross-compiled wheel."""
    board = Board(tmp_path_factory.mktemp("board"), install_python("linux-aarch64"))
    system, wheels, wheel = board.home / "system", board.home / "wheels", built_wheels["aarch64"]
    options = "--no-compile", "--ignore-requires-python"
    run_pip("install", *options, "--target", system, *JETPACK_PACKAGES)
    shutil.rmtree(next(system.glob("opencv*-info")))  # JetPack's OpenCV has no pip metadata.
    # This includes NumPy and OpenCV, which the board's pip must leave uninstalled.
    requirements = [*list_core_dependencies(wheel), *PYTHON_310_BACKPORTS]
    run_pip("download", "--dest", wheels, *requirements)
    # Under qemu, unpacking is slow, so the host installs the packages with large libraries.
    large_wheels = [*wheels.glob("av-*"), *wheels.glob("pillow-*"), *wheels.glob("rapidfuzz-*")]
    run_pip("install", *options, "--no-deps", "--target", board.site_packages, *large_wheels)
    # The bytecode of both machines is the same, and compiling it under qemu is slow too.
    library = board.python.parents[1] / "lib/python3.10"
    paths = library, system / "numpy", board.site_packages
    run_command(install_python("linux-64"), "-m", "compileall", "-q", "-x", UNUSED_MODULES, *paths)
    options = "--no-index", "--no-compile", "--find-links", wheels, "--prefix", board.home / "venv"
    board.run_python("-m", "pip", "install", *options, wheel)
    return board


def test_installation_keeps_system_opencv_and_numpy_and_spots_text(board):
    installed = {path.name for path in board.site_packages.iterdir()}
    assert "abc_edge" in installed and not installed & {"cv2", "numpy"}
    report = json.loads(board.run_python("-m", "abc_edge", "doctor", "--json"))
    assert (report["machine"]["OpenCV"], report["machine"]["NumPy"]) == ("4.5.4", "1.21.5")
    assert "neon-dot" in report["backends"]["auto"]
    assert "--system-site-packages" in report["backends"]["tensorrt"]
    assert sorted(word["text"] for word in board.spot_sample()) == SAMPLE_TEXTS


def test_import_error_names_the_venv_option_if_system_opencv_is_hidden(board):
    with pytest.raises(AssertionError, match=r"JetPack's OpenCV.*--system-site-packages"):
        board.run_python("-c", "import abc_edge", has_system_packages=False)


def test_cross_compiled_tvm_artifact_matches_native_backend(board):
    require_module("tvm")
    assert "Not checked" in export_model("edge-w4a4", "tvm", board.home / "artifact", "aarch64")
    packages = [f"{name}=={version(name)}" for name in ("apache-tvm", "apache-tvm-ffi")]
    options = "--no-deps", "--no-compile", "--target", board.site_packages
    run_pip("install", *options, *packages, "numpy<2", "typing-extensions")
    assert board.spot_sample("--model", "artifact", "--backend", "tvm") == board.spot_sample()
    # JetPack 6 is based on Ubuntu 22.04.
    (extension,) = board.site_packages.glob("abc_edge/_native*.so")
    for library in (board.home / "artifact/model.so", extension):
        symbols = run_command("aarch64-linux-gnu-objdump", "-T", library)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 35
        assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", symbols))) <= 30
