"""Runs kernels that this processor may not support under qemu, through native/tests/replay.cpp."""

import subprocess
from functools import cache

from abc_edge.compiler.instructions import encode_instructions, encode_record
from tests.support.environment import ROOT, require_tool

# The qemu CPU model for each kernel.
PROCESSORS = {
    "neon": "cortex-a57",
    "neon-dot": "cortex-a76",
    "neon-i8mm": "max",
    "emulated-vnni": "cortex-a57",
    "emulated-vpopcntdq": "cortex-a57",
}


def _run_command(*command, stdin=None):
    process = subprocess.run(command, input=stdin, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout


@cache
def _build_driver():
    for name in ("aarch64-linux-gnu-g++", "qemu-aarch64", "cmake"):
        require_tool(name)
    _run_command(ROOT / "scripts/cross-replay")
    return ROOT / "build/qemu/replay"


def list_kernels(processor):
    """Return the kernels that are detected on the qemu CPU model `processor`, fastest first."""
    return _run_command("qemu-aarch64", "-cpu", processor, _build_driver(), "list").decode().split()


def run_program(kernel, instructions, x):
    """Return the bytes of the first output tensor for the input `x`."""
    bytecode = encode_instructions(instructions)
    request = encode_record(kernel=kernel, bytecode=bytecode, size=x.shape[:2], input=x)
    return _run_command("qemu-aarch64", "-cpu", PROCESSORS[kernel], _build_driver(), stdin=request)
