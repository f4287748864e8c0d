"""The PyTorch modules of all model families, and their lowering to graphs."""
