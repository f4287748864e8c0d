"""Compilation of a model to a TVM library."""
