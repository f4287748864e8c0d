"""The initial checkpoint of a run, which `--from` names."""

from os import PathLike

from abc_edge.errors import OptionError
from abc_edge.graph.serialization import SHIPPED_MODEL_DIRECTORY, resolve_model_path
from abc_edge.nn.abcnet.adelaidet import CREDITS, load_adelaidet
from abc_edge.nn.edge.config import DetectorConfig
from abc_edge.nn.quantization.quantizers import list_quantizers
from abc_edge.text.charsets import PRINTABLE_ASCII
from abc_edge.training.checkpoints.checkpoint import Checkpoint, Progress, load_checkpoint
from abc_edge.training.config.settings import EDGE, JOINT, ModelSettings
from abc_edge.training.engine.run_directory import RunDirectory

SHIPPED_CHECKPOINT_DIRECTORY = SHIPPED_MODEL_DIRECTORY / "checkpoints"


def load_initial_checkpoint(
    name: str | PathLike[str], preset: str = EDGE, characters: str = PRINTABLE_ASCII, order: int = 3
) -> Checkpoint:
    """Load a shipped model's checkpoint, a run's, a checkpoint file or AdelaiDet's `.pth` file.

    `preset`, `characters` and `order` apply to a `.pth` file, which does not store them.
    """
    path = resolve_model_path(name, SHIPPED_CHECKPOINT_DIRECTORY)
    if path.is_dir():
        return load_checkpoint(RunDirectory(path).checkpoint_path)
    if path.suffix.lower() not in (".pth", ".pt"):
        return load_checkpoint(path)
    if preset == EDGE:
        raise OptionError(f"{path}: AdelaiDet's checkpoints need a preset, such as totaltext_v2")
    network = load_adelaidet(path, preset, characters, order)
    bit_widths = {quantizer.bits for quantizer in list_quantizers(network)}
    progress = Progress(bits=bit_widths.pop() if len(bit_widths) == 1 else None)
    settings = ModelSettings(
        preset=preset.lower(), credits=CREDITS, detector_network=DetectorConfig(order=order)
    )
    checkpoint = Checkpoint(characters, settings, source=path)
    checkpoint.add_part(JOINT, progress, network.state_dict())
    return checkpoint
