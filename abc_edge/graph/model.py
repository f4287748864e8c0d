"""A model: two networks, an alphabet and their settings.

Constructing a model validates all of it, and raises ValueError for the first fault.
"""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abc_edge.graph import nodes
from abc_edge.graph.class_embeddings import ClassEmbeddings
from abc_edge.graph.config import (
    AbcNetDetectionConfig,
    AbcNetRecognitionConfig,
    DetectionConfig,
    RecognitionConfig,
)
from abc_edge.graph.language_model import LanguageModel
from abc_edge.graph.nodes import Network, TensorType, infer_types
from abc_edge.graph.samplers import CropSampler, FeatureSampler, ImageSampler
from abc_edge.image.resizing import plan_padding, resize_image, round_up
from abc_edge.text.charsets import UNKNOWN_CHARACTER, split_alphabet
from abc_edge.utils.schema import require

DETECTOR, RECOGNIZER = "detector", "recogniser"
"""The names of the two graphs in model files and artifacts."""

MAX_NODES = 4096
MAX_ARRAY_BYTES = 2**31
MAX_VALUES_PER_PIXEL = 1024
MAX_VALUES_PER_CROP = 2**24
# The coordinates of the control points of two curves of order 1 to 5.
_CURVE_CHANNEL_COUNTS = {4 * (order + 1) for order in range(1, 6)}


def make_image_type(height: int, width: int) -> TensorType:
    """Return the type of a uint8 BGR image."""
    return TensorType("uint8", height, width, 3, 255)


class Graph(NamedTuple):
    """A network with its input type and the indices of its output tensors."""

    network: Network
    input_type: TensorType
    outputs: tuple[int, ...]

    def expose_all_tensors(self) -> "Graph":
        """Return a copy whose outputs are all the tensors that an executor computes."""
        first_index = nodes.get_input_index(self.network) + 1
        return self._replace(outputs=tuple(range(first_index, len(self.network) + 1)))


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """The interface between a model family and the backends, which know no family."""

    name: str
    alphabet: str
    detector: Network
    recognizer: Network
    credits: str
    detection: DetectionConfig | AbcNetDetectionConfig
    recognition: RecognitionConfig | AbcNetRecognitionConfig

    @property
    @abstractmethod
    def input_type(self) -> TensorType:
        """The detector's input type, at one valid size."""

    @property
    @abstractmethod
    def crop_type(self) -> TensorType:
        """The input type of the recognizer's alignment node, at one valid crop size."""

    @property
    @abstractmethod
    def score_maps(self) -> tuple[int, ...]:
        """The detector's tensors that hold predictions, with the score's logit in channel 0."""

    @property
    @abstractmethod
    def feature_maps(self) -> tuple[int, ...]:
        """The detector's tensors that the crop sampler reads."""

    @property
    @abstractmethod
    def sampler(self) -> CropSampler:
        """The crop sampler."""

    @property
    @abstractmethod
    def order(self) -> int:
        """The order of the Bezier curves."""

    @abstractmethod
    def preprocess(self, image: np.ndarray) -> np.ndarray:
        """Convert a uint8 BGR image to an input of the detector, without scaling it."""

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        """The graphs by name. The detector outputs its score maps, then its feature maps."""
        return {
            DETECTOR: Graph(self.detector, self.input_type, self.score_maps + self.feature_maps),
            RECOGNIZER: Graph(self.recognizer, self.crop_type, (len(self.recognizer),)),
        }

    @property
    def is_float(self) -> bool:
        """Whether no node is quantized."""
        return not any(isinstance(node, nodes.Quantize) for node in self.detector + self.recognizer)

    @property
    def uses_attention(self) -> bool:
        """Whether the recognizer ends in an attention decoder. Otherwise it outputs CTC logits."""
        return isinstance(self.recognizer[-1], nodes.Attention)

    def _check_structure(self, align_type: type[nodes.Node]) -> None:
        for character in self.alphabet:
            is_printable = unicodedata.category(character) not in ("Cc", "Cs")
            require(is_printable, f"the alphabet has the unprintable character {character!a}")
        all_nodes = self.detector + self.recognizer
        require(
            len(all_nodes) <= MAX_NODES, f"expected up to {MAX_NODES} nodes, got {len(all_nodes)}"
        )
        require(bool(self.detector), "expected at least 1 node in the detector, got 0")
        size = sum(array.nbytes for node in all_nodes for array in node.arrays.values())
        require(size <= MAX_ARRAY_BYTES, f"expected up to 2 GB of arrays, got {size:,} bytes")
        aligns = [n for n in all_nodes if isinstance(n, nodes.BezierAlign | nodes.FeatureAlign)]
        require(
            len(aligns) == 1
            and self.recognizer[:1] == (aligns[0],)
            and isinstance(aligns[0], align_type)
            and not any(0 in node.inputs for node in self.recognizer[1:]),
            f"the recognizer must start with the only {align_type.__name__}, and no other node "
            f"may read tensor 0; got {len(aligns)} alignment nodes",
        )

    def _check_logits(self, crop_type: TensorType, max_values: int, channel_count: int) -> None:
        logits = _infer_bounded_types(self.recognizer, crop_type, max_values)[-1]
        require(
            (logits.height, logits.channels) == (1, channel_count),
            f"expected logits of shape (1, steps, {channel_count}), got {logits.shape}",
        )


