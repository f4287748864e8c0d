"""Mixed precision on processors with native bfloat16. Emulated bfloat16 is slower than float32."""

import numpy as np
import torch

CPU_HAS_BFLOAT16: bool = torch.cpu.get_capabilities().get("avx512_bf16", False)


def use_mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """Return a context that autocasts to bfloat16, if `enabled` and `device` supports it."""
    if device.type == "cuda":
        enabled = enabled and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        enabled = enabled and CPU_HAS_BFLOAT16
    # The cache would reuse a cast that was made without gradients where they are needed.
    return torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=False)


def copy_to_device(
    array: np.ndarray, device: torch.device | None, dtype: torch.dtype | None = None
) -> torch.Tensor:
    """Return `array` on `device`, without waiting for the work that is queued there."""
    tensor = torch.from_numpy(array).to(dtype)
    # A copy from pageable memory can block, even with `non_blocking`.
    if device and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def copy_like(array: np.ndarray, like: torch.Tensor) -> torch.Tensor:
    """Call `copy_to_device` with the device and the dtype of `like`."""
    return copy_to_device(array, like.device, like.dtype)


def to_input_tensor(images: np.ndarray, device: torch.device | None = None) -> torch.Tensor:
    """Convert (N, height, width, channels) to float32 (N, channels, height, width), as NHWC."""
    return copy_to_device(images, device).float().permute(0, 3, 1, 2)
