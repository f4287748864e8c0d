"""The standalone ONNX graph: its stages against the package's, and the whole against `Spotter`."""

import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given, settings

from abc_edge.bezier import fit_box
from abc_edge.bezier.overlap import compute_polygon_iou, group_by_overlap
from abc_edge.compiler.onnx.builder import GraphBuilder, make_value_info
from abc_edge.compiler.onnx.standalone import build_standalone_graph
from abc_edge.compiler.onnx.standalone.decoding import add_decoding, add_embedded_classes
from abc_edge.compiler.onnx.standalone.geometry import OutlineBuilder
from abc_edge.compiler.onnx.standalone.recognition import add_crop, add_scores
from abc_edge.export.artifacts import STANDALONE_FILE, export_model
from abc_edge.export.standalone import StandaloneReader
from abc_edge.runtime.backends.onnx_runtime import create_session, run_session
from abc_edge.runtime.decoding.decoder import CtcDecoder
from tests.runtime.backends.color_model import make_color_model
from tests.support import rescoring
from tests.support.class_embeddings import (
    ALPHABET,
    compute_dense_logits,
    make_embeddings,
    make_outputs,
)
from tests.support.environment import ROOT
from tests.support.random_networks import seeds

pytestmark = pytest.mark.unsanitized
TEXTS = ["HOTEL", "Market", "2048"]


@pytest.fixture(scope="module")
def graph_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("standalone") / "onnx"
    export_model("edge-w4a4", "onnx", directory)
    return directory / STANDALONE_FILE


@pytest.fixture(scope="module")
def read_words(graph_path):
    return StandaloneReader(graph_path.read_bytes())


def render_texts(width=640, height=400):
    image = np.full((400, 640, 3), (235, 225, 215), np.uint8)
    for row, text in enumerate(TEXTS):
        origin = 60 + 90 * row, 100 + 120 * row
        cv2.putText(image, text, origin, cv2.FONT_HERSHEY_DUPLEX, 2, (90, 20, 20), 4, cv2.LINE_AA)
    return cv2.resize(image, (width, height))


def run_stage(add_outputs, **inputs):
    """Run the tensors that `add_outputs(graph)` returns, as float32."""
    graph = GraphBuilder()
    names = [graph.add_op("Cast", name, to=onnx.TensorProto.FLOAT) for name in add_outputs(graph)]
    outputs = {name: make_value_info(f"y{i}", "float32", None) for i, name in enumerate(names)}
    declarations = [make_value_info(name, "float32", x.shape) for name, x in inputs.items()]
    session = create_session(graph.build_named_model(declarations, outputs).SerializeToString(), 1)
    return run_session(session, *(x.astype(np.float32) for x in inputs.values()))


def test_graph_has_standard_operators_named_tensors_and_the_alphabet(graph_path, spotter):
    model = onnx.load(graph_path)
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    shapes = {
        x.name: [axis.dim_param or axis.dim_value for axis in x.type.tensor_type.shape.dim]
        for x in (*model.graph.input, *model.graph.output)
    }
    assert shapes == {
        "image": ["height", "width", 3],
        "curves": ["words", 8, 2],
        "character_ids": ["words", "characters"],
        "scores": ["words"],
    }
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert json.loads(metadata["alphabet"]) == list(spotter.model.alphabet)


@pytest.mark.parametrize(
    "image", [render_texts(), render_texts(3001, 1877), render_texts()[::-1, ::-1]], ids="abc"
)
def test_words_match_spotter(read_words, spotter, image):
    actual, expected = (
        sorted(words, key=lambda word: word.text) for words in (read_words(image), spotter(image))
    )
    assert [word.text for word in actual] == [word.text for word in expected] == sorted(TEXTS)
    iou = compute_polygon_iou(*([word.polygon for word in words] for words in (actual, expected)))
    assert np.diag(iou).min() > 0.7
    np.testing.assert_allclose([w.score for w in actual], [w.score for w in expected], atol=0.15)


def test_limited_enlargement_equals_the_size_that_the_package_computes(spotter):
    image, limited = render_texts(320, 200), spotter.model.detection.replace(max_enlarged_area=0.2)
    fixed = limited.replace(max_enlarged_area=None, size=limited.compute_input_size(200, 320))
    graphs = (build_standalone_graph(replace(spotter.model, detection=c)) for c in (limited, fixed))
    actual, expected = (
        [word.polygon for word in StandaloneReader(graph.SerializeToString())(image)]
        for graph in graphs
    )
    assert len(actual) == len(TEXTS)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (5, 3000), (700, 9), (90, 120)])
def test_image_without_text_gives_no_words(read_words, size):
    assert read_words(np.full((*size, 3), 200, np.uint8)) == []


@pytest.mark.own_process
def test_demo_needs_neither_abc_edge_nor_onnx(graph_path, tmp_path):
    cv2.imwrite(str(tmp_path / "sign.png"), render_texts())
    program = (
        "import runpy, sys\n"
        "sys.modules.update(abc_edge=None, onnx=None, cv2=None)\n"
        "runpy.run_path(sys.argv.pop(1))"
    )
    arguments = ROOT / "demos/onnx_standalone.py", graph_path, tmp_path / "sign.png"
    lines = subprocess.check_output([sys.executable, "-c", program, *arguments]).splitlines()
    words = list(map(json.loads, lines))
    assert sorted(word["text"] for word in words) == sorted(TEXTS)
    assert [w["score"] for w in words] == sorted((w["score"] for w in words), reverse=True)


