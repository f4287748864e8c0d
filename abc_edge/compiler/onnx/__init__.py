"""A model as ONNX graphs, for ONNX Runtime or TensorRT."""

from collections.abc import Iterable
from typing import Literal

import onnx

from abc_edge.compiler.onnx import conversion, sampling
from abc_edge.compiler.onnx.network import to_onnx
from abc_edge.compiler.onnx.quantization import SymmetricDialect, UnsignedDialect
from abc_edge.graph.model import Model
from abc_edge.graph.samplers import ImageSampler

OnnxTarget = Literal["onnx", "tensorrt"]

# The image operations that run on the device with TensorRT.
_IMAGE_GRAPH_BUILDERS = {
    "resize": sampling.build_resize_graph,
    "rotate": conversion.build_rotate_graph,
    "nv12": conversion.build_nv12_graph,
}


def list_graph_names(model: Model, target: OnnxTarget) -> list[str]:
    """Return the names of all graphs that `target` needs to run `model`."""
    names = [*model.graphs, "align"]
    if model.sampler.reads_features:
        return names
    return [*names, "pyramid", *(_IMAGE_GRAPH_BUILDERS if target == "tensorrt" else ())]


def build_onnx_graphs(
    model: Model, target: OnnxTarget, names: Iterable[str] = ()
) -> dict[str, onnx.ModelProto]:
    """Return the graphs `names`, or else all that `target` needs."""
    names = names or list_graph_names(model, target)
    return {name: _build_graph(model, target, name) for name in names}


def _build_graph(model: Model, target: OnnxTarget, name: str) -> onnx.ModelProto:
    sampler, is_tensorrt = model.sampler, target == "tensorrt"
    if name in model.graphs:
        return to_onnx(*model.graphs[name], SymmetricDialect if is_tensorrt else UnsignedDialect)
    if not isinstance(sampler, ImageSampler):
        return sampling.build_feature_align_graph(model.order, *model.crop_type.shape)
    if name == "align":
        return sampling.build_align_graph(
            model.order, sampler.crop_height, sampler.channel_count, not is_tensorrt
        )
    if name == "pyramid":
        return sampling.build_pyramid_graph(sampler.node.channel_weights, not is_tensorrt)
    return _IMAGE_GRAPH_BUILDERS[name]()
