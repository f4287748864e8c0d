"""The pipeline of a model. This is the only place where the runtime selects by family."""

from collections.abc import Iterable
from dataclasses import replace

from abc_edge.errors import OptionError
from abc_edge.graph.model import AbcNetModel, EdgeModel, Model
from abc_edge.runtime.backends.base import Backend
from abc_edge.runtime.decoding.decoder import AttentionDecoder, CtcDecoder
from abc_edge.runtime.pipelines.abcnet.pipeline import AbcNetPipeline
from abc_edge.runtime.pipelines.base import Pipeline
from abc_edge.runtime.pipelines.edge.pipeline import EdgePipeline


def create_pipeline(
    model: Model,
    backend: Backend,
    size: int | None = None,
    min_score: float | None = None,
    allow: str | None = None,
    lexicon: Iterable[str] | None = None,
    pattern: str | None = None,
    tile: bool = False,
) -> Pipeline:
    """Return the pipeline that runs `model` on `backend`. The options are those of `Spotter`."""
    decoder_type = AttentionDecoder if model.uses_attention else CtcDecoder
    literal = isinstance(model, AbcNetModel)
    tables = (model.class_embeddings, model.language_model) if isinstance(model, EdgeModel) else ()
    decoder = decoder_type(model.alphabet, allow, lexicon, pattern, literal, *tables)
    threshold = model.recognition.min_score if min_score is None else float(min_score)
    if size is not None:
        model = replace(model, detection=model.detection.with_size(int(size)))
    if isinstance(model, EdgeModel):
        return EdgePipeline(model, backend, decoder, threshold, tile)
    assert isinstance(model, AbcNetModel)
    if tile:
        raise OptionError("an imported model takes no tiles: raise its size instead")
    return AbcNetPipeline(model, backend, decoder, threshold)
