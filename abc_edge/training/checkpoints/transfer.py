"""Loading a checkpoint's weights into networks, which may have another alphabet or layers."""

import operator
from collections.abc import Collection

import torch
from torch import Tensor, nn

from abc_edge.errors import ModelError
from abc_edge.graph.model import DETECTOR, RECOGNIZER
from abc_edge.nn.abcnet.network import AbcNet
from abc_edge.nn.abcnet.presets import get_preset
from abc_edge.nn.edge.detector import Detector
from abc_edge.nn.edge.recognizer import CtcRecognizer
from abc_edge.nn.quantization.quantizers import set_bits
from abc_edge.text.charsets import split_alphabet
from abc_edge.training.checkpoints.checkpoint import Checkpoint, Progress
from abc_edge.training.config.settings import ModelSettings

_EMBEDDING_LAYER = "class_embeddings"


def build_network(part: str, settings: ModelSettings, alphabet: str) -> nn.Module:
    """Return the network of `part`, in float and with random weights."""
    if part == DETECTOR:
        return Detector(settings.detector_network)
    if part == RECOGNIZER:
        return CtcRecognizer(settings.recognizer_network, alphabet)
    return AbcNet(get_preset(settings.preset), len(alphabet), settings.detector_network.order)


def load_network(checkpoint: Checkpoint, part: str) -> nn.Module:
    """Return the network of `part` as `checkpoint` defines it, in eval mode."""
    network = build_network(part, checkpoint.settings, checkpoint.alphabet).eval()
    load_weights(network, checkpoint, part)
    return network


def load_weights(
    network: nn.Module,
    checkpoint: Checkpoint,
    part: str,
    alphabet: str | None = None,
    allow_partial: bool = False,
) -> Progress:
    """Set the weights and the bit width of `network`, and return the progress of `part`.

    `alphabet` is the network's, if it differs: the characters in both keep their weights. With
    `allow_partial`, a widened layer keeps its function, and other tensors that are missing or have
    another shape keep their current values.
    If the quantizers need calibration, the network is left in float and the result has no `bits`.
    Raises ModelError if the weights do not fit.
    """
    progress, weights = checkpoint.get_progress(part), checkpoint.get_weights(part)
    current = network.state_dict()
    clips = {key: tensor for key, tensor in current.items() if key.endswith("clip_val")}
    shapes, stored_shapes = ({k: t.shape for k, t in state.items()} for state in (current, weights))
    if (allow_partial and shapes != stored_shapes) or not clips.keys() <= weights.keys():
        weights, progress = clips | weights, progress.replace(bits=None)
    try:
        if alphabet is not None and alphabet != checkpoint.alphabet:
            old_rows, new_rows = (
                list_row_characters(network, *arguments)
                for arguments in ((checkpoint.alphabet, weights), (alphabet, current))
            )
            for key in old_rows.keys() & new_rows.keys():
                rows = weights[key].to(current[key])
                weights[key] = _remap_classes(rows, old_rows[key], new_rows[key])
        if allow_partial:
            weights = {key: _graft(weights.get(key), tensor) for key, tensor in current.items()}
        network.load_state_dict(weights)
    except RuntimeError as error:
        mismatch = str(error).splitlines()[:2][-1].strip()[:200]
        raise ModelError(f"{checkpoint.source}: not the recipe's {part}: {mismatch}") from error
    set_bits(network, progress.bits)
    return progress


def list_row_characters(network: nn.Module, alphabet: str, keys: Collection[str]) -> dict[str, str]:
    """Return, for those `keys` of a state that have a row per class, the first rows' characters."""
    layers = {key: key.rpartition(".")[0] for key in keys}
    direct, embedded = split_alphabet(alphabet, _EMBEDDING_LAYER in layers.values())
    return {
        key: embedded if layer == _EMBEDDING_LAYER else direct
        for key, layer in layers.items()
        if layer in getattr(network, "class_layers", ())
    }


def _graft(stored: Tensor | None, current: Tensor) -> Tensor:
    """Return `current` with `stored` in its first output channels, which ignore any new inputs."""
    if stored is None or stored.shape == current.shape:
        return current if stored is None else stored
    fits = stored.dim() == current.dim() and stored.shape[2:] == current.shape[2:]
    if not fits or any(map(operator.gt, stored.shape, current.shape)):
        return current
    widened = current.clone()
    widened[: len(stored)] = 0
    widened[tuple(map(slice, stored.shape))] = stored
    return widened


def _remap_classes(rows: Tensor, old_alphabet: str, new_alphabet: str) -> Tensor:
    """Return one row per character of `new_alphabet`, then the special classes, such as the blank.

    A new character gets the mean of the old rows, whose logit is never the maximum.
    """
    character_rows, special_rows = rows[: len(old_alphabet)], rows[len(old_alphabet) :]
    rows_by_character = dict(zip(old_alphabet, character_rows, strict=False))
    mean_row = character_rows.mean(0)
    new_rows = [rows_by_character.get(character, mean_row) for character in new_alphabet]
    return torch.stack([*new_rows, *special_rows])
