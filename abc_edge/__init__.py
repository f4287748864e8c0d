"""Finds and reads curved text in camera frames, with ABCNet v2 in integer arithmetic."""

import os
import pkgutil

# Python started in a checkout imports the sources there; the extension is in the installed copy.
__path__ = pkgutil.extend_path(__path__, __name__)
# ONNX Runtime 1.29 and later uploads telemetry unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# First, because it names the remedy if JetPack's OpenCV cannot be imported.
from abc_edge.utils import jetson as jetson

# isort: split
from abc_edge.errors import (
    AbcEdgeError,
    BackendError,
    DataError,
    ImageError,
    ModelError,
    OptionError,
    SourceError,
    SourceTimeoutError,
)
from abc_edge.image.io import read_image
from abc_edge.ops import LowBitConvolution, bezier_align, bezier_align_features
from abc_edge.runtime.constraints import Region
from abc_edge.runtime.lines import group_lines
from abc_edge.runtime.results import Detection, Line, Word
from abc_edge.runtime.spotter import Spotter
from abc_edge.runtime.video.events import Event, Result
from abc_edge.runtime.video.stream import Stream
from abc_edge.runtime.video.tracker import Tracker
from abc_edge.runtime.video.viewer.server import LiveView
from abc_edge.runtime.video.writer import VideoWriter
from abc_edge.visualization.drawing import draw

read_picture = read_image
"""The name under which release 0.4.0 documented `read_image`."""

__version__ = "0.7.0"

__all__ = [
    "AbcEdgeError",
    "BackendError",
    "DataError",
    "Detection",
    "Event",
    "ImageError",
    "Line",
    "LiveView",
    "LowBitConvolution",
    "ModelError",
    "OptionError",
    "Region",
    "Result",
    "SourceError",
    "SourceTimeoutError",
    "Spotter",
    "Stream",
    "Tracker",
    "VideoWriter",
    "Word",
    "bezier_align",
    "bezier_align_features",
    "draw",
    "group_lines",
    "read_image",
    "read_picture",
]
