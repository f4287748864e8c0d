"""Runs an artifact's standalone ONNX graph, to check it against `Spotter`."""

import json
from typing import NamedTuple

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.runtime.backends.onnx_runtime import create_session, run_session


class StandaloneWord(NamedTuple):
    text: str
    score: float
    polygon: np.ndarray


class StandaloneReader:
    """Decodes the graph's outputs with only its own metadata, as another program would."""

    def __init__(self, onnx_bytes: bytes) -> None:
        self._session = create_session(onnx_bytes, 1)
        self._alphabet = json.loads(self._session.get_modelmeta().custom_metadata_map["alphabet"])

    def __call__(self, image: np.ndarray) -> list[StandaloneWord]:
        """Return the words of a uint8 BGR image, by descending score."""
        return [
            StandaloneWord(
                "".join(self._alphabet[index] for index in ids[ids >= 0]),
                float(score),
                np.clip(to_polygon(curve), 0, image.shape[1::-1]),
            )
            for curve, ids, score in zip(*run_session(self._session, image), strict=True)
        ]
