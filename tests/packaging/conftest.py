import os

import pytest
from filelock import FileLock

from tests.packaging.tools import install_python, run_command
from tests.support.environment import ROOT, require_tool


@pytest.fixture(scope="session")
def built_wheels(tmp_path_factory):
    """The wheels of scripts/build-wheels, by machine. All xdist workers share them."""
    machines, directory = ("x86_64", "aarch64"), tmp_path_factory.getbasetemp()
    directory = (directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory) / "dist"
    for machine in machines:
        require_tool(f"{machine}-linux-gnu-g++")
    with FileLock(directory.with_suffix(".lock")):
        if len(list(directory.glob("*.whl"))) < len(machines):
            run_command(ROOT / "scripts/build-wheels", install_python("linux-64"), directory)
    pattern = "abc_edge-*-cp310-cp310-manylinux*_{}.whl"
    return {machine: next(directory.glob(pattern.format(machine))) for machine in machines}
