"""TensorRT 10 and later: engines that are built on this machine from the ONNX graphs."""

from importlib.util import find_spec

from abc_edge.errors import MissingDependencyError
from abc_edge.utils.jetson import IS_JETSON, format_install_hint

if IS_JETSON and not find_spec("tensorrt"):
    _hint = format_install_hint("python3-libnvinfer")
    raise MissingDependencyError(f"the tensorrt backend needs JetPack's TensorRT: {_hint}")
