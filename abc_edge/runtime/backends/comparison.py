"""The comparison of a backend with the reference, for self-tests, exports and `verify`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from abc_edge.bezier import fit_box
from abc_edge.errors import BackendError
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import evaluate_node
from abc_edge.graph.model import DETECTOR, RECOGNIZER, Model
from abc_edge.image.resizing import Box, ResizePlan, resize_to_fit
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime.backends.base import Backend, BackendOptions
from abc_edge.runtime.backends.reference import ReferenceBackend

# The RMS error of an output, relative to its standard deviation. It allows for a GPU's TF32.
_OUTPUT_TOLERANCE = 0.02
# Relative to a float tensor's largest magnitude: a difference, and one too large for rounding.
_FLOAT_NOISE, _FLOAT_FAULT = 1e-4, 1e-2
_MAX_FLIPPED_FRACTION = 0.01
# In pixels. A probe holds every tensor of a graph at once.
_PROBE_SIZE = 256
_TEST_SIZE = 160, 90
_TEST_BOXES = [(4, 8, 90, 40), (4, 50, 120, 88), (30, 0, 150, 60)]
_TEST_RESIZE = ResizePlan(Box(3, 2, 150, 80), (90, 48), (96, 64))
_RESIZE = "resize"


class Difference(NamedTuple):
    """A tensor in which a backend differs from the reference."""

    location: str
    fraction: float
    """Of the tensor's values that differ."""
    max_error: float
    is_fault: bool
    """Whether rounding cannot explain it."""

    def __str__(self) -> str:
        cause = "a fault" if self.is_fault else "rounding"
        amount = f"{self.fraction:.4%} of values, by up to {self.max_error:.3g}"
        return f"{self.location}: {amount} ({cause})"


@dataclass(frozen=True)
class Comparison:
    output_error: float
    """The largest relative RMS error of a session's outputs."""
    probed_layer_count: int
    differences: list[Difference]
    """The layers that differ, in execution order, and then the outputs that are faulty."""

    @property
    def faults(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.is_fault]


def compare_with_reference(
    backend: Backend, model: Model, probe_image: np.ndarray | None = None
) -> Comparison:
    """Compare the outputs of a session on a generated image with the reference's.

    With a uint8 BGR `probe_image`, also compare each layer that the backend exposes. A layer is
    evaluated on the backend's own inputs, so that a difference does not propagate.
    """
    reference = ReferenceBackend(BackendOptions(model))
    layer_count, differences = 0, []
    if probe_image is not None:
        for name, x in _make_probe_inputs(reference, model, probe_image).items():
            tensors = backend.probe(name, model.graphs[name], x)
            layer_count += len(tensors)
            differences += _compare_layers(model, name, x, tensors) if tensors else []
    output_error, output_faults = _compare_outputs(backend, reference, model)
    return Comparison(output_error, layer_count, differences + output_faults)


def run_self_test(backend: Backend, model: Model) -> float:
    """Return the backend's relative output error. Raises BackendError if it is a fault."""
    comparison = compare_with_reference(backend, model)
    if comparison.faults:
        raise BackendError(
            f"{backend.description} fails its self-test at the {comparison.faults[0]}; "
            "abc-edge verify shows the first layer that differs"
        )
    return comparison.output_error


def _compare_outputs(
    backend: Backend, reference: Backend, model: Model
) -> tuple[float, list[Difference]]:
    image = make_test_image(*_TEST_SIZE, word_count=2)
    actual, expected = (_compute_outputs(each, model, image) for each in (backend, reference))
    errors = _compute_relative_errors(actual, expected)
    limits = dict.fromkeys(errors, _OUTPUT_TOLERANCE)
    if not all(error <= _OUTPUT_TOLERANCE for error in errors.values()):
        # One flipped activation propagates through a low-bit network as far as input noise does.
        noise = np.random.default_rng(0).integers(0, 4, image.shape, np.uint8)
        noisy = _compute_outputs(reference, model, image ^ noise)
        for name, error in _compute_relative_errors(noisy, expected).items():
            limits[name] += 1.5 * error
    if backend.is_exact and model.input_type.dtype == "uint8":
        limits[DETECTOR] = 0
    faults = [
        _describe_difference(f"{name} output", actual[name], expected[name])._replace(is_fault=True)
        for name, error in errors.items()
        if not error <= limits[name]
    ]
    return max(errors.values()), faults


