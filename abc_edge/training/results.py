"""Conversion of trained networks to a model, and to the checkpoint that reproduces it."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from abc_edge.errors import ModelError
from abc_edge.graph.language_model import LANGUAGE_MODEL, LanguageModel
from abc_edge.graph.model import DETECTOR, RECOGNIZER, EdgeModel, Model
from abc_edge.nn.abcnet.network import AbcNet
from abc_edge.nn.lowering.abcnet import lower_abcnet
from abc_edge.nn.lowering.edge import (
    lower_class_embeddings,
    lower_detector,
    lower_recognizer,
    perturb_scales,
    round_biases,
)
from abc_edge.training.checkpoints.checkpoint import Checkpoint
from abc_edge.training.checkpoints.transfer import build_network, load_network, load_weights
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.config.settings import EDGE, JOINT, ModelSettings
from abc_edge.training.data.labels import read_word_lists
from abc_edge.training.engine.run_directory import RunDirectory
from abc_edge.training.language_model import count_words, estimate_language_model


def make_final_checkpoint(recipe: Recipe, run: RunDirectory) -> Checkpoint | None:
    """Merge the states of all parts in half precision. Return None if a part is unfinished."""
    checkpoint = Checkpoint(recipe.alphabet, recipe.settings, source=run.checkpoint_path)
    for part, schedule in recipe.schedules.items():
        state = run.load_state(part)
        if state is None or state.get_progress(part).step < schedule.step_count:
            return None
        # `round_biases` must see the weights that the checkpoint will store.
        state.tensors = _to_half_precision(state.tensors)
        network = build_network(part, recipe, recipe.alphabet).eval()
        progress = load_weights(network, state, part)
        if recipe.preset == EDGE:
            if schedule.step_count:
                perturb_scales(network)
            round_biases(network)
        checkpoint.add_part(part, progress, _to_half_precision(network.state_dict()))
    return checkpoint


def add_language_model(
    checkpoint: Checkpoint, recipe: Recipe, labels: Sequence[str], initial: Checkpoint | None
) -> None:
    """Add the recipe's own language model to `checkpoint`, or else that of `initial`, if any."""
    if recipe.language_model_size:
        word_lists, cjk_lists = map(read_word_lists, (recipe.word_lists, recipe.cjk_word_lists))
        counts = count_words(word_lists, cjk_lists, labels)
        model = estimate_language_model(counts, recipe.alphabet, recipe.language_model_size)
        checkpoint.tensors[LANGUAGE_MODEL] = torch.from_numpy(model.table)
    elif initial and LANGUAGE_MODEL in initial.tensors:
        checkpoint.tensors[LANGUAGE_MODEL] = initial.tensors[LANGUAGE_MODEL]


def is_lowerable(checkpoint: Checkpoint) -> bool:
    """Whether `checkpoint` has all parts, quantized if its family requires that."""
    is_quantized = all(progress.bits for progress in checkpoint.progress.values())
    return checkpoint.is_complete and (is_quantized or checkpoint.settings.preset != EDGE)


def lower_checkpoint(checkpoint: Checkpoint, name: str) -> Model:
    """Return the model of `checkpoint`. Raises ModelError unless it is lowerable."""
    networks = {part: load_network(checkpoint, part) for part in checkpoint.settings.parts}
    table = checkpoint.tensors.get(LANGUAGE_MODEL)
    return lower_networks(networks, checkpoint.settings, checkpoint.alphabet, name, table)


def lower_networks(
    networks: Mapping[str, nn.Module],
    settings: ModelSettings,
    alphabet: str,
    name: str,
    language_table: Tensor | None = None,
) -> Model:
    """Return the model of `networks`, which are keyed by part, on the CPU and in eval mode."""
    if isinstance(network := networks.get(JOINT), AbcNet):
        return lower_abcnet(network, name, alphabet, settings.credits)
    graphs = lower_detector(networks[DETECTOR]), lower_recognizer(networks[RECOGNIZER])
    configs = settings.detection, settings.recognition
    try:
        embeddings = lower_class_embeddings(networks[RECOGNIZER])
        prior = None if language_table is None else LanguageModel(language_table.numpy())
        return EdgeModel(name, alphabet, *graphs, settings.credits, *configs, embeddings, prior)
    except ValueError as error:
        raise ModelError(f"the recipe does not give a valid model: {error}") from error


def _to_half_precision(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Convert only weight matrices, because the statistics of norms can overflow float16."""
    return {key: tensor.half() if tensor.dim() > 1 else tensor for key, tensor in tensors.items()}
