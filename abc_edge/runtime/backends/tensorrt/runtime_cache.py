"""The run-time settings of TensorRT for RTX, which compiles its kernels while an engine runs."""

import logging
import weakref
from pathlib import Path
from typing import Any

from abc_edge.runtime.backends.tensorrt.cuda_driver import Gpu
from abc_edge.runtime.backends.tensorrt.engines import read_cache_entry, write_cache_entry
from abc_edge.runtime.backends.tensorrt.library import trt


def create_runtime_config(owner: object, gpu: Gpu, engine: Any, cache_path: Path) -> Any:
    """Return the config for the contexts of `engine`.

    The compiled kernels are loaded from `cache_path`, and saved to it when `owner` is garbage
    collected or the interpreter exits.
    """
    config = engine.create_runtime_config()
    config.set_execution_context_allocation_strategy(
        trt.ExecutionContextAllocationStrategy.USER_MANAGED
    )
    # Only the library knows when the kernels for a shape have replaced its fallback kernels.
    config.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
    cache, content = config.create_runtime_cache(), read_cache_entry(cache_path)
    if content:
        # The content of another driver version is rejected, and the cache stays empty.
        cache.deserialize(content)
    config.set_runtime_cache(cache)
    weakref.finalize(owner, _save_cache, gpu, cache, cache_path, content)
    return config


def _save_cache(gpu: Gpu, cache: Any, path: Path, old_content: bytes) -> None:
    with gpu.make_current():
        content = bytes(cache.serialize())
    try:
        if content != old_content:
            write_cache_entry(path, content)
    except OSError as error:
        logging.getLogger("abc_edge").info("TensorRT's compiled kernels are not saved: %s", error)
