"""Estimates the throughput of the Arm kernels' inner loops with llvm-mca. Nothing is measured.

Usage: python -m benchmarks.arm_loops [LLVM_MCA]     (version 19 or later, and the cross-compiler)
"""

import re
import subprocess
import sys
from pathlib import Path

_NATIVE_DIRECTORY = Path(__file__).parent.parent / "native"
_ITERATIONS = 100
# (kernel source, instruction, multiply-adds per instruction, processor model).
# LLVM models a Cortex-A78 as an A57. The Neoverse N1 has the same two vector units as the A78.
_LOOPS = (
    ("neon_dot", "sdot", 16, "neoverse-n1"),
    ("neon_dot", "cnt", 128, "neoverse-n1"),
    ("neon", "smlal", 8, "neoverse-n1"),
    ("neon_i8mm", "smmla", 32, "neoverse-n2"),
)


def find_shortest_loop(assembly: list[str], instruction: str) -> list[str]:
    """Return the lines of the shortest loop in `assembly` that contains `instruction`."""
    loops = []
    for end, line in enumerate(assembly):
        jump = re.match(r"\s+(?:b\w*|cbnz)\s+.*?(\.L\d+)", line)
        if jump and f"{jump[1]}:" in assembly[:end]:
            body = assembly[assembly.index(f"{jump[1]}:") : end + 1]
            loops.append([entry for entry in body if not entry.startswith(("#", "//", "\t."))])
    return min((loop for loop in loops if instruction in "".join(loop)), key=len)


def main() -> None:
    for kernel, instruction, products_per_instruction, processor in _LOOPS:
        flags = (
            "-std=c++17",
            "-O3",
            f"-I{_NATIVE_DIRECTORY}",
            "-fno-schedule-insns",
            "-march=armv8.2-a+dotprod+i8mm",
            "-S",
            "-o",
            "-",
        )
        source = str(_NATIVE_DIRECTORY / "kernels" / f"{kernel}.cpp")
        assembly = subprocess.check_output(["aarch64-linux-gnu-g++", *flags, source], text=True)
        loop = "\n".join(find_shortest_loop(assembly.splitlines(), instruction))
        command = [[*sys.argv[1:], "llvm-mca"][0], "-mtriple=aarch64", f"-mcpu={processor}"]
        report = subprocess.check_output(
            [*command, f"-iterations={_ITERATIONS}"], input=loop, text=True
        )
        cycles = int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / _ITERATIONS
        throughput = products_per_instruction * loop.count(f"\t{instruction}") / cycles
        print(f"{kernel} {instruction} on {processor}: {throughput:.0f} multiply-adds per cycle")


if __name__ == "__main__":
    main()
