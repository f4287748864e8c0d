"""The reading direction of labeled words.

Public labels start at a word's top left in the image, even if the photo is stored sideways.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Indel

from abc_edge.bezier import change_order, compute_dimensions, rotate_180, to_polygon
from abc_edge.bezier.linking import normalize_vectors
from abc_edge.graph.model import EdgeModel
from abc_edge.graph.serialization import load_model, resolve_model_path
from abc_edge.runtime.backends.base import Backend, BackendOptions
from abc_edge.runtime.backends.native import open_native
from abc_edge.runtime.decoding.decoder import CtcDecoder
from abc_edge.runtime.pipelines.edge.recognition import recognize_outlines
from abc_edge.runtime.pipelines.edge.scheduling import run_stages
from abc_edge.runtime.spotter import DEFAULT_MODEL

_MIN_RELIABLE_SIMILARITY, _MIN_RELIABLE_LENGTH = 0.7, 3
# Added to a candidate's text similarity: for agreeing with the other words, and with the label.
_SCENE_DIRECTION_WEIGHT, _LABEL_PRIOR = 0.3, 0.25
# A longer outline cannot be a quarter turn off, because `fit_polygon` corrects that.
_MAX_TURNED_ASPECT_RATIO = 1.5


class LabelOrienter:
    """Turns outlines so that the default model reads their labels.

    A word that it cannot read, as in another script, follows the image's other words.
    """

    def orient_outlines(
        self, image: np.ndarray, outlines: np.ndarray, texts: Sequence[str | None]
    ) -> np.ndarray:
        """Return `outlines` (words, control points, 2), each turned by a multiple of 90 degrees."""
        text_lengths = np.array([len(text or "") for text in texts])
        if not text_lengths.any():
            return outlines
        turned = change_order(np.roll(to_polygon(outlines, 2), 1, 1), outlines.shape[1] // 2 - 1)
        candidates = np.stack([outlines, rotate_180(outlines), turned, rotate_180(turned)], 1)
        lengths, heights = compute_dimensions(outlines)
        is_possible = np.repeat((text_lengths > 0)[:, None], 4, 1)
        is_short = text_lengths < _MIN_RELIABLE_LENGTH
        is_possible[:, 2:] &= (is_short | (lengths < _MAX_TURNED_ASPECT_RATIO * heights))[:, None]

        similarities = np.where(is_possible, 0.0, -np.inf)
        is_labeled = is_possible & (np.arange(4) == 0)
        similarities[is_labeled] = self._compare(image, candidates, texts, is_labeled)
        is_low_confidence = is_short | (similarities[:, 0] < _MIN_RELIABLE_SIMILARITY)
        is_other = is_possible & ~is_labeled & is_low_confidence[:, None]
        similarities[is_other] = self._compare(image, candidates, texts, is_other)

        corners = to_polygon(candidates, 2) @ [1, 1j]
        directions = normalize_vectors(corners @ [-1, 1, 1, -1])
        word_indices = np.arange(len(outlines))
        is_reliable = ~is_short & (similarities.max(1) >= _MIN_RELIABLE_SIMILARITY)
        reliable = directions[word_indices, similarities.argmax(1)][is_reliable]
        agreement = (directions * np.conj(reliable.sum() / max(len(reliable), 1))).real
        scores = similarities + _SCENE_DIRECTION_WEIGHT * agreement + _LABEL_PRIOR * is_labeled
        return candidates[word_indices, scores.argmax(1)]

    def _compare(
        self,
        image: np.ndarray,
        candidates: np.ndarray,
        texts: Sequence[str | None],
        is_selected: np.ndarray,
    ) -> list[float]:
        """Return the similarity, from 0 to 1, of each selected candidate's text to its label."""
        if not is_selected.any():
            return []
        model, backend = self._model_and_backend
        config, decoder = model.recognition, CtcDecoder(model.alphabet)
        outlines = config.add_margins(change_order(candidates[is_selected], model.order))
        with backend.open_session([image]) as session:
            (logits,) = run_stages(
                session, [recognize_outlines(session.images[0], outlines, config, model.alphabet)]
            )
        items = map(decoder, logits)
        return [
            Indel.normalized_similarity(item.text.lower(), (texts[index] or "").lower())
            for item, index in zip(items, np.nonzero(is_selected)[0].tolist(), strict=True)
        ]

    @cached_property
    def _model_and_backend(self) -> tuple[EdgeModel, Backend]:
        model = load_model(resolve_model_path(DEFAULT_MODEL))
        assert isinstance(model, EdgeModel)
        return model, open_native(BackendOptions(model))
