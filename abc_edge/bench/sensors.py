"""Power, memory, clock, temperature and throttling readings, from sysfs and nvidia-smi."""

import re
import statistics
import threading
from pathlib import Path

from abc_edge.bench.gpu_sensors import GpuSampler
from abc_edge.bench.machine import SYSTEM_ROOT, extract_group, read_system_file

_SAMPLE_INTERVAL_SECONDS = 0.1
# Orin has 17000000.gpu or 17000000.ga10b. Thor also has gpu-nvd-0, the clock of its video engines.
_GPU_CLOCKS = "*.g[pa]*", "gpu-gpc-*"
# The rails whose sum is the module's power, for Orin NX and Nano, AGX Orin, and Thor.
_MODULE_RAIL_SETS = (
    {"VDD_IN"},
    {"VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"},
    {"VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"},
)


def read_power_mode(root: Path = SYSTEM_ROOT) -> str:
    """Return the nvpmodel mode's ID and name, such as "0 15W", or "" if there is none."""
    mode = extract_group(r"pmode:0*(\d+)", read_system_file(root / "var/lib/nvpmodel/status"))
    config = read_system_file(root / "etc/nvpmodel.conf")
    name = extract_group(rf"^<\s*POWER_MODEL ID={mode} NAME=(\S+)\s*>", config)
    return mode and f"{mode} {name}".strip()


def read_sensors(root: Path = SYSTEM_ROOT) -> dict[str, float]:
    """Return the current readings by report key, omitting sensors that the machine lacks."""
    cpu_khz = _read_numbers(root, "sys/devices/system/cpu/cpufreq/policy*/scaling_cur_freq")
    gpu_hz = [
        hz
        for name in _GPU_CLOCKS
        for hz in _read_numbers(root, f"sys/class/devfreq/{name}/cur_freq")
    ]
    millidegrees = _read_numbers(root, "sys/class/thermal/thermal_zone*/temp")
    event_counts = _read_numbers(root, "sys/class/hwmon/*/oc?_event_cnt")
    throttle_states = [
        state
        for device in root.glob("sys/class/thermal/cooling_device*")
        if re.search("freq|throttle", read_system_file(device / "type"))
        for state in _read_numbers(device, "cur_state")
    ]
    readings = {
        "watts": _read_module_watts(root),
        "cpu_mhz": max(cpu_khz) / 1e3 if cpu_khz else None,
        "gpu_mhz": max(gpu_hz) / 1e6 if gpu_hz else None,
        "celsius": max(millidegrees) / 1e3 if millidegrees else None,
        "thermal_throttling": max(throttle_states, default=None),
        "over_current_events": sum(event_counts) if event_counts else None,
    }
    return {key: value for key, value in readings.items() if value is not None}


class SensorMonitor:
    """A context manager that samples the sensors in a background thread.

    Memory use is relative to that at construction, so construct it before loading a model.
    """

    def __init__(self, root: Path = SYSTEM_ROOT) -> None:
        self._root = root
        self._initial_sample: dict[str, float] = {}
        self._initial_available_mb = _read_available_megabytes(root)
        self._final_available_mb: float | None = None
        self._gpu_sampler = GpuSampler()
        self._samples: list[dict[str, float]] = []
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._poll_sensors, daemon=True)

    def __enter__(self) -> "SensorMonitor":
        self._initial_sample = read_sensors(self._root)
        self._gpu_sampler.start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._thread.join()
        self._gpu_sampler.stop()
        self._final_available_mb = _read_available_megabytes(self._root)
        self._samples.append(read_sensors(self._root))

    def summarize_samples(self) -> dict[str, float]:
        """Return mean power and clocks, peak temperature, and throttling during the block."""
        summary = self._gpu_sampler.summarize_samples()
        if self._initial_available_mb and self._final_available_mb:
            summary["system_mb"] = max(
                round(self._initial_available_mb - self._final_available_mb), 0
            )
        for key, initial_value in self._initial_sample.items():
            values = [sample[key] for sample in self._samples if key in sample] or [initial_value]
            if key == "over_current_events":
                summary[key] = int(values[-1] - initial_value)
            elif key == "thermal_throttling":
                summary[key] = max(values) > 0
            else:
                summary[key] = round((max if key == "celsius" else statistics.fmean)(values), 2)
        return summary

    def _poll_sensors(self) -> None:
        while self._initial_sample and not self._stop_event.wait(_SAMPLE_INTERVAL_SECONDS):
            self._samples.append(read_sensors(self._root))


def _read_available_megabytes(root: Path) -> float | None:
    """A Jetson's GPU allocates system memory, which no process's resident size includes."""
    kilobytes = extract_group(r"^MemAvailable:\s*(\d+)", read_system_file(root / "proc/meminfo"))
    return int(kilobytes) / 1024 if kilobytes else None


def _read_numbers(directory: Path, pattern: str) -> list[float]:
    texts = map(read_system_file, directory.glob(pattern))
    return [float(text) for text in texts if re.fullmatch(r"-?\d+", text)]


def _read_module_watts(root: Path) -> float | None:
    rail_watts = {}
    for label_path in root.glob("sys/class/hwmon/*/in?_label"):
        channel = label_path.name[2]
        millivolts = _read_numbers(label_path.parent, f"in{channel}_input")
        milliamps = _read_numbers(label_path.parent, f"curr{channel}_input")
        if millivolts and milliamps:
            rail_watts[read_system_file(label_path)] = millivolts[0] * milliamps[0] / 1e6
    for rails in _MODULE_RAIL_SETS:
        if rails <= rail_watts.keys():
            return sum(rail_watts[rail] for rail in rails)
    return None
