"""The augmentation and the targets of joint training."""

from random import Random

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.bezier import fit_box
from abc_edge.datasets.annotations import AnnotatedImage, Annotation
from abc_edge.training.config.recipe import Augmentation
from abc_edge.training.joint.data import SampleGenerator, choose_crop
from abc_edge.training.joint.targets import GroundTruth, assign_targets


@given(st.integers(0, 2**32))
def test_crop_contains_a_box_and_cuts_none(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 250, (4, 2))
    boxes = np.hstack([corners, corners + rng.uniform(1, 50, (4, 2))])
    low, high = np.reshape(choose_crop((400, 300), boxes, Random(seed)), (2, 2))
    assert (low >= 0).all() and (high <= (400, 300)).all()
    for bound in (low, high):
        assert not ((boxes[:, :2] < bound) & (bound < boxes[:, 2:])).any()
    assert ((boxes[:, :2] >= low) & (boxes[:, 2:] <= high)).all(1).any()


@given(st.integers(0, 2**32))
def test_labels_are_transformed_with_the_image(tmp_path, seed):
    image = np.zeros((200, 300, 3), np.uint8)
    image[60:100, 50:170] = 255
    cv2.imwrite(str(tmp_path / "a.png"), image)
    scene = AnnotatedImage(
        tmp_path / "a.png", [Annotation(np.array([(50.0, 60), (170, 100)]), "ab")]
    )
    generator = SampleGenerator("ba", 4, 3, Augmentation((96, 128), 400, True, 30))
    resized, truth = generator.make_sample(scene, Random(seed))
    rows, columns = np.nonzero(resized[..., 0] > 127)
    center = columns.mean() + 0.5, rows.mean() + 0.5
    np.testing.assert_allclose(truth.outlines[0].mean(0), center, atol=1)
    box = columns.min(), rows.min(), columns.max(), rows.max()
    np.testing.assert_allclose(truth.boxes[0], box, atol=3)
    assert truth.class_ids.tolist() == [[1, 0, 3, 3]] and min(resized.shape[:2]) <= 128


def test_illegible_cells_are_not_scored():
    box = np.array([[0.0, 0, 16, 16]])
    truth = GroundTruth(box, fit_box(*box[0])[None], np.zeros((1, 1)), np.array([[0, 0, 24, 16]]))
    targets = assign_targets([truth, truth], [(2, 4)], [8])
    assert targets.positive_indices.tolist() == [0, 1, 4, 5, 8, 9, 12, 13]
    assert targets.is_scored.tolist() == [True, True, False, True] * 4
