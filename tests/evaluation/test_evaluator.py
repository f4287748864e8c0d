from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.evaluation.evaluator import evaluate_model
from abc_edge.evaluation.protocols import PROTOCOLS


@pytest.mark.parametrize(("protocol", "expected_count"), [("total-text", 3), ("icdar2015", 1)])
def test_detection_scores_below_the_threshold_are_discarded(protocol, expected_count):
    polygon = np.array([(0, 0), (9, 0), (9, 9), (0, 9)], float)
    words = [
        SimpleNamespace(text="word", polygon=polygon, detection_score=detection_score)
        for detection_score in (0.45, 0.44, 0.3996, 0.39)
    ]
    spotter = Mock(return_value=words)
    spotter.model.detection.cell_threshold = 0.4
    score, _ = evaluate_model(spotter, [AnnotatedImage(Path("1.png"), [])], PROTOCOLS[protocol])
    assert score.end_to_end.prediction_count == expected_count
