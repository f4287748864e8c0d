"""The scoring and NMS stages: transcriptions to words with calibrated scores."""

from collections.abc import Sequence

import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.graph.config import RecognitionConfig
from abc_edge.graph.limits import UNKNOWN_SCORE_FACTOR
from abc_edge.runtime.decoding.decoder import Transcription
from abc_edge.runtime.pipelines.nms import apply_word_nms
from abc_edge.runtime.pipelines.records import Detections, Transcriptions
from abc_edge.runtime.results import Word
from abc_edge.text.charsets import CJK_LETTER, UNKNOWN_CHARACTER

_BOX_DETECTION_SCORE = 0.8
# A run of CJK text has many words, so it can be legible although it is rarely exact. It then scores
# this fraction of its average word's score: enough to be returned, and never confident.
_LEGIBLE_RUN_SCORE, _CJK_WORD_LENGTH = 0.45, 1.5

ScoredWords = dict[Word, Transcription]
"""Words, in order, each with the transcription that it was made from."""


def score_words(
    transcriptions: Transcriptions,
    config: RecognitionConfig,
    image_size: tuple[int, ...],
    min_score: float,
) -> ScoredWords:
    """Return a word for each non-empty transcription that reaches `min_score`, in order."""
    detections, items = transcriptions.detections, transcriptions.items
    if not items:
        return {}
    scores = _compute_scores(detections.scores, items, config)
    polygons = np.minimum(np.maximum(to_polygon(detections.outlines), 0), image_size)
    rows = zip(
        items, scores, polygons, detections.outlines, detections.scores.tolist(), strict=True
    )
    return {
        Word(item.text, score, polygon, outline, detection_score, item.character_scores): item
        for item, score, polygon, outline, detection_score in rows
        if item.text and score >= min_score
    }


def score_box(item: Transcription, config: RecognitionConfig) -> float:
    """Return the score of the text in a caller's box, which counts as a good detection."""
    return _compute_scores(np.array([_BOX_DETECTION_SCORE]), [item], config)[0]


def _compute_scores(
    detection_scores: np.ndarray, items: Sequence[Transcription], config: RecognitionConfig
) -> list[float]:
    texts = [item.text for item in items]
    confidences = np.array([item.confidence for item in items])
    scores = config.compute_scores(detection_scores, confidences, texts)
    if CJK_LETTER.search("".join(texts)):
        word_counts = np.array([len(CJK_LETTER.findall(text)) for text in texts]) / _CJK_WORD_LENGTH
        word_confidences = confidences ** (1 / np.maximum(word_counts, 1))
        word_scores = config.compute_scores(detection_scores, word_confidences, texts)
        scores = np.maximum(scores, _LEGIBLE_RUN_SCORE * word_scores)
    return [
        score * UNKNOWN_SCORE_FACTOR if UNKNOWN_CHARACTER in text else score
        for score, text in zip(scores.tolist(), texts, strict=True)
    ]


def suppress_words(words: ScoredWords, config: RecognitionConfig) -> ScoredWords:
    """Apply NMS to `words` and return the survivors by descending score."""
    survivors = apply_word_nms(list(words), config.max_overlap, config.min_score)
    return {word: words[word] for word in survivors}


def collect_transcriptions(words: ScoredWords) -> Transcriptions:
    """Invert `score_words`."""
    outlines = np.array([word.bezier for word in words])
    scores = np.array([word.detection_score for word in words])
    return Transcriptions(Detections(outlines, scores), list(words.values()))
