"""Installation from a wheel and from a git URL, and the build's configuration."""

import ast
import json
import re
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from abc_edge.utils.gpu import has_gpu
from tests.packaging.tools import install_python, make_environment, run_command
from tests.support.environment import ROOT, SAMPLE, SAMPLE_TEXTS, require_module, require_tool

pytestmark = pytest.mark.own_process


def spot_sample(venv):
    """Return the sample's texts, as read outside the checkout with only `venv` on the PATH."""
    environment = {"PATH": str(venv / "bin"), "HOME": str(venv)}
    output = run_command("abc-edge", "spot", SAMPLE, "--json", cwd=venv, env=environment)
    return sorted(word["text"] for word in json.loads(output)["words"])


def test_wheels_need_no_newer_libraries_than_jetpack_6_has(built_wheels):
    for wheel in built_wheels.values():
        assert min(map(int, re.findall(r"manylinux_2_(\d+)", wheel.name))) <= 35


def test_wheel_installs_and_runs_without_a_compiler_or_torch(built_wheels, tmp_path):
    venv = tmp_path / "venv"
    run_command(install_python("linux-64"), "-m", "venv", venv)
    environment = make_environment(PATH=venv / "bin", CC="false", CXX="false")
    run_command("pip", "install", built_wheels["x86_64"], cwd=tmp_path, env=environment)
    assert spot_sample(venv) == SAMPLE_TEXTS

    assert "cuda backend was not built" in run_command(venv / "bin/abc-edge", "doctor", cwd=venv)
    # The TVM export builds this directory, and CMake fails here if a source is missing.
    package = venv / "lib/python3.10/site-packages/abc_edge"
    options = "-DABC_CUDA=OFF", "-DABC_PYTHON=OFF", f"-DABC_TVM_HEADERS={tmp_path}"
    run_command(require_tool("cmake"), "-S", package, "-B", tmp_path / "kernels", *options)
    for source in ROOT.glob("native/**/*.*"):
        assert (package / source.relative_to(ROOT)).read_bytes() == source.read_bytes()

    process = subprocess.run(["abc-edge", "train", "x"], capture_output=True, env=environment)
    assert process.returncode == 1 and b"install the train extra" in process.stderr
    for directory in (tmp_path, ROOT):
        program = "import abc_edge.export, abc_edge._native"
        run_command(venv / "bin/python", "-c", program, cwd=directory)

    arguments = "check", "--model", "edge-w1a1", "--size", "320", "--report", "report.json"
    subprocess.run(["abc-edge", *arguments], cwd=tmp_path, env=environment)
    checks = json.loads((tmp_path / "report.json").read_text())["checks"]
    statuses = [check["status"] for check in checks[-3:]]
    assert statuses == ["passed", "passed", "skipped"] and "train extra" in checks[-1]["error"]


def test_git_url_installs_with_the_pip_and_system_packages_of_jetpack_6(tmp_path):
    repository, venv, python = (
        tmp_path / "abc_edge.git",
        tmp_path / "venv",
        install_python("linux-64"),
    )
    git = [require_tool("git"), "-c", "core.compression=0", f"--git-dir={repository}"]
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    run_command(*git, "init", "--bare")
    run_command(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    run_command(*git, f"--work-tree={ROOT}", *identity, "commit", "--no-gpg-sign", "-m", "Test")
    run_command(python, "-m", "pip", "install", "pip==22.0.2", "packaging==21.3")
    run_command(python, "-m", "venv", "--system-site-packages", "--without-pip", venv)
    environment = make_environment(
        TMPDIR=tmp_path, CCACHE_BASEDIR=tmp_path, SKBUILD_BUILD_DIR="build/wheel"
    )
    pip = venv / "bin/python", "-m", "pip"
    assert run_command(*pip, "--version").startswith("pip 22.0.2")
    run_command(*pip, "install", f"git+{repository.as_uri()}", cwd=tmp_path, env=environment)
    assert spot_sample(venv) == SAMPLE_TEXTS
    assert has_gpu() or not list(venv.glob("lib/*/site-packages/abc_edge/_cuda*.so"))


def test_python_of_jetpack_4_gets_the_remedy_before_any_build():
    source = (ROOT / "scripts/build_backend.py").read_text()
    ast.parse(source, feature_version=(3, 6))
    program = f"import sys; sys.version_info = (3, 6, 9); exec({source!r})"
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.returncode == 1 and "On JetPack 4 or 5 it runs on the CPU" in process.stderr


@pytest.mark.parametrize(
    ("kernel", "python"), [("5.15.148-tegra", "3.10"), ("6.8.12-tegra", "3.12")]
)
def test_extras_name_one_cuda_package_that_pytorch_accepts(kernel, python):
    project = require_module("tomli").loads((ROOT / "pyproject.toml").read_text())["project"]
    board = {"platform_release": kernel, "platform_machine": "aarch64", "python_version": python}
    groups = project["dependencies"], *project["optional-dependencies"].values()
    requirements = [Requirement(line) for lines in groups for line in lines]
    active = [r for r in requirements if not r.marker or r.marker.evaluate(board)]
    (requirement,) = (r for r in active if r.name.startswith(("cuda", "tensorrt", "opencv")))
    # PyTorch needs cuda-bindings 13.0.3 or later. cuda-python 12.6 has files of the same names.
    assert requirement.name == "cuda-bindings" and "13.0.3" in requirement.specifier


def configure_build(directory, *options):
    command = [require_tool("cmake"), "-S", ROOT, "-B", directory / "build", *options]
    process = subprocess.run(command, capture_output=True, text=True)
    return process.returncode, process.stdout + process.stderr


def write_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_cuda_is_built_on_a_jetson_with_machine_code_for_its_gpu(tmp_path):
    nvcc = require_tool("nvcc")
    if "sm_110" not in run_command(nvcc, "--list-gpu-code"):
        pytest.skip("needs CUDA 13")
    uname = write_program(tmp_path / "uname", '[ "$1" = -r ] && echo 6.8.12-tegra || uname "$@"')
    write_program(tmp_path / "__nvcc_device_query", "printf 110")
    wrapper = write_program(tmp_path / "nvcc", f'exec {nvcc} "$@"')
    options = f"-DCMAKE_UNAME={uname}", f"-DABC_NVCC={wrapper}", "-DABC_PYTHON=OFF"
    status, output = configure_build(tmp_path, *options)
    assert status == 0 and "built for compute_80,sm_87,sm_110" in output


def test_requested_cuda_backend_fails_the_build_without_nvcc(tmp_path):
    status, output = configure_build(tmp_path, "-DABC_CUDA=ON", "-DABC_NVCC=/bin/false")
    assert status and "needs the nvcc of CUDA 12 or later" in output
