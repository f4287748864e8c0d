"""Power, memory and clock readings of a discrete GPU, from nvidia-smi."""

import os
import shutil
import statistics
import subprocess
import threading
from collections import defaultdict
from contextlib import suppress

_FIELDS = {"gpu_watts": "power.draw", "gpu_mhz": "clocks.sm", "gpu_mb": "memory.used"}
_EXIT_TIMEOUT_SECONDS = 1.0


class GpuSampler:
    """Collects the samples of one nvidia-smi process. Without that program there are none."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._samples = defaultdict[str, list[float]](list)
        self._thread = threading.Thread(target=self._read_samples, daemon=True)

    def start(self) -> None:
        if program := shutil.which("nvidia-smi"):
            device_id = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
            query = f"--id={device_id}", f"--query-gpu={','.join(_FIELDS.values())}"
            command = [program, *query, "--format=csv,noheader,nounits", "--loop-ms=100"]
            self._process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            )
            self._thread.start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._thread.join(_EXIT_TIMEOUT_SECONDS)

    def summarize_samples(self) -> dict[str, float]:
        """Return the mean power and clock, and the peak memory of all processes, by report key."""
        return {
            key: round(max(values) if key == "gpu_mb" else statistics.fmean(values), 2)
            for key, values in self._samples.items()
        }

    def _read_samples(self) -> None:
        assert self._process and self._process.stdout
        with self._process:
            for line in self._process.stdout:
                for key, text in zip(_FIELDS, line.split(","), strict=False):
                    # An integrated GPU reports "[N/A]".
                    with suppress(ValueError):
                        value = float(text)
                        self._samples[key].append(value)
