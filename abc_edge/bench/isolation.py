"""Calls a function in a new interpreter, so that a crash or a hang does not reach the caller."""

import faulthandler
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from abc_edge.errors import AbcEdgeError, MissingDependencyError

Result = dict[str, Any]

# Unlike `-m`, a script's path keeps the working directory, which may be a checkout, off `sys.path`.
WORKER_COMMAND = [sys.executable, __file__]
# A process that hangs in a GPU driver does not exit on SIGKILL.
_KILL_TIMEOUT_SECONDS = 1.0
_STACK_DUMP_LEAD_SECONDS = 0.5
_LAUNCH_TIME_VARIABLE = "ABC_EDGE_LAUNCH_TIME"


def call_in_subprocess(
    function: Callable[..., Result],
    arguments: dict[str, Any],
    timeout: float | None = None,
    log: IO[bytes] | None = None,
) -> Result:
    """Return `function(**arguments)`, or else a result with an "error" key.

    Args:
        function: A module-level function. Its arguments and result must be JSON-serializable.
        arguments: Its keyword arguments.
        timeout: Seconds after which the process is killed, and the result has "timed_out".
        log: Receives the process's standard output and error. By default, standard error does.
    """
    with tempfile.TemporaryDirectory(prefix="abc-edge-", ignore_cleanup_errors=True) as directory:
        request_path, result_path = Path(directory, "request.json"), Path(directory, "result.json")
        deadline = None if timeout is None else time.monotonic() + timeout
        request = [function.__module__, function.__name__, arguments, deadline]
        request_path.write_text(json.dumps(request))
        process = subprocess.Popen(
            [*WORKER_COMMAND, request_path, result_path],
            stdin=subprocess.DEVNULL,
            stdout=log or sys.__stderr__,
            stderr=subprocess.STDOUT,
            # The temporary files of a killed process are removed with `directory`.
            env=os.environ | {"TMPDIR": directory, _LAUNCH_TIME_VARIABLE: str(time.monotonic())},
            start_new_session=True,
        )
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            return {"error": f"timed out after {timeout:.0f} s", "timed_out": True}
        finally:
            _kill_process_group(process)
        if status < 0:
            return {"error": f"its process was terminated by {signal.Signals(-status).name}"}
        if status:
            return {"error": f"its process exited with status {status}"}
        return json.loads(result_path.read_text())


def get_launch_time() -> float:
    """Return the `time.monotonic()` at which `call_in_subprocess` launched this process."""
    return float(os.environ[_LAUNCH_TIME_VARIABLE])


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_KILL_TIMEOUT_SECONDS)


def main() -> None:
    """Run the request in the file `sys.argv[1]`, and write its result to `sys.argv[2]`."""
    request_path, result_path = map(Path, sys.argv[1:])
    module_name, function_name, arguments, deadline = json.loads(request_path.read_text())
    faulthandler.enable()
    if deadline and (delay := deadline - _STACK_DUMP_LEAD_SECONDS - time.monotonic()) > 0:
        faulthandler.dump_traceback_later(delay)
    try:
        result = getattr(import_module(module_name), function_name)(**arguments)
    except AbcEdgeError as error:
        result = {"error": str(error), "missing": isinstance(error, MissingDependencyError)}
    except Exception as error:
        traceback.print_exc()
        result = {"error": f"{type(error).__name__}: {error}"}
    result_path.write_text(json.dumps(result))


if __name__ == "__main__":
    main()
