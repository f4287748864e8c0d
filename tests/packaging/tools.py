import os
import subprocess

from filelock import FileLock

from tests.support.environment import ROOT, require_tool

# These would make a child process import the checkout, or build the cuda backend.
_REMOVED_VARIABLES = "PYTHONPATH", "CMAKE_ARGS", "PYTHONDONTWRITEBYTECODE"


def make_environment(**variables):
    inherited = {key: value for key, value in os.environ.items() if key not in _REMOVED_VARIABLES}
    return inherited | {"PIP_COMPILE": "false"} | {k: str(v) for k, v in variables.items()}


def run_command(*command, env=None, **options):
    """Return the standard output of a command, which must succeed."""
    env = env or make_environment()
    process = subprocess.run(command, capture_output=True, text=True, env=env, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def install_python(platform):
    """Return the path of a Python 3.10, the version of JetPack 6, for a conda `platform`."""
    prefix = ROOT / "build" / f"python-{platform}"
    prefix.parent.mkdir(exist_ok=True)
    with FileLock(prefix.parent / "python.lock"):
        if not (prefix / "bin/python3.10").exists():
            create = [require_tool("micromamba"), "create", "-y", "-c", "conda-forge", "--no-pyc"]
            run_command(*create, "-p", prefix, "--platform", platform, "python=3.10", "pip")
    return prefix / "bin/python3.10"
