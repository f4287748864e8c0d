"""The decoding of candidates in both families."""

import numpy as np
import pytest

from abc_edge.bezier import fit_box, rotate_180
from abc_edge.graph.config import AbcNetDetectionConfig, DetectionConfig
from abc_edge.image.pyramid import Level
from abc_edge.runtime.backends.base import select_candidates
from abc_edge.runtime.pipelines.abcnet import detection as abcnet
from abc_edge.runtime.pipelines.edge import detection as edge


def test_candidates_in_both_directions_merge_and_padding_is_ignored():
    word, config = fit_box(80, 40, 160, 64), DetectionConfig()
    score_map = np.full((44, 80, 18), -9, np.float32)
    for column, logit, outline in [(11, 2, word), (15, 1, rotate_180(word)), (18, 0, word)]:
        score_map[6, column] = [logit, 0, *(outline / 8 - (column + 0.5, 6.5)).ravel()]
    score_map[42, 11] = score_map[6, 11]
    candidates = select_candidates(score_map, config.cell_threshold)
    detections = edge.decode_detections(
        [candidates], [Level(None, (640, 320), (2, 2))], config, 0.5
    )
    np.testing.assert_allclose(detections.outlines, [2 * word], atol=1e-3)
    np.testing.assert_allclose(detections.scores, [0.881], atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((100, 100), 448), ((512, 512), 512), ((512, 341), 544), ((90, 300), 640), ((700, 700), 640)],
)
def test_small_image_is_enlarged_up_to_an_area_unless_the_caller_sets_a_size(shape, expected):
    config = DetectionConfig(max_enlarged_area=0.5)
    assert config.compute_input_size(*shape) == expected
    assert config.with_size(640).compute_input_size(*shape) == 640


def decode_fcos_row(logits, **settings):
    """Decode one row of cells, each with a box that overlaps no other."""
    score_map = np.zeros((1, len(logits), 22), np.float32)
    score_map[0, :, abcnet.SCORE], score_map[0, :, abcnet.BOX] = logits, 0.4
    config = AbcNetDetectionConfig(strides=(8,), **settings)
    return abcnet.decode_detections([select_candidates(score_map, 0)], config)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, [1, 2, 3, 4, 0]), ({"max_cells_per_level": 2}, [1, 2]), ({"max_words": 2}, [1, 2, 3])],
)
def test_fcos_limits_cells_and_words_but_keeps_a_tie(settings, expected):
    detections = decode_fcos_row([1, 5, 3, 3, 2, -1], **settings)
    assert (detections.outlines[:, 0, 0] // 8).tolist() == expected


def test_fcos_box_in_the_padding_is_dropped():
    assert len(abcnet.select_visible(decode_fcos_row([3] * 8), (40, 40))) == 5
