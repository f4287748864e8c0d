"""The recognizer's inputs: crops of real and synthetic text, sampled along jittered outlines."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from abc_edge.bezier import fit_box, rotate_180
from abc_edge.graph.samplers import ImageSampler
from abc_edge.nn.lowering.edge import make_align_node
from abc_edge.synthesis.camera import degrade_image, jitter_color, jitter_gamma, sample_log_uniform
from abc_edge.synthesis.crops import LineCrop
from abc_edge.text.charsets import CJK_LETTER, STACKED_CHARACTER, UNKNOWN_CHARACTER
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.data.dataset import TrainingDataset
from abc_edge.training.recognizer.jitter import jitter_outlines
from abc_edge.training.recognizer.samples import (
    Label,
    TextSample,
    encode_text,
    extract_patch,
    iterate_labeled_texts,
)

_NON_TEXT_PROBABILITY = 0.025
# An upside-down crop has the empty text, so that only the upright orientation is confident.
_FLIP_PROBABILITY, _FLIPPED_LENGTHS = 0.04, range(3, 20)
# Other scripts need only be told from the alphabet, which takes fewer examples than reading.
_UNKNOWN_TEXT_WEIGHT = 0.3
# A label of CJK text is a line, with as many characters to learn from as several words.
_CJK_TEXT_WEIGHT = 6
# That of a crop as wide as a retry's.
_RETRY_PROBABILITY = 0.15
_CHUNK_SIZE = 64
# A batch has `batch_size` crops of this width, or as many pixels in crops of another.
_REFERENCE_WIDTH = 130
_MAX_VALIDATION_CROPS = 1500


class CropBatch(NamedTuple):
    crops: np.ndarray
    """float32 (N, height, width, channels), from 0 to 255."""
    labels: list[Label]
    teacher_logits: np.ndarray | None = None
    """(N, steps, classes), with knowledge distillation."""


def make_validation_batches(dataset: TrainingDataset, recipe: Recipe) -> list[CropBatch]:
    """Return crops along the labeled outlines, sampled as at inference."""
    config, sampler = recipe.recognition, _make_sampler(recipe)
    samples = [
        sample
        for sample in iterate_labeled_texts(dataset, with_lines=False)
        if set(sample.label.text) <= set(recipe.alphabet)
    ]
    groups: dict[int, list[tuple[np.ndarray, Label]]] = defaultdict(list)
    for image, outline, label, _ in samples[:: len(samples) // _MAX_VALIDATION_CROPS + 1]:
        outlines = config.add_margins(outline[None])
        width = int(config.select_crop_widths(outlines)[0])
        groups[width].append((sampler.sample(image, outlines, width), label))
    return [
        _collate(group[start : start + _CHUNK_SIZE])
        for group in groups.values()
        for start in range(0, len(group), _CHUNK_SIZE)
    ]


class CropGenerator:
    """Generates training batches. The crops of one batch have one width."""

    def __init__(
        self, dataset: TrainingDataset, recipe: Recipe, batch_size: int, synthetic_fraction: float
    ) -> None:
        self._alphabet, self._config = frozenset(recipe.alphabet), recipe.recognition
        self._sampler, self._batch_size = _make_sampler(recipe), batch_size
        self._order = dataset.order
        self._real_samples = self._extract_patches(iterate_labeled_texts(dataset, with_lines=True))
        self._labeled_count = len(self._real_samples)
        self._synthetic_fraction = synthetic_fraction if self._real_samples else 1
        self._synthetic_text = dataset.synthetic_text if self._synthetic_fraction else None

    def set_detected_samples(self, samples: Iterable[TextSample]) -> None:
        """Add samples with detected outlines, which are not jittered, in place of earlier ones."""
        self._real_samples[self._labeled_count :] = self._extract_patches(samples)

    def generate_batches(self, seed: int) -> Iterator[CropBatch]:
        random, rng = Random(seed), np.random.default_rng(seed)
        queues: dict[int, list[tuple[np.ndarray, Label]]] = defaultdict(list)
        samples = self._generate_samples(random)
        while True:
            chunk = list(islice(samples, _CHUNK_SIZE))
            outlines = np.array([sample.outline for sample, _ in chunk])
            is_jittered = np.array([is_labeled for _, is_labeled in chunk])
            outlines = jitter_outlines(outlines, is_jittered, self._config.margin_along, rng)
            outlines = self._config.add_margins(outlines)
            # A random aspect ratio imitates condensed and expanded fonts.
            stretches = np.exp(rng.normal(0, 0.12, _CHUNK_SIZE))
            stretches[rng.random(_CHUNK_SIZE) < _RETRY_PROBABILITY] *= self._config.retry_stretch
            natural_widths = self._config.compute_natural_widths(outlines) * stretches
            widths = self._config.round_crop_widths(natural_widths).tolist()
            for (sample, _), outline, width in zip(chunk, outlines, widths, strict=True):
                label = sample.label
                if len(label.text) in _FLIPPED_LENGTHS and random.random() < _FLIP_PROBABILITY:
                    outline, label = rotate_180(outline), Label("")
                queue = queues[width]
                queue.append((self._sampler.sample(sample.image, outline[None], width), label))
                if (
                    len(queue) * max(width, _REFERENCE_WIDTH / 2)
                    >= self._batch_size * _REFERENCE_WIDTH
                ):
                    yield _collate(queue)
                    queue.clear()

    def _generate_samples(self, random: Random) -> Iterator[tuple[TextSample, bool]]:
        """Yield degraded samples, each with whether its outline is a label's."""
        lines = self._synthetic_text.generate_lines(random) if self._synthetic_text else iter(())
        weights = list(accumulate(sample.weight for sample in self._real_samples))
        while True:
            if random.random() >= self._synthetic_fraction:
                (index,) = random.choices(range(len(weights)), cum_weights=weights)
                yield _degrade(self._real_samples[index], random), index < self._labeled_count
            elif sample := self._sample_synthetic(lines, random):
                yield sample, True

    def _sample_synthetic(self, lines: Iterator[LineCrop], random: Random) -> TextSample | None:
        if self._synthetic_text and random.random() < _NON_TEXT_PROBABILITY:
            texture = self._synthetic_text.sample_texture(random)
            bottom = 8 + random.uniform(0.15, 0.5) * len(texture)
            outline = fit_box(8, 8, len(texture) - 8, bottom, self._order)
            return TextSample(texture, outline, Label(""))
        line = next(lines)
        text = encode_text(line.text, self._alphabet)
        if text and line.is_vertical and STACKED_CHARACTER in self._alphabet:
            text = CJK_LETTER.sub(STACKED_CHARACTER, text)
        return TextSample(line.image, line.outline, Label(text)) if text else None

    def _extract_patches(self, samples: Iterable[TextSample]) -> list[TextSample]:
        patches = []
        for sample in samples:
            text = encode_text(sample.label.text, self._alphabet)
            if text and (patch := extract_patch(sample)) and not _may_be_stacked(patch, text):
                weight = patch.weight
                if UNKNOWN_CHARACTER in text:
                    weight *= _UNKNOWN_TEXT_WEIGHT
                elif CJK_LETTER.search(text):
                    weight *= _CJK_TEXT_WEIGHT
                patches.append(patch._replace(label=patch.label._replace(text=text), weight=weight))
        return patches


