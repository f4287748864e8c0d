"""Whole images for joint training, with the paper's augmentation: crop, rotate and resize."""

import math
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from abc_edge.datasets.alphabets import ClassIdEncoder
from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.image.io import read_image
from abc_edge.image.resizing import resize_to_fit
from abc_edge.training.config.recipe import Augmentation
from abc_edge.training.data.geometry import make_warp_matrix
from abc_edge.training.joint.targets import GroundTruth

_MIN_CROP_FRACTION = 0.1


class JointSample(NamedTuple):
    image: np.ndarray
    truth: GroundTruth


class SampleGenerator:
    def __init__(
        self, alphabet: str, max_text_length: int, order: int, augmentation: Augmentation
    ) -> None:
        self._class_ids, self._max_text_length = ClassIdEncoder(alphabet), max_text_length
        self._order, self._augmentation = order, augmentation

    def generate_batches(
        self, scenes: Sequence[AnnotatedImage], batch_size: int, seed: int
    ) -> Iterator[list[JointSample]]:
        """Yield batches that are all landscape or all portrait, which minimizes padding."""
        random = Random(seed)
        queues: dict[bool, list[JointSample]] = {False: [], True: []}
        while True:
            for scene in random.sample(scenes, len(scenes)):
                sample = self.make_sample(scene, random)
                queue = queues[sample.image.shape[0] > sample.image.shape[1]]
                queue.append(sample)
                if len(queue) == batch_size:
                    yield queue.copy()
                    queue.clear()

    def make_sample(self, scene: AnnotatedImage, random: Random) -> JointSample:
        """Return a random augmentation of `scene`, which must have a legible word."""
        config, image = self._augmentation, read_image(scene.image_path)
        is_legible = np.array([label.text is not None for label in scene.annotations])
        boxes = np.array([label.box for label in scene.annotations])
        # Each word's four box corners are transformed along with its control points.
        corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        points = np.hstack([corners, scene.get_outlines(self._order)])
        if config.crop:
            left, top, right, bottom = choose_crop(image.shape[1::-1], boxes[is_legible], random)
            image, points = image[top:bottom, left:right], points - (left, top)
        if config.max_rotation_degrees:
            degrees = random.uniform(-1, 1) * config.max_rotation_degrees
            image, points = _rotate_with_points(image, points, degrees)
        resized = resize_to_fit(image, random.choice(config.short_sides), config.long_side)
        size = np.array(resized.shape[1::-1])
        points = points * (size / image.shape[1::-1])
        low, high = points[:, :4].min(1).clip(0, size), points[:, :4].max(1).clip(0, size)
        boxes, is_visible = np.hstack([low, high]), (high > low).all(1)
        # The losses need at least one word, even if all have zero area.
        is_word = is_visible & is_legible if (is_visible & is_legible).any() else is_legible
        length = self._max_text_length
        ids = np.array(
            [self._class_ids.encode(label.text or "", length) for label in scene.annotations]
        )
        words = boxes[is_word], points[is_word, 4:], ids[is_word]
        return JointSample(resized, GroundTruth(*words, boxes[is_visible & ~is_legible]))


def choose_crop(image_size: Sequence[int], boxes: np.ndarray, random: Random) -> list[int]:
    """Return left, top, right and bottom of a crop that contains a box and cuts none."""
    anchor, bounds = random.choice(boxes), [0] * 4
    for axis, side in enumerate(image_size):
        lows, highs = boxes[:, axis].clip(0, side), boxes[:, axis + 2].clip(0, side)
        extent = max(round(side * random.uniform(_MIN_CROP_FRACTION, 1)), 1)
        center = np.clip((anchor[axis] + anchor[axis + 2]) / 2, 0, side)
        start = random.randint(max(math.ceil(center) - extent, 0), min(int(center), side - extent))
        stop = start + extent
        while (is_cut := (lows < start) & (start < highs)).any():
            start = math.floor(lows[is_cut].min())
        while (is_cut := (lows < stop) & (stop < highs)).any():
            stop = math.ceil(highs[is_cut].max())
        bounds[axis], bounds[axis + 2] = start, stop
    return bounds


def _rotate_with_points(
    image: np.ndarray, points: np.ndarray, degrees: float
) -> tuple[np.ndarray, np.ndarray]:
    """Rotate `image` and `points` (..., 2) onto a canvas that contains the whole image."""
    rotation = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    size = np.array(image.shape[1::-1])
    canvas_size = np.maximum(np.rint(np.abs(rotation) @ size), 1).astype(int)
    shift = canvas_size / 2 - rotation @ size / 2
    rotated = cv2.warpAffine(image, make_warp_matrix(rotation, shift), canvas_size.tolist())
    return rotated, points @ rotation.T + shift