def _compute_outputs(backend: Backend, model: Model, image: np.ndarray) -> dict[str, np.ndarray]:
    outlines = np.array([fit_box(*box, model.order) for box in _TEST_BOXES])
    widths = model.recognition.select_crop_widths(outlines).tolist()
    outputs = {}
    with backend.open_session([model.preprocess(image)]) as session:
        (x,) = session.images
        if x.dtype == np.uint8:
            outputs[_RESIZE] = session.download(session.resize(x, _TEST_RESIZE)).astype(np.float32)
        (detected,) = session.detect([x], threshold=0)
        logits = session.recognize(detected.features or [x], outlines, widths)
    # Attention feeds its argmax back, so after a near tie its later steps may validly differ.
    step_count = 1 if model.uses_attention else None
    outputs[DETECTOR] = np.concatenate([level.predictions for level in detected.candidates])
    outputs[RECOGNIZER] = np.concatenate([steps[:step_count] for steps in logits])
    return outputs


def _compute_relative_errors(
    actual: dict[str, np.ndarray], expected: dict[str, np.ndarray]
) -> dict[str, float]:
    return {
        name: float(np.sqrt(np.mean((actual[name] - values) ** 2)) / max(values.std(), 1e-6))
        if actual[name].shape == values.shape and values.size
        else np.inf
        for name, values in expected.items()
    }


def _make_probe_inputs(
    reference: Backend, model: Model, image: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the input of each graph: the image at a small size, and a crop of its center."""
    image = resize_to_fit(image, _PROBE_SIZE, _PROBE_SIZE)
    x = model.preprocess(image)
    sources = [x]
    if model.sampler.reads_features:
        with reference.open_session([x]) as session:
            sources = session.detect([x], threshold=0)[0].features
    outlines = fit_box(0.2, 0.4, 0.8, 0.6, model.order)[None] * image.shape[1::-1]
    widths = model.recognition.select_crop_widths(outlines).tolist()
    return {DETECTOR: x, RECOGNIZER: model.sampler.sample_each(sources, outlines, widths)[0]}


def _compare_layers(
    model: Model, name: str, x: np.ndarray, probed: dict[int, np.ndarray]
) -> list[Difference]:
    network, input_type, _ = model.graphs[name]
    types, input_index = nodes.infer_types(network, input_type), nodes.get_input_index(network)
    tensors, differences = probed | {input_index: x}, []
    for index, node in enumerate(network[input_index:], input_index + 1):
        expected = evaluate_node(node, *(tensors[i].astype(types[i].dtype) for i in node.inputs))
        actual = tensors.setdefault(index, expected)
        if isinstance(node, nodes.Attention):
            actual, expected = actual[:, :1], expected[:, :1]
        differences.append(_describe_difference(f"{name} {node.name}", actual, expected))
    return [difference for difference in differences if difference.fraction]


def _describe_difference(location: str, actual: np.ndarray, expected: np.ndarray) -> Difference:
    if actual.shape != expected.shape or not expected.size:
        return Difference(location, 1, np.inf, True)
    errors = np.nan_to_num(np.abs(actual.astype(float) - expected), nan=np.inf)
    if expected.dtype == np.float32:
        scale = float(np.abs(expected).max())
        fraction = np.mean(errors > _FLOAT_NOISE * scale)
        is_fault = errors.max() > _FLOAT_FAULT * scale
    else:
        fraction = np.mean(errors > 0)
        is_fault = errors.max() > 1 or fraction > _MAX_FLIPPED_FRACTION
    return Difference(location, float(fraction), float(errors.max()), bool(is_fault))