@dataclass(frozen=True, eq=False)
class EdgeModel(Model):
    """Predicts one map of curves per pyramid level, and recognizes crops of the image."""

    detection: DetectionConfig
    recognition: RecognitionConfig
    class_embeddings: ClassEmbeddings | None = None
    language_model: LanguageModel | None = None

    @cached_property
    def direct_alphabet(self) -> str:
        """The characters of the recognizer's first output channels. The blank follows them."""
        return split_alphabet(self.alphabet, self.class_embeddings is not None)[0]

    @property
    def input_type(self) -> TensorType:
        return make_image_type(self.detection.pad_multiple, self.detection.pad_multiple)

    @property
    def crop_type(self) -> TensorType:
        return make_image_type(self.recognition.crop_height, self.recognition.crop_widths[0])

    @property
    def score_maps(self) -> tuple[int, ...]:
        return (len(self.detector),)

    @property
    def feature_maps(self) -> tuple[int, ...]:
        return ()

    @cached_property
    def sampler(self) -> ImageSampler:
        assert isinstance(self.recognizer[0], nodes.BezierAlign)
        return ImageSampler(self.recognition.crop_height, self.recognizer[0])

    @cached_property
    def order(self) -> int:
        return (infer_types(self.detector, self.input_type)[-1].channels - 2) // 4 - 1

    def preprocess(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        return resize_image(image, plan_padding(width, height, self.detection.pad_multiple))

    def __post_init__(self) -> None:
        repeat_count = len(self.alphabet) - len(set(self.alphabet))
        require(not repeat_count, f"the alphabet has {repeat_count} repeated characters")
        self._check_structure(nodes.BezierAlign)
        side, stride = self.detection.pad_multiple, self.detection.stride
        for height, width in ((side, 2 * side), (2 * side, side)):
            max_values = MAX_VALUES_PER_PIXEL * height * width
            input_type = make_image_type(height, width)
            head = _infer_bounded_types(self.detector, input_type, max_values)[-1]
            require(
                (head.height * stride, head.width * stride) == (height, width)
                and head.channels - 2 in _CURVE_CHANNEL_COUNTS,
                f"expected a map of curves at stride {stride} for an input of {height}x{width}, "
                f"got {head.shape}",
            )
        channel_count = len(self.direct_alphabet) + 1
        if embeddings := self.class_embeddings:
            class_count = len(split_alphabet(self.alphabet)[1])
            require(
                UNKNOWN_CHARACTER in self.alphabet and len(embeddings.weights) == class_count,
                f"expected U+FFFD in the alphabet and {class_count} class embeddings, "
                f"got {len(embeddings.weights)}",
            )
            channel_count += embeddings.size
        for width in self.recognition.crop_widths:
            crop_type = make_image_type(self.recognition.crop_height, width)
            max_values = MAX_VALUES_PER_PIXEL * crop_type.height * width
            self._check_logits(crop_type, max_values, channel_count)
        nodes.check_values(self.detector + self.recognizer)


@dataclass(frozen=True, eq=False)
class AbcNetModel(Model):
    """The paper's architecture: an FCOS map per feature level, and crops of the feature maps.

    The last character of the alphabet is the class for unknown characters.
    """

    detection: AbcNetDetectionConfig
    recognition: AbcNetRecognitionConfig
    head_outputs: tuple[int, ...]
    """The detector's tensors that hold the FCOS head's output, one per stride."""

    @property
    def input_type(self) -> TensorType:
        # This size has levels with odd sides, so that validation covers them.
        side = self.detection.pad_multiple
        return TensorType("float32", 5 * side, 7 * side, 3)

    @cached_property
    def crop_type(self) -> TensorType:
        channels = infer_types(self.detector, self.input_type)[self.feature_maps[0]].channels
        grid = self.recognition
        return TensorType("float32", grid.crop_height, grid.crop_width, channels)

    @property
    def score_maps(self) -> tuple[int, ...]:
        return self.head_outputs

    @property
    def feature_maps(self) -> tuple[int, ...]:
        return self.sampler.node.sources

    @cached_property
    def sampler(self) -> FeatureSampler:
        assert isinstance(self.recognizer[0], nodes.FeatureAlign)
        return FeatureSampler(self.recognition.crop_height, self.recognizer[0])

    @cached_property
    def order(self) -> int:
        head = infer_types(self.detector, self.input_type)[self.score_maps[0]]
        return (head.channels - 6) // 4 - 1

    def preprocess(self, image: np.ndarray) -> np.ndarray:
        return normalize_and_pad([image], self.detection)[0]

    def __post_init__(self) -> None:
        self._check_structure(nodes.FeatureAlign)
        input_type, strides = self.input_type, self.detection.strides
        infer_types((self.sampler.node,), input_type)
        require(
            len(self.score_maps) == len(strides),
            f"expected a map for each of {len(strides)} strides, got {len(self.score_maps)}",
        )
        outputs = self.score_maps + self.feature_maps
        require(
            all(0 < index <= len(self.detector) for index in outputs),
            f"maps and sources must be tensors 1 to {len(self.detector)}, got {outputs[:16]}",
        )
        max_values = MAX_VALUES_PER_PIXEL * input_type.height * input_type.width
        types = _infer_bounded_types(self.detector, input_type, max_values)
        for index, stride in zip(outputs, strides + self.sampler.strides, strict=True):
            size = math.ceil(input_type.height / stride), math.ceil(input_type.width / stride)
            require(
                types[index].dtype == "float32" and types[index].shape[:2] == size,
                f"expected tensor {index} to be float32 {size} for stride {stride}, "
                f"got {types[index].dtype} {types[index].shape[:2]}",
            )
        head_channels, feature_channels = (
            {types[index].channels for index in indices}
            for indices in (self.score_maps, self.feature_maps)
        )
        require(
            len(head_channels) == len(feature_channels) == 1,
            f"all levels must have equal channels, got {head_channels} and {feature_channels}",
        )
        require(
            (channels := head_channels.pop()) - 6 in _CURVE_CHANNEL_COUNTS,
            f"expected maps of 2 logits, a box and two curves, got {channels} channels",
        )
        self._check_logits(self.crop_type, MAX_VALUES_PER_CROP, len(self.alphabet) + 1)
        nodes.check_values(self.detector + self.recognizer)


def normalize_and_pad(images: Sequence[np.ndarray], config: AbcNetDetectionConfig) -> np.ndarray:
    """Subtract the pixel mean from BGR images, and zero-pad them to float32 (N, H, W, 3)."""
    max_size = np.max([image.shape[:2] for image in images], axis=0)
    padded_size = (round_up(side, config.pad_multiple) for side in max_size)
    batch = np.zeros((len(images), *padded_size, 3), np.float32)
    for padded, image in zip(batch, images, strict=True):
        padded[: len(image), : image.shape[1]] = image - np.array(config.pixel_mean, np.float32)
    return batch


def _infer_bounded_types(
    network: Network, input_type: TensorType, max_values: int
) -> list[TensorType]:
    types = infer_types(network, input_type)
    value_count = max(math.prod(tensor.shape) for tensor in types)
    require(
        value_count <= max_values,
        f"a tensor may have {max_values:,} values for this input, got {value_count:,}",
    )
    require(types[-1].dtype == "float32", f"expected a float32 output, got {types[-1].dtype}")
    return types
