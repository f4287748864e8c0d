"""The stages of the `abcnet` family, which reproduce AdelaiDet's results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from abc_edge.bezier import change_order
from abc_edge.errors import ImageError
from abc_edge.graph.model import AbcNetModel
from abc_edge.image.device_array import Array
from abc_edge.image.resizing import resize_to_fit
from abc_edge.runtime.backends.base import DetectorOutput, Session
from abc_edge.runtime.decoding.decoder import Transcription
from abc_edge.runtime.pipelines.abcnet.detection import decode_detections, select_visible
from abc_edge.runtime.pipelines.abcnet.scoring import score_words
from abc_edge.runtime.pipelines.base import Pipeline
from abc_edge.runtime.pipelines.constraints import apply_constraints
from abc_edge.runtime.pipelines.records import Detections, Transcriptions
from abc_edge.runtime.results import Word


@dataclass(frozen=True)
class AbcNetPipeline(Pipeline):
    model: AbcNetModel

    def spot_words(self, image: Array) -> list[Word]:
        with self._run_detector(image) as (session, output, input_size):
            if not (detections := self._decode_detections(output, input_size)):
                return []
            items = self._transcribe(session, output, detections.outlines)
        transcriptions = apply_constraints(Transcriptions(detections, items), self.decoder)
        return score_words(transcriptions, self.model.recognition, input_size, image.shape[1::-1])

    def detect(self, image: Array) -> Detections:
        with self._run_detector(image) as (_, output, input_size):
            found = self._decode_detections(output, input_size)
        scaled = Detections(
            found.outlines * np.divide(image.shape[1::-1], input_size), found.scores
        )
        return scaled.select(np.argsort(-scaled.scores, kind="stable"))

    def _recognize_boxes(
        self, image: Array, outlines: np.ndarray
    ) -> list[tuple[Transcription | None, float]]:
        """The recognizer reads the detector's feature maps, so the detector still runs."""
        with self._run_detector(image) as (session, output, input_size):
            scaled = change_order(outlines, self.model.order) * np.divide(
                input_size, image.shape[1::-1]
            )
            items = map(self.decoder.apply_constraints, self._transcribe(session, output, scaled))
        return [(item, item.confidence if item else 0.0) for item in items]

    @contextmanager
    def _run_detector(
        self, image: Array
    ) -> Iterator[tuple[Session[Any], DetectorOutput[Any], tuple[int, ...]]]:
        """Yield the session, the detector's output, and the (width, height) of its input."""
        if not isinstance(image, np.ndarray):
            raise ImageError("an imported model resizes on the CPU, and takes no CUDA array")
        config = self.model.detection
        resized = resize_to_fit(image, config.short_side, config.long_side)
        with self.backend.open_session([self.model.preprocess(resized)]) as session:
            (output,) = session.detect(session.images, config.cell_threshold)
            yield session, output, resized.shape[1::-1]

    def _decode_detections(
        self, output: DetectorOutput[Any], input_size: tuple[int, ...]
    ) -> Detections:
        return select_visible(
            decode_detections(output.candidates, self.model.detection), input_size
        )

    def _transcribe(
        self, session: Session[Any], output: DetectorOutput[Any], outlines: np.ndarray
    ) -> list[Transcription]:
        widths = self.model.recognition.select_crop_widths(outlines).tolist()
        return list(map(self.decoder, session.recognize(output.features, outlines, widths)))
