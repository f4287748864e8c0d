"""Backbone initialization, from random weights under timm's ResNet-18 keys."""

from itertools import pairwise

import pytest
import torch
from safetensors.torch import save_file

from abc_edge import ModelError
from abc_edge.nn import pretrained
from abc_edge.nn.backbone import ResNet
from abc_edge.nn.quantization.schemes import InputScheme, OutputScheme

WIDTHS = (64, 128, 256, 512)


def make_resnet18_weights():
    generator, weights = torch.Generator().manual_seed(0), {}

    def add_layer(conv, norm, *shape):
        weights[f"{conv}.weight"] = 0.02 * torch.randn(shape, generator=generator)
        for key in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{key}"] = 0.5 + torch.rand(shape[0], generator=generator)
        weights[f"{norm}.num_batches_tracked"] = torch.tensor(0)

    add_layer("conv1", "bn1", 64, 3, 7, 7)
    for number, (channels, width) in enumerate(pairwise((64, *WIDTHS)), 1):
        for block, in_channels in ((f"layer{number}.0", channels), (f"layer{number}.1", width)):
            add_layer(f"{block}.conv1", f"{block}.bn1", width, in_channels, 3, 3)
            add_layer(f"{block}.conv2", f"{block}.bn2", width, width, 3, 3)
            if in_channels != width:
                add_layer(f"{block}.downsample.0", f"{block}.downsample.1", width, channels, 1, 1)
    return weights


@pytest.fixture
def source(tmp_path, monkeypatch):
    save_file(weights := make_resnet18_weights(), tmp_path / "weights")
    monkeypatch.setattr(pretrained, "hf_hub_download", lambda *_: tmp_path / "weights")
    return weights


def test_backbone_of_equal_size_gets_all_weights(source):
    backbone = ResNet(InputScheme(), WIDTHS, (2, 2, 2, 2))
    pretrained.load_pretrained(backbone, "resnet18")
    block = backbone.stages[3][0]
    assert torch.equal(block.conv2.conv.weight, source["layer4.0.conv2.weight"])
    assert torch.equal(block.shortcut.conv.norm.bias, source["layer4.0.downsample.1.bias"])
    torch.testing.assert_close(
        backbone.stem.conv.weight[:, 2], source["conv1.weight"][:, 0] / 58.395
    )
    with pytest.raises(ModelError, match=r"expected layer1\.2\.conv1\.weight"):
        pretrained.load_pretrained(ResNet(InputScheme(), WIDTHS, (3, 1, 1, 1)), "resnet18")


@pytest.mark.parametrize("width", [16, 64])
def test_narrow_backbone_gets_a_subset_of_the_channels(source, width):
    backbone = ResNet(OutputScheme(), (width, 96, 160, 128), (1, 1, 2, 2))
    pretrained.load_pruned(backbone, "resnet18")
    conv = backbone.stages[2][1].conv2.conv
    assert torch.isin(conv.weight[0, 0], source["layer3.1.conv2.weight"]).all()
    assert torch.isin(conv.norm.bias, source["layer3.1.bn2.bias"]).all()


def test_failed_download_names_the_repository_and_the_cause(monkeypatch):
    def fail_download(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr(pretrained, "hf_hub_download", fail_download)
    with pytest.raises(ModelError, match=r"timm/absent: .* no route"):
        pretrained.load_pruned(ResNet(OutputScheme(), (8,) * 4, (1,) * 4), "timm/absent")
