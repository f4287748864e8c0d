"""The CPU time that other processes take during a measurement."""

import os
import re
import time
from pathlib import Path

from abc_edge.bench.machine import SYSTEM_ROOT, read_system_file


class LoadMeter:
    """Measures from its construction, on the cores that this process may use."""

    def __init__(self, root: Path = SYSTEM_ROOT) -> None:
        self._path = root / "proc/stat"
        self._initial_times = self._read_times()

    def measure_other_percent(self) -> int | None:
        """Return the percentage that other processes or guests took, or None if it is unknown."""
        other, total = (a - b for a, b in zip(self._read_times(), self._initial_times, strict=True))
        return max(round(100 * other / total), 0) if total > 0 else None

    def _read_times(self) -> tuple[float, float]:
        """Return the seconds of other work, and all seconds, summed over the cores."""
        idle_ticks = total_ticks = 0
        for core, line in re.findall(r"^cpu(\d+) (.*)", read_system_file(self._path), re.MULTILINE):
            if int(core) in os.sched_getaffinity(0):
                # user, nice, system, idle, iowait, irq, softirq, steal
                ticks = list(map(int, line.split()[:8]))
                idle_ticks, total_ticks = idle_ticks + sum(ticks[3:5]), total_ticks + sum(ticks)
        tick_rate = os.sysconf("SC_CLK_TCK")
        return (total_ticks - idle_ticks) / tick_rate - time.process_time(), total_ticks / tick_rate
