"""Quantizers for quantization-aware training, and the schemes that position them."""
