"""Conversion of PyTorch modules to graph nodes."""