def _may_be_stacked(sample: TextSample, text: str) -> bool:
    """Return whether `sample` is vertical CJK text, whose label does not say if it is stacked."""
    dx, dy = np.abs(sample.outline[len(sample.outline) // 2 - 1] - sample.outline[0])
    return bool(dy > dx and CJK_LETTER.search(text))


def _degrade(sample: TextSample, random: Random) -> TextSample:
    image = jitter_gamma(sample.image, random)
    sample = sample._replace(image=jitter_color(image, random) if random.random() < 0.5 else image)
    height = float(np.hypot(*(sample.outline[0] - sample.outline[-1])))
    reduced_height = sample_log_uniform(random, 10, 30)
    if reduced_height < height and random.random() < 0.35:
        interpolation = cv2.INTER_AREA if height > 2 * reduced_height else cv2.INTER_LINEAR
        sample, height = sample.resize(reduced_height / height, interpolation), reduced_height
    return sample._replace(image=degrade_image(sample.image, random, height / 24, 0.5))


def _make_sampler(recipe: Recipe) -> ImageSampler:
    node = make_align_node(recipe.recognizer_network.is_color)
    return ImageSampler(recipe.recognition.crop_height, node)


def _collate(items: list[tuple[np.ndarray, Label]]) -> CropBatch:
    return CropBatch(np.concatenate([crop for crop, _ in items]), [label for _, label in items])
