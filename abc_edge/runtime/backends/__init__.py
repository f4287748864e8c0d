"""Executors of a model's graphs, their registry and their comparison with the reference."""
