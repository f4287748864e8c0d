"""`abc-edge import` and `import_checkpoint`, on mismatched files and existing outputs."""

import pytest
import torch

from abc_edge import OptionError
from abc_edge.graph.serialization import load_model
from abc_edge.nn.abcnet.adelaidet import load_adelaidet
from abc_edge.nn.quantization.quantizers import list_quantizers
from abc_edge.text.charsets import PRINTABLE_ASCII
from abc_edge.training import import_checkpoint
from tests.support.adelaidet import QUANTIZED_PRESET, Reference
from tests.support.environment import SAMPLE

pytestmark = pytest.mark.unsanitized
FLOAT_PRESET = "totaltext_r18_fp"
STEM = "backbone.bottom_up.stem.conv1.weight"


@pytest.fixture(scope="module")
def reference(shared, tmp_path_factory):
    return Reference(shared, FLOAT_PRESET, tmp_path_factory.mktemp("adelaidet"))


@pytest.fixture
def get_error(cli, tmp_path):
    """Import a path, or an object to save first, assert a failure, and return its message."""

    def run_import(checkpoint, preset=FLOAT_PRESET, output=tmp_path / "model.safetensors"):
        if not hasattr(checkpoint, "exists"):
            torch.save(checkpoint, checkpoint := tmp_path / "saved.pth")
        status, out, err = cli("import", checkpoint, "--preset", preset, "-o", output)
        assert (status, out) == (1, "") and not (tmp_path / "model.safetensors").exists()
        return err

    return run_import


def test_error_names_the_first_mismatch(reference, get_error):
    path, state = reference.checkpoint, reference.state
    assert "lacks backbone.bottom_up.backbone.stem.conv1.weight" in get_error(path, "totaltext_v2")
    assert "shape (64, 64, 3, 3), expected (64, 64, 1, 1)" in get_error(path, "totaltext_v1")
    assert "lacks backbone.bottom_up.res2.0.conv1.quant_" in get_error(path, QUANTIZED_PRESET)
    assert "it has extra, which" in get_error({**state, "extra": state[STEM]})
    assert f"{STEM} is not finite" in get_error({STEM: state[STEM] / 0})
    assert f"{STEM} must be a dense tensor with data, got str" in get_error({STEM: "weights"})
    assert "ctw1500_v2" in get_error(path, "v3")


def test_other_files_are_rejected_without_executing_code(get_error, tmp_path):
    class FileCreator:
        def __reduce__(self):
            return open, (str(tmp_path / "created"), "w")

    assert "it would call" in get_error({"model": FileCreator()})
    assert not (tmp_path / "created").exists()
    assert "got a list" in get_error([1])
    assert "not a PyTorch checkpoint" in get_error(SAMPLE)
    assert "no such file" in get_error(tmp_path / "absent.pth")


def test_existing_output_is_replaced_only_on_request(cli, reference, get_error, tmp_path):
    output = tmp_path / "existing.safetensors"
    output.write_text("unrelated")
    assert "already exists" in get_error(reference.checkpoint, output=output)
    with pytest.raises(OptionError, match="already exists"):
        import_checkpoint(reference.checkpoint, FLOAT_PRESET, output)
    assert output.read_text() == "unrelated"
    arguments = "import", reference.checkpoint, "--preset", FLOAT_PRESET, "--overwrite", "-o"
    status, _, err = cli(*arguments, reference.checkpoint)
    assert status == 1 and "would overwrite the input" in err
    assert cli(*arguments, output)[0] == 0
    assert load_model(output).name == FLOAT_PRESET


def test_legacy_serialization_and_data_parallel_prefixes_load(reference, tmp_path):
    state = {f"module.{k}": v for k, v in reference.state.items() if "num_batches" not in k}
    state["pixel_mean"] = torch.ones(3)
    torch.save(state, tmp_path / "legacy.pth", _use_new_zipfile_serialization=False)
    actual = load_adelaidet(tmp_path / "legacy.pth", FLOAT_PRESET.upper(), PRINTABLE_ASCII)
    torch.testing.assert_close(actual.state_dict(), reference.load_network().state_dict())


def test_bit_widths_of_the_checkpoint_override_the_preset(shared, get_error, tmp_path):
    reference = Reference(shared, QUANTIZED_PRESET, tmp_path)
    assert "which the preset lacks" in get_error(reference.checkpoint)

    def save_with_level_count(count):
        state = {k: v * 0 + count if "level_num" in k else v for k, v in reference.state.items()}
        torch.save(state, reference.checkpoint)

    save_with_level_count(256)
    assert "level_num is 256" in get_error(reference.checkpoint, QUANTIZED_PRESET)
    save_with_level_count(2)
    assert {quantizer.bits for quantizer in list_quantizers(reference.load_network())} == {1}


def test_rects_requires_an_alphabet(shared, get_error, tmp_path):
    assert "--alphabet" in get_error(Reference(shared, "rects_v2", tmp_path).checkpoint, "rects_v2")
