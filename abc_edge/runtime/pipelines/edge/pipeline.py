"""The stages of the `edge` family, from a BGR image to its words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from abc_edge.bezier import change_order
from abc_edge.bezier.overlap import suppress
from abc_edge.graph.config import RecognitionConfig
from abc_edge.graph.limits import MIN_TEXT_HEIGHT
from abc_edge.graph.model import EdgeModel
from abc_edge.image.device_array import Array, ArrayT
from abc_edge.runtime.backends.base import Session
from abc_edge.runtime.decoding.decoder import Transcription
from abc_edge.runtime.pipelines.base import Pipeline
from abc_edge.runtime.pipelines.edge.boxes import recognize_boxes
from abc_edge.runtime.pipelines.edge.detection import build_levels, detect_levels
from abc_edge.runtime.pipelines.edge.linking import Lines, link_lines
from abc_edge.runtime.pipelines.edge.orientation import estimate_orientation, merge_orientations
from abc_edge.runtime.pipelines.edge.recognition import recognize_lines
from abc_edge.runtime.pipelines.edge.retry import retry_low_confidence
from abc_edge.runtime.pipelines.edge.scheduling import Stage, run_stages
from abc_edge.runtime.pipelines.edge.scoring import (
    ScoredWords,
    collect_transcriptions,
    score_box,
    score_words,
    suppress_words,
)
from abc_edge.runtime.pipelines.edge.small_text import refine_small_text
from abc_edge.runtime.pipelines.edge.spacing import favor_spaces
from abc_edge.runtime.pipelines.edge.spanning import apply_spanning_constraints
from abc_edge.runtime.pipelines.edge.splitting import LineWords, split_lines
from abc_edge.runtime.pipelines.edge.stacking import orient_downward
from abc_edge.runtime.pipelines.records import Detections, Transcriptions
from abc_edge.runtime.results import Word
from abc_edge.text.charsets import STACKED_CHARACTER

T = TypeVar("T")

# More images add no speed, and their pyramids would take memory at the same time.
_MAX_SESSION_IMAGES = 8


@dataclass(frozen=True)
class EdgePipeline(Pipeline):
    model: EdgeModel
    full_size: bool = False
    """Whether the detector runs at the image's own resolution, if that exceeds the model's."""

    def spot_words(self, image: Array) -> list[Word]:
        return self._run([image], self._spot)[0]

    def spot_images(
        self, images: Sequence[Array], input_sizes: Sequence[int | None]
    ) -> list[list[Word]]:
        words, sizes = [], iter(input_sizes)
        for start in range(0, len(images), _MAX_SESSION_IMAGES):
            batch = images[start : start + _MAX_SESSION_IMAGES]
            words += self._run(batch, lambda session, x: self._spot(session, x, next(sizes)))
        return words

    def detect(self, image: Array) -> Detections:
        (detections,) = self._run([image], self._detect)
        max_overlap = self.model.recognition.max_overlap
        return detections.select(
            suppress(detections.outlines, detections.scores, max_overlap, True)
        )

    def _recognize_boxes(
        self, image: Array, outlines: np.ndarray
    ) -> list[tuple[Transcription | None, float]]:
        config, outlines = self.model.recognition, change_order(outlines, self.model.order)
        (readings,) = self._run(
            [image], lambda _, source: recognize_boxes(source, outlines, self.decoder, config)
        )
        items = [next(filter(None, map(self.decoder.apply_constraints, r)), None) for r in readings]
        return [(item, score_box(item, config) if item else 0.0) for item in items]

    def _run(
        self, images: Sequence[Array], create_stage: Callable[[Session[Any], Any], Stage[T]]
    ) -> list[T]:
        with self.backend.open_session(images) as session:
            return run_stages(session, [create_stage(session, image) for image in session.images])

    def _spot(
        self, session: Session[ArrayT], image: ArrayT, size: int | None = None
    ) -> Stage[list[Word]]:
        """Read `image`, and again rotated if most of its text is not upright."""
        config = self.model.recognition
        words = yield from self._read_image(session, image, size)
        if not (quarter_turns := estimate_orientation(words, config)):
            return self._constrain(words, image)
        rotated = session.rotate(image, quarter_turns)
        upright = yield from self._read_image(session, rotated, size)
        passes = self._constrain(words, image), self._constrain(upright, rotated)
        return merge_orientations(*passes, quarter_turns, image.shape[1::-1], config)

    def _read_image(
        self, session: Session[ArrayT], image: ArrayT, size: int | None
    ) -> Stage[ScoredWords]:
        config = self.model.recognition
        if not (detections := (yield from self._detect(session, image, size))):
            return {}
        if STACKED_CHARACTER in self.decoder.direct_alphabet:
            detections = orient_downward(detections)
        lines = link_lines(detections, config)
        words = yield from self._read_lines(
            image, config, lines, config.add_margins(lines.outlines)
        )
        read_lines = partial(self._read_lines, image, config.widen_crops())
        transcriptions = yield from retry_low_confidence(lines, words, read_lines, config)
        return self._score(transcriptions, image)

    def _detect(
        self, session: Session[ArrayT], image: ArrayT, size: int | None = None
    ) -> Stage[Detections]:
        config = self.model.detection
        if size:
            config = config.replace(size=size, max_enlarged_area=None)
        if min(image.shape[:2]) < MIN_TEXT_HEIGHT:
            return Detections(np.empty((0, 2 * self.model.order + 2, 2)), np.empty(0))
        levels = build_levels(session, image, config, self.full_size)
        if self.full_size or not config.small_text_height:
            return (yield from detect_levels(levels, config, config.outline_threshold))
        # A word that is too small to outline well shows as a low-scoring detection.
        candidates = yield from detect_levels(levels, config, config.cell_threshold)
        return (yield from refine_small_text(session, image, levels[0], candidates, config))

    def _read_lines(
        self, image: Array, config: RecognitionConfig, lines: Lines, crops: np.ndarray
    ) -> Stage[LineWords]:
        alphabet = self.decoder.direct_alphabet
        logits = yield from recognize_lines(image, lines, crops, config, alphabet)
        logits = favor_spaces(logits, alphabet, config.space_bias)
        return split_lines(logits, self.decoder, config.splits_words)

    def _score(self, transcriptions: Transcriptions, image: Array) -> ScoredWords:
        config = self.model.recognition
        # A constraint may skip the emblem that lowers a word's score.
        min_score = 0 if self.decoder.is_constrained else min(self.min_score, config.min_score)
        words = score_words(transcriptions, config, image.shape[1::-1], min_score)
        return suppress_words(words, config)

    def _constrain(self, words: ScoredWords, image: Array) -> list[Word]:
        """This comes last, so that a constraint cannot select a fragment of a longer value."""
        if not self.decoder.is_constrained:
            return list(words)
        return list(
            self._score(
                apply_spanning_constraints(collect_transcriptions(words), self.decoder), image
            )
        )
