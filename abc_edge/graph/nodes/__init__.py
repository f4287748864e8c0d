"""The operators of a graph and their type rules. `interpreter` defines what they compute.

Tensors are (rows, columns, channels). Tensor 0 is the input, and node i outputs tensor i + 1.
"""

from abc_edge.graph.nodes.base import (
    INT8_LIMIT,
    DType,
    Network,
    Node,
    Pair,
    TensorType,
    check_values,
    get_qmax,
    infer_types,
)
from abc_edge.graph.nodes.floating import (
    Activation,
    Attention,
    FloatConvolution,
    GroupNorm,
    Linear,
    Lstm,
    Standardize,
)
from abc_edge.graph.nodes.integer import BIT_WIDTHS, MAX_BIAS, Convolution, Quantize
from abc_edge.graph.nodes.spatial import (
    Add,
    BezierAlign,
    ColumnMean,
    Concatenate,
    Coordinates,
    FeatureAlign,
    MaxPool,
    Upsample,
    UpsampleTo,
    get_input_index,
)

__all__ = [
    "BIT_WIDTHS",
    "INT8_LIMIT",
    "MAX_BIAS",
    "Activation",
    "Add",
    "Attention",
    "BezierAlign",
    "ColumnMean",
    "Concatenate",
    "Convolution",
    "Coordinates",
    "DType",
    "FeatureAlign",
    "FloatConvolution",
    "GroupNorm",
    "Linear",
    "Lstm",
    "MaxPool",
    "Network",
    "Node",
    "Pair",
    "Quantize",
    "Standardize",
    "TensorType",
    "Upsample",
    "UpsampleTo",
    "check_values",
    "get_input_index",
    "get_qmax",
    "infer_types",
]
