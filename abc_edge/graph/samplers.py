"""Crop samplers: how a model family turns outlines into inputs of its recognizer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from abc_edge import _native
from abc_edge.bezier import sampling
from abc_edge.graph import nodes


@dataclass(frozen=True)
class CropSampler(ABC):
    """Samples crops from one of several sources: images, or the detector's feature maps."""

    crop_height: int
    reads_features: ClassVar[bool]
    """Whether the sources are outputs of the detector. Otherwise they are images."""

    @property
    @abstractmethod
    def strides(self) -> tuple[int, ...]:
        """Image pixels per cell, for each source."""

    @abstractmethod
    def select_sources(self, outlines: np.ndarray) -> np.ndarray:
        """Return the source index for each outline (words, control points, 2), in image pixels."""

    @abstractmethod
    def sample(self, source: np.ndarray, outlines: np.ndarray, width: int) -> np.ndarray:
        """Return float32 crops (words, height, width, channels). Outlines are in source cells."""

    @abstractmethod
    def sample_reference(self, source: np.ndarray, outline: np.ndarray, width: int) -> np.ndarray:
        """Return one crop (height, width, channels), by the NumPy definition of `sample`."""

    def locate_outlines(
        self, outlines: np.ndarray, source_indices: np.ndarray | None = None
    ) -> tuple[list[int], np.ndarray]:
        """Return each outline's source index, and the outlines in cells of their sources.

        `outlines` are in image pixels. `source_indices` default to those of `select_sources`.
        """
        indices = self.select_sources(outlines) if source_indices is None else source_indices
        if self.reads_features:
            outlines = outlines / np.take(self.strides, indices)[:, None, None]
        return indices.tolist(), outlines

    def sample_each(
        self,
        sources: Sequence[np.ndarray],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        """Return one crop per outline, from the source that `locate_outlines` gives."""
        located = zip(*self.locate_outlines(outlines, source_indices), widths, strict=True)
        return [
            self.sample(sources[index], outline[None], width)[0]
            for index, outline, width in located
        ]


@dataclass(frozen=True)
class ImageSampler(CropSampler):
    """Samples crops from the uint8 image, through a pyramid that prevents aliasing."""

    node: nodes.BezierAlign
    reads_features = False

    @property
    def channel_count(self) -> int:
        """The channels of a crop of a BGR image."""
        return 1 if self.node.channel_weights else 3

    @property
    def strides(self) -> tuple[int, ...]:
        return (1,)

    def select_sources(self, outlines: np.ndarray) -> np.ndarray:
        return np.zeros(len(outlines), int)

    def sample(self, source: np.ndarray, outlines: np.ndarray, width: int) -> np.ndarray:
        weights = self.node.channel_weights
        return _native.align_pyramid(source, outlines, self.crop_height, width, weights)

    def sample_reference(self, source: np.ndarray, outline: np.ndarray, width: int) -> np.ndarray:
        crop = sampling.align_image(source, outline, self.crop_height, width)
        weights = self.node.channel_weights
        return (crop @ np.array(weights)[:, None] if weights else crop).astype(np.float32)


@dataclass(frozen=True)
class FeatureSampler(CropSampler):
    """Samples from the feature map whose stride suits the word's height."""

    node: nodes.FeatureAlign
    reads_features = True

    @property
    def strides(self) -> tuple[int, ...]:
        return self.node.strides

    def select_sources(self, outlines: np.ndarray) -> np.ndarray:
        return sampling.select_levels(outlines, self.node.heights)

    def sample(self, source: np.ndarray, outlines: np.ndarray, width: int) -> np.ndarray:
        return _native.align_features(source, outlines, self.crop_height, width, 1, 1, True)

    def sample_reference(self, source: np.ndarray, outline: np.ndarray, width: int) -> np.ndarray:
        return sampling.align_features(source, outline, self.crop_height, width).astype(np.float32)
