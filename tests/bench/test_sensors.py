"""Board detection and sensors, on a generated sysfs tree."""

import os
import time

import pytest

from abc_edge.bench import machine, sensors
from abc_edge.utils import gpu, jetson

pytestmark = pytest.mark.unsanitized


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def make_rail_files(*rails):
    return {
        f"sys/class/hwmon/hwmon1/{name}": value
        for channel, (label, millivolts, milliamps) in enumerate(rails, 1)
        for name, value in {
            f"in{channel}_label": label,
            f"in{channel}_input": millivolts,
            f"curr{channel}_input": milliamps,
        }.items()
    }


@pytest.mark.parametrize(
    ("files", "watts"),
    [
        (
            make_rail_files(
                ("VDD_IN", 5000, 1400), ("VDD_CPU_GPU_CV", 5000, 400), ("VDD_SOC", 5000, 300)
            ),
            7,
        ),
        (
            make_rail_files(
                ("VDD_GPU_SOC", 19000, 200), ("VDD_CPU_CV", 19000, 100), ("VIN_SYS_5V0", 5000, 800)
            ),
            9.7,
        ),
    ],
    ids=["Orin Nano", "AGX Orin"],
)
def test_jetson_sysfs_files_are_parsed(tmp_path, files, watts):
    board_files = {
        "proc/device-tree/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
        "proc/cpuinfo": "model name\t: ARMv8 Processor rev 1 (v8l)\nCPU part\t: 0xd42",
        "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic",
        "etc/nvpmodel.conf": "< POWER_MODEL ID=1 NAME=7W >\n< POWER_MODEL ID=0 NAME=15W >",
        "var/lib/nvpmodel/status": "pmode:0000 fmode:quiet",
        "sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq": 1510400,
        "sys/class/devfreq/17000000.gpu/cur_freq": 624750000,
        "sys/class/devfreq/15340000.vic/cur_freq": 729600000,
        "sys/class/thermal/thermal_zone0/temp": 48250,
        "sys/class/thermal/thermal_zone1/temp": "",
        "sys/class/thermal/cooling_device0/type": "cpufreq-cpu0",
        "sys/class/thermal/cooling_device0/cur_state": 0,
        "sys/class/thermal/cooling_device1/type": "pwm-fan",
        "sys/class/thermal/cooling_device1/cur_state": 2,
        "sys/class/hwmon/hwmon3/oc3_event_cnt": 40,
    }
    write_files(tmp_path, board_files | files)
    description = machine.describe_machine(tmp_path)
    assert description["board"].endswith("Kit") and description["CPU"].startswith("Cortex-A78AE")
    assert (description["JetPack"], sensors.read_power_mode(tmp_path)) == (
        "6 (L4T 36.4.3)",
        "0 15W",
    )
    assert sensors.read_sensors(tmp_path)["thermal_throttling"] == 0
    with sensors.SensorMonitor(tmp_path) as monitor:
        throttled_files = {
            "sys/class/hwmon/hwmon3/oc3_event_cnt": 43,
            "sys/class/thermal/cooling_device0/cur_state": 1,
        }
        write_files(tmp_path, throttled_files)
    assert (
        monitor.summarize_samples().items()
        >= {
            "watts": watts,
            "cpu_mhz": 1510.4,
            "gpu_mhz": 624.75,
            "celsius": 48.25,
            "thermal_throttling": True,
            "over_current_events": 3,
        }.items()
    )


def test_thor_on_jetpack_7_is_recognized(tmp_path):
    rails = ("VDD_GPU", 12000, 500), ("VDD_CPU_SOC_MSS", 12000, 750), ("VIN_SYS_5V0", 5000, 1000)
    files = {
        "proc/cpuinfo": "CPU part\t: 0xd83",
        "etc/nv_tegra_release": "# R39 (release), REVISION: 2.0, GCID: 1, BOARD: generic",
        "sys/class/devfreq/gpu-gpc-0/cur_freq": 1575000000,
        "sys/class/devfreq/gpu-nvd-0/cur_freq": 1692000000,
        "sys/class/devfreq/bwmgr/cur_freq": 4266000000,
    }
    write_files(tmp_path, files | make_rail_files(*rails))
    description = machine.describe_machine(tmp_path)
    assert description["JetPack"] == "7 (L4T 39.2.0)" and "Neoverse-V3AE" in description["CPU"]
    assert sensors.read_sensors(tmp_path) == {"watts": 20, "gpu_mhz": 1575}


@pytest.mark.parametrize(
    ("kernel", "files", "expected"),
    [
        ("5.15.148-tegra", {}, True),
        (
            "5.15.148-l4t-r36.4",
            {"proc/device-tree/compatible": "nvidia,p3767\0nvidia,tegra234"},
            True,
        ),
        ("6.8.12-l4t", {"etc/nv_tegra_release": "# R39 (release)"}, True),
        ("6.12.25+rpt-rpi-2712", {"proc/device-tree/compatible": "brcm,bcm2712"}, False),
    ],
    ids=["JetPack", "Yocto", "container on Yocto", "Raspberry Pi"],
)
def test_jetson_is_detected(tmp_path, monkeypatch, kernel, files, expected):
    monkeypatch.setattr("platform.release", lambda: kernel)
    write_files(tmp_path, files)
    assert jetson.is_jetson(tmp_path) == expected


@pytest.mark.parametrize("name", ["nvidia0", "nvidia5", "nvidia12", "nvgpu", "nvhost-gpu"])
def test_gpu_is_detected_at_any_index(tmp_path, monkeypatch, name):
    monkeypatch.setattr(gpu, "DEVICE_DIRECTORY", tmp_path)
    write_files(tmp_path, {"nvidiactl": "", "nvidia-uvm": ""})
    assert not gpu.has_gpu()
    write_files(tmp_path, {name: ""})
    assert gpu.has_gpu()


def test_discrete_gpu_readings_and_system_memory_are_recorded(tmp_path, monkeypatch):
    lines = "100.5, 1980, 600", "[N/A], 1000, 900", "120.5, [N/A], 700"
    script = f"#!/bin/sh\nprintf '%s\\n' {' '.join(map(repr, lines))}\ntouch $0.done\nexec sleep 60"
    write_files(tmp_path, {"nvidia-smi": script, "proc/meminfo": "MemAvailable: 4096000 kB"})
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with sensors.SensorMonitor(tmp_path) as monitor:
        write_files(tmp_path, {"proc/meminfo": "MemAvailable: 3584000 kB"})
        deadline = time.monotonic() + 30
        while not (tmp_path / "nvidia-smi.done").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
    expected = {"gpu_watts": 110.5, "gpu_mhz": 1490, "gpu_mb": 900, "system_mb": 500}
    assert monitor.summarize_samples() == expected


def test_machine_without_sensors_gives_no_readings(tmp_path):
    assert sensors.read_sensors(tmp_path) == {} and sensors.read_power_mode(tmp_path) == ""