def test_color_model_that_detects_in_every_cell_runs():
    model = make_color_model()
    head = model.detector[-1]
    prediction = np.float32([3, 0, *fit_box(-3, -1, 3, 1).ravel()])
    head = head.replace(multipliers=0 * head.multipliers, offsets=prediction)
    model = replace(
        model,
        detector=(*model.detector[:-1], head),
        detection=model.detection.with_size(64),
        recognition=model.recognition.replace(min_score=0.0, flip_threshold=0.0),
    )
    read_words = StandaloneReader(build_standalone_graph(model).SerializeToString())
    words = read_words(render_texts(64, 32))
    assert words and set("".join(word.text for word in words)) <= set(model.alphabet)


@pytest.mark.parametrize("box", [(70, 40, 160, 58), (-20, -9, 90, 30), (130, 70, 330, 170)])
def test_color_crop_from_a_region_matches_the_native_sampler(box):
    model, outline = make_color_model(), fit_box(*box)[None]
    noise = np.random.default_rng(0).integers(0, 256, (48, 80, 3), np.uint8)
    image = cv2.resize(noise, (320, 192))

    def add_outputs(graph):
        pixels = graph.add_op("Cast", "image", to=onnx.TensorProto.UINT8)
        return [add_crop(OutlineBuilder(graph, 3), model, pixels, "outline")]

    (width,) = model.recognition.select_crop_widths(outline)
    (actual,) = run_stage(add_outputs, image=image[None], outline=outline)
    np.testing.assert_allclose(actual, model.sampler.sample(image, outline, width), atol=0.2)


@settings(max_examples=20)
@given(seeds)
def test_decoding_and_scores_match_the_package(spotter, seed):
    rng, alphabet = np.random.default_rng(seed), " aAb7"
    path = rng.choice(6, 24, p=[0.1, 0.15, 0.1, 0.1, 0.1, 0.45])
    logits = (rng.normal(0, 0.7, (24, 6)) + 7 * np.eye(6)[path]).astype(np.float32)
    config = spotter.model.recognition.replace(calibration=(-1, 1, 0.8, 0.5, 0.3, -0.2))
    model = SimpleNamespace(alphabet=alphabet, recognition=config)

    def add_outputs(graph):
        words = add_decoding(graph, "logits", alphabet, True)
        return words.character_ids, words.confidences, add_scores(graph, model, "score", words)

    ids, confidences, scores = run_stage(add_outputs, logits=logits, score=np.array([0.7]))
    is_word = ids[:, 0] >= 0
    texts = ["".join(alphabet[int(i)] for i in row if i >= 0) for row in ids[is_word]]
    parts = np.split(np.arange(24), np.flatnonzero(path == 0))
    items = [CtcDecoder(alphabet)(logits[steps[path[steps] != 0]]) for steps in parts]
    items = [item for item in items if item.text]
    assert [text.lower() for text in texts] == [item.text.lower() for item in items]
    np.testing.assert_allclose(confidences[is_word], [item.confidence for item in items], 1e-3)
    expected = config.compute_scores(np.full(len(texts), 0.7), confidences[is_word], texts)
    np.testing.assert_allclose(scores[is_word], expected, 1e-3)


@pytest.mark.parametrize(
    "steps",
    [
        ("do Kin", {"c": 0.6, "G": 0.4}, "dom"),
        ("kin", {"c": 0.45, "g": 0.55}, ". do"),
        ("kin", {"c": 0.6, "g": 0.4}, "dom0"),
        ("北", {"哀": 0.7, "京": 0.3}, "0"),
        ("___",),
    ],
)
def test_rescoring_of_one_uncertain_letter_matches_the_package(steps):
    alphabet, logits = rescoring.ALPHABET, rescoring.make_logits(*steps)

    def add_outputs(graph):
        words = add_decoding(graph, "logits", alphabet, True, rescoring.MODEL)
        return words.character_ids, words.confidences

    ids, confidences = run_stage(add_outputs, logits=logits)
    is_word, expected = (
        ids[:, 0] >= 0,
        [item for item, *_ in rescoring.DECODER.decode_words(logits)],
    )
    texts = ["".join(alphabet[int(i)] for i in row if i >= 0) for row in ids[is_word]]
    assert texts == [item.text for item in expected]
    np.testing.assert_allclose(confidences[is_word], [item.confidence for item in expected], 0.01)


def test_embedded_classes_expand_to_the_dense_logits():
    rng = np.random.default_rng(0)
    embeddings = make_embeddings(rng)
    outputs = make_outputs("中_a\ufffd 行", embeddings, rng)
    (logits,) = run_stage(
        lambda graph: [add_embedded_classes(graph, "outputs", ALPHABET, embeddings)],
        outputs=outputs,
    )
    actual = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    np.testing.assert_allclose(actual, compute_dense_logits(outputs, embeddings), atol=1e-4)


@settings(max_examples=10)
@given(seeds)
def test_clusters_of_slanted_curved_lines_match_exact_polygon_overlap(seed):
    rng = np.random.default_rng(seed)
    # The lines' bounding boxes overlap, and the lines do not.
    lines = np.array([fit_box(0, 24 * row, 200, 24 * row + 20) for row in range(4)])
    lines[:, [1, 2, 5, 6], 1] += rng.uniform(-40, 40)
    rotation = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2]
    outlines = lines[rng.integers(0, 4, 20)] @ rotation + rng.normal(0, 1, (20, 8, 2))

    def add_outputs(graph):
        count = graph.add_op("Shape", "outlines", end=1)
        return [OutlineBuilder(graph, 3).add_clustering("outlines", 0.5, count, False)]

    assert np.array_equal(
        run_stage(add_outputs, outlines=outlines)[0], group_by_overlap(outlines, 0.5)
    )
