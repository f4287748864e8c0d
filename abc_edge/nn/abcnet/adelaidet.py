"""Loading of AdelaiDet's checkpoints."""

import pickle
import re
import warnings
from pathlib import Path

import torch
from torch import Tensor

from abc_edge.errors import ModelError, OptionError
from abc_edge.nn.abcnet.adelaidet_keys import list_adelaidet_keys
from abc_edge.nn.abcnet.network import AbcNet
from abc_edge.nn.abcnet.presets import get_preset
from abc_edge.nn.quantization.quantizers import Quantizer
from abc_edge.utils.schema import require

CREDITS = "Imported from AdelaiDet, whose official weights are for non-commercial use only."

_IGNORED_KEYS = re.compile(r"pixel_(mean|std)$|.*\.num_batches_tracked$|.*\.quant_\w+\.iteration$")
_BITS_BY_LEVEL_COUNT: dict[float, int] = {2: 1, 4: 2, 8: 3, 16: 4}


def load_adelaidet(path: Path, preset_name: str, characters: str, order: int = 3) -> AbcNet:
    """Return the network in eval mode. Raises ModelError for the first entry that does not fit."""
    preset, state = get_preset(preset_name), _read_state(path)
    network = AbcNet(preset, preset.character_count, order).eval()
    try:
        _move_weights(state, network)
    except ValueError as error:
        raise ModelError(f"{path}: not a {preset_name} checkpoint: {error}") from error
    if len(characters) != preset.character_count:
        raise OptionError(
            f"{preset_name} has {preset.character_count} characters, got {len(characters)}: "
            "give their list with --alphabet (for ReCTS, AdelaiDet's chn_cls_list)"
        )
    return network


def _move_weights(state: dict[str, object], network: AbcNet) -> None:
    """Move every entry of `state` to `network`. Raises ValueError for a mismatch."""
    for key, tensor in network.state_dict().items():
        module = network.get_submodule(key.rpartition(".")[0])
        quantizer = module if isinstance(module, Quantizer) else None
        is_unused = quantizer and (quantizer.float_only or not network.preset.bits)
        if is_unused or _IGNORED_KEYS.match(key):
            continue
        for name, rows in list_adelaidet_keys(key, network.preset):
            tensor[rows].copy_(_pop_tensor(state, name, tuple(tensor[rows].shape)))
        if quantizer:
            name = name.replace("clip_val", "level_num")
            level_count = _pop_tensor(state, name, ()).item()
            require(
                level_count in _BITS_BY_LEVEL_COUNT,
                f"{name} is {level_count:g}, and the integer kernels take 2, 4, 8 or 16 levels",
            )
            quantizer.bits = _BITS_BY_LEVEL_COUNT[level_count]
    if state:
        raise ValueError(f"it has {next(iter(state))[:200]}, which the preset lacks")


def _pop_tensor(state: dict[str, object], name: str, shape: tuple[int, ...]) -> Tensor:
    require(name in state, f"it lacks {name}")
    tensor = state.pop(name)
    if not isinstance(tensor, Tensor) or tensor.layout != torch.strided or tensor.is_meta:
        raise ValueError(f"{name} must be a dense tensor with data, got {type(tensor).__name__}")
    require(
        tensor.shape == shape or (shape == () and tensor.numel() == 1),
        f"{name} has the shape {tuple(tensor.shape)}, expected {shape}",
    )
    require(bool(tensor.isfinite().all()), f"{name} is not finite")
    return tensor.reshape(shape)


def _read_state(path: Path) -> dict[str, object]:
    if not path.is_file():
        raise ModelError(f"{path}: no such file")
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")
            content = torch.load(file, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        match = re.search(r"GLOBAL (\S+)", str(error))
        cause = f"it would call {match[1]}" if match else "it is damaged or has another format"
        raise ModelError(f"{path}: not a PyTorch checkpoint of plain weights: {cause}") from error
    except Exception as error:  # Unpickling a damaged file can raise any exception.
        cause = getattr(error, "strerror", None) or "truncated, or not a PyTorch checkpoint"
        raise ModelError(f"{path}: {cause}") from error
    state = content.get("model", content) if isinstance(content, dict) else content
    if not isinstance(state, dict):
        raise ModelError(f"{path}: expected a dict of weights, got a {type(state).__name__}")
    entries = {str(key).removeprefix("module."): value for key, value in state.items()}
    return {key: value for key, value in entries.items() if not _IGNORED_KEYS.match(key)}
