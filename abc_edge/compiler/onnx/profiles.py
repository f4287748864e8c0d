"""TensorRT's optimization profiles: the minimum, optimal and maximum shape of each input."""

from functools import singledispatch

from abc_edge.compiler.onnx.sampling import LEVEL_COUNT
from abc_edge.graph.config import MAX_BATCH_SIZE
from abc_edge.graph.model import DETECTOR, RECOGNIZER, AbcNetModel, EdgeModel, Model
from abc_edge.image.pyramid import MAX_TILE_SIZE
from abc_edge.image.resizing import round_up

Profile = dict[str, list[list[int]]]
MAX_IMAGE_SIDE = 4608

_Range = tuple[int, int, int]
_Shapes = dict[str, dict[str, list[int | _Range]]]
_BATCH_RANGE = 1, 8, MAX_BATCH_SIZE


def make_profile(model: Model, graph_name: str) -> Profile:
    """Return the three shapes of each input of a graph, in the graph's input order."""
    return {
        name: [[side if isinstance(side, int) else side[i] for side in shape] for i in range(3)]
        for name, shape in _list_input_shapes(model)[graph_name].items()
    }


def _make_size_ranges(model: Model, height: int, width: int, max_side: int) -> list[_Range]:
    multiple = model.detection.pad_multiple
    max_side = round_up(max(width, max_side), multiple)
    return [(multiple, round_up(side, multiple), max_side) for side in (height, width)]


@singledispatch
def _list_input_shapes(model: Model) -> _Shapes:
    """Return the shapes by graph and input name. They follow from the family's preprocessing."""
    raise NotImplementedError(type(model).__name__)


@_list_input_shapes.register
def _list_edge_shapes(model: EdgeModel) -> _Shapes:
    size, widths = model.detection.size, model.recognition.crop_widths
    sides = _make_size_ranges(model, size * 3 // 4, size, MAX_TILE_SIZE)
    crop_width = widths[0], widths[(len(widths) - 1) // 2], widths[-1]
    image: list[int | _Range] = [1, (1, 720, MAX_IMAGE_SIDE), (1, 1280, MAX_IMAGE_SIDE), 3]
    channels = model.sampler.channel_count
    atlas_height = 1, 720 + LEVEL_COUNT, MAX_IMAGE_SIDE + LEVEL_COUNT
    return {
        DETECTOR: {"input": [1, *sides, 3]},
        RECOGNIZER: {"input": [_BATCH_RANGE, model.recognition.crop_height, crop_width, channels]},
        "pyramid": {"frame": image},
        "align": {
            "atlas": [1, channels, atlas_height, (1, 1920, MAX_IMAGE_SIDE * 3 // 2)],
            "boxes": [1, LEVEL_COUNT, 2, 2],
            "outlines": [_BATCH_RANGE, 2 * (model.order + 1), 2],
            "across": [(2 * crop_width[0], 2 * crop_width[1], 2 * crop_width[2])],
        },
        "rotate": {"frame": image},
        "nv12": {"frame": [3, (1, 360, MAX_IMAGE_SIDE // 2), (1, 640, MAX_IMAGE_SIDE // 2), 2]},
        "resize": {
            "frame": image,
            "xs": [(1, 640, MAX_IMAGE_SIDE)],
            "ys": [(1, 384, MAX_IMAGE_SIDE)],
            "order": [3],
        },
    }


@_list_input_shapes.register
def _list_abcnet_shapes(model: AbcNetModel) -> _Shapes:
    config, stride = model.detection, model.sampler.strides[0]
    width = min(config.short_side * 4 // 3, config.long_side)
    sides = _make_size_ranges(model, min(config.short_side, width), width, config.long_side)
    cells = [(1, -(-optimum // stride), -(-maximum // stride)) for _, optimum, maximum in sides]
    return {
        DETECTOR: {"input": [1, *sides, 3]},
        RECOGNIZER: {"input": [_BATCH_RANGE, *model.crop_type.shape]},
        "align": {
            "features": [1, *cells, model.crop_type.channels],
            "outlines": [_BATCH_RANGE, 2 * (model.order + 1), 2],
        },
    }
