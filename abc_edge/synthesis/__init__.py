"""Synthetic text images with exact labels. This package does not import torch."""
