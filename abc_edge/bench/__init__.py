"""Latency benchmarks, their reports, and a description of the machine."""
