"""The installed edition of TensorRT: JetPack's own, or else the one for RTX cards."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from abc_edge.errors import MissingDependencyError

_MIN_VERSION = 10, 1
_MIN_RTX_VERSION = 1, 2

IS_RTX = not find_spec("tensorrt")
trt: Any = import_module("tensorrt_rtx" if IS_RTX else "tensorrt")

# This precedes any use of the module, since an older one lacks the classes that are subclassed.
if tuple(map(int, trt.__version__.split(".")[:2])) < (_MIN_RTX_VERSION if IS_RTX else _MIN_VERSION):
    _remedy = "pip install -U tensorrt-rtx" if IS_RTX else "install JetPack 6.1 or later"
    raise MissingDependencyError(f"TensorRT {trt.__version__} is too old: {_remedy}")

ACTIVATION_RESIZE = getattr(trt.PreviewFeature, "RUNTIME_ACTIVATION_RESIZE_10_10", None)
"""The feature that sizes scratch memory by the input shapes. It is None before TensorRT 10.10."""
