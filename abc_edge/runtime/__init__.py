"""Inference: everything between an image and its words. It does not import PyTorch."""
