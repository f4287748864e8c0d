"""The interface that every backend implements. A backend knows graphs, and no model family."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np

from abc_edge import _native
from abc_edge.errors import ImageError
from abc_edge.graph.model import Graph, Model
from abc_edge.image.device_array import Array, ArrayT
from abc_edge.image.resizing import ResizePlan, resize_image, rotate_image
from abc_edge.runtime.artifacts import Artifact

# Covers float32 rounding, so that a pipeline's own comparison decides the cells at the threshold.
_LOGIT_TOLERANCE = 1e-3


@dataclass(frozen=True)
class BackendOptions:
    model: Model
    threads: int = 1
    artifact: Artifact | None = None
    allow_build: bool = True
    """Whether a missing engine may be built, which takes minutes."""
    allow_self_test: bool = True
    """Whether a GPU backend is compared with the reference when it is opened."""

    def get_artifact(self, target: str) -> Artifact | None:
        """Return the artifact if it was exported for `target`."""
        return self.artifact if self.artifact and self.artifact.manifest.target == target else None

    def describe_threads(self) -> str:
        return f"{self.threads} thread{'s' * (self.threads > 1)}"


class Candidates(NamedTuple):
    """The cells of one score map that reach a threshold, in row-major order."""

    cells: np.ndarray
    """Integer (cells, 2): the x and y index of each."""
    predictions: np.ndarray
    """float32 (cells, channels), with the score's logit in channel 0."""


@dataclass(frozen=True)
class DetectorOutput(Generic[ArrayT]):
    """The detector's result for one input image."""

    candidates: list[Candidates]
    """One entry per score map."""
    features: list[ArrayT]
    """The feature maps that the crop sampler reads, if any, on the session's device."""


def compute_min_logit(threshold: float) -> float:
    """Return a logit slightly below that of the probability `threshold`; 0 gives -inf."""
    return math.log(threshold / (1 - threshold)) - _LOGIT_TOLERANCE if threshold else -math.inf


def select_candidates(score_map: np.ndarray, threshold: float) -> Candidates:
    """Return the cells of a float32 map (rows, columns, channels) that reach `threshold`."""
    return Candidates(*_native.select_candidates(score_map, compute_min_logit(threshold)))


class Session(ABC, Generic[ArrayT]):
    """Holds images on a backend's device. Its arrays are valid until its context exits."""

    images: list[ArrayT]
    """The images that opened the session, as BGR."""

    @abstractmethod
    def resize(self, image: ArrayT, plan: ResizePlan) -> ArrayT:
        """Apply `plan` to a uint8 image."""

    @abstractmethod
    def rotate(self, image: ArrayT, quarter_turns: int) -> ArrayT:
        """Rotate a uint8 image counterclockwise by 1, 2 or 3 quarter turns."""

    @abstractmethod
    def download(self, image: ArrayT) -> np.ndarray:
        """Return an image in host memory."""

    @abstractmethod
    def detect(self, inputs: Sequence[ArrayT], threshold: float) -> list[DetectorOutput[ArrayT]]:
        """Run the detector on each padded input, and select the cells that score `threshold`."""

    @abstractmethod
    def recognize(
        self,
        sources: Sequence[ArrayT],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        """Sample a crop of each width along each outline, and return its logits (steps, classes).

        `sources` are what the model's crop sampler reads: images, or the detector's feature maps
        of one image. `outlines` are (words, control points, 2), in pixels of their image.
        `source_indices` has each outline's index in `sources`. By default the sampler selects it:
        the first image, or a feature map by the outline's height.
        """


class HostSession(Session[np.ndarray]):
    """A session whose arrays are in host memory."""

    def __init__(self, images: Sequence[Array]) -> None:
        self.images = [image for image in images if isinstance(image, np.ndarray)]
        if len(self.images) < len(images):
            raise ImageError("the image is a CUDA array, but this backend runs on the CPU")

    def resize(self, image: np.ndarray, plan: ResizePlan) -> np.ndarray:
        return resize_image(image, plan)

    def rotate(self, image: np.ndarray, quarter_turns: int) -> np.ndarray:
        return rotate_image(image, quarter_turns)

    def download(self, image: np.ndarray) -> np.ndarray:
        return image


def make_detector_output(
    model: Model, outputs: Sequence[np.ndarray], threshold: float
) -> DetectorOutput[np.ndarray]:
    """Convert the dense outputs of `model`'s detector graph for one input."""
    count = len(model.score_maps)
    candidates = [select_candidates(score_map, threshold) for score_map in outputs[:count]]
    return DetectorOutput(candidates, list(outputs[count:]))


class Backend(ABC):
    """Runs the graphs of one model. It may be used from several threads."""

    name: str
    description: str
    is_exact = False
    """Whether its integer nodes equal the reference's for every value."""
    has_exclusive_sessions = False
    """Whether `open_session` blocks while another thread has a session."""

    @abstractmethod
    def open_session(self, images: Sequence[Array]) -> AbstractContextManager[Session[Any]]:
        """Move `images` (height, width, 3) to the device, for as long as the context lasts."""

    @abstractmethod
    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        """Run the graph `name` on `x`, and return the intermediate tensors that can be exposed.

        Keys are tensor indices, and tensors have no batch axis. A backend that runs an artifact
        must probe the artifact, and not compile `graph` again.
        """
