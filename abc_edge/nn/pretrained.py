"""Backbone initialization from a timm ResNet on huggingface.co, such as timm/resnet18.tv_in1k."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from abc_edge.errors import ModelError
from abc_edge.nn.backbone import ResNet
from abc_edge.nn.layers import Conv

_IMAGENET_MEAN = torch.tensor([123.675, 116.28, 103.53])[:, None, None]
_IMAGENET_STD = torch.tensor([58.395, 57.12, 57.375])[:, None, None]
# The fourth stage is much narrower than ResNet's, whose features there are specific to objects.
_COPIED_STAGE_COUNT = 3


@torch.no_grad()
def load_pretrained(backbone: ResNet, repository: str) -> None:
    """Copy all weights to a backbone of equal size, whose input is BGR minus ImageNet's mean."""
    source = _download_weights(repository)
    source["conv1.weight"] = (source["conv1.weight"] / _IMAGENET_STD).flip(1)
    for key, tensor in backbone.state_dict().items():
        if "quant" in key:
            continue
        *parents, layer = key.partition(".conv.")[0].split(".")
        block = f"layer{int(parents[1]) + 1}.{parents[2]}." if parents else ""
        layer = "conv1" if layer == "stem" else layer
        conv_name, norm_name = (
            ("downsample.0", "downsample.1") if layer == "shortcut" else (layer, f"bn{layer[-1]}")
        )
        name = f"{block}{norm_name if '.norm.' in key else conv_name}.{key.rpartition('.')[2]}"
        actual_shape = tuple(source[name].shape) if name in source else None
        if actual_shape != tensor.shape:
            raise ModelError(
                f"{repository}: not this preset's ResNet: expected {name} with the shape "
                f"{tuple(tensor.shape)}, got {actual_shape}"
            )
        tensor.copy_(source[name])


@torch.no_grad()
def load_pruned(backbone: ResNet, repository: str) -> None:
    """Copy the most important channels of a ResNet-18 to a narrower backbone with BGR input."""
    source = _download_weights(repository)

    def copy_channels(conv: Conv, name: str, norm: str, inputs: Tensor, outputs: Tensor) -> None:
        conv.weight.copy_(source[f"{name}.weight"][outputs][:, inputs])
        for key in ("weight", "bias", "running_mean", "running_var"):
            getattr(conv.norm, key).copy_(source[f"{norm}.{key}"][outputs])

    def select_channels(norm: str, consumer: str, count: int) -> Tensor:
        consumer_norms = source[f"{consumer}.weight"].square().sum((0, 2, 3)).sqrt()
        return (source[f"{norm}.weight"].abs() * consumer_norms).topk(count).indices

    # This stem takes BGR from 0 to 255, where ImageNet's takes standardized RGB.
    filters = source["conv1.weight"] / _IMAGENET_STD
    source["bn1.running_mean"] += (filters * _IMAGENET_MEAN).sum((1, 2, 3))
    source["conv1.weight"] = filters
    stem = backbone.stem.conv
    outputs = select_channels("bn1", "layer1.0.conv1", stem.out_channels)
    if stem.weight.shape[2:] == filters.shape[2:]:
        copy_channels(stem, "conv1", "bn1", torch.tensor([2, 1, 0]), outputs)

    for number, stage in enumerate(backbone.stages[:_COPIED_STAGE_COUNT].children(), start=1):
        for index, block in list(enumerate(stage.children()))[:2]:
            name, inputs = f"layer{number}.{index}", outputs
            conv1, conv2 = _get_conv(block, "conv1"), _get_conv(block, "conv2")
            if block.shortcut is not None:
                consumer, shortcut = f"layer{number}.1.conv1", _get_conv(block, "shortcut")
                outputs = select_channels(f"{name}.bn2", consumer, conv2.out_channels)
                names = f"{name}.downsample.0", f"{name}.downsample.1"
                copy_channels(shortcut, *names, inputs, outputs)
            hidden = select_channels(f"{name}.bn1", f"{name}.conv2", conv1.out_channels)
            copy_channels(conv1, f"{name}.conv1", f"{name}.bn1", inputs, hidden)
            copy_channels(conv2, f"{name}.conv2", f"{name}.bn2", hidden, outputs)


def _download_weights(repository: str) -> dict[str, Tensor]:
    try:
        return load_file(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # The hub's and its HTTP client's errors share no base class.
        raise ModelError(f"{repository}: cannot download the backbone: {error}") from error


def _get_conv(block: nn.Module, layer: str) -> Conv:
    conv = block.get_submodule(f"{layer}.conv")
    assert isinstance(conv, Conv)
    return conv
