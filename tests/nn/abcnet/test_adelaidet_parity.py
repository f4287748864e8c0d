"""The paper's networks against AdelaiDet's outputs, in PyTorch and as imported models."""

import json
import pickle

import numpy as np
import pytest
import torch

from abc_edge import Spotter, _native
from abc_edge.bezier.sampling import select_levels
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import evaluate_node
from abc_edge.graph.model import normalize_and_pad
from abc_edge.image.io import read_image
from abc_edge.image.resizing import resize_to_fit
from abc_edge.nn.abcnet.adelaidet_keys import list_adelaidet_keys
from abc_edge.nn.abcnet.align import MIN_HEIGHTS, align_levels, bezier_align
from abc_edge.nn.abcnet.presets import PRESETS
from abc_edge.nn.layers import Conv
from abc_edge.nn.lowering.abcnet import lower_abcnet
from abc_edge.nn.precision import to_input_tensor
from abc_edge.nn.stored_names import to_stored_name
from abc_edge.runtime.backends.base import Candidates
from abc_edge.runtime.backends.native import build_program
from abc_edge.runtime.pipelines.abcnet.detection import (
    BOX,
    CENTERNESS,
    CURVES,
    SCORE,
    decode_detections,
)
from abc_edge.training.joint.loss import compute_joint_losses
from abc_edge.training.joint.targets import GroundTruth, add_detected_words, assign_targets
from tests.support.adelaidet import (
    FLOAT_PRESETS,
    QUANTIZED_PRESET,
    Reference,
    assert_words_match_adelaidet,
    count_stable_steps,
)


@pytest.fixture(scope="module", params=[*FLOAT_PRESETS, QUANTIZED_PRESET])
def reference(request, shared, tmp_path_factory):
    reference = Reference(shared, request.param, tmp_path_factory.mktemp("adelaidet"))
    yield reference
    reference.checkpoint.unlink()


def parametrize_presets(*names):
    return pytest.mark.parametrize("reference", names, indirect=True)


def make_network_input(reference):
    expected, config = reference.expected, PRESETS[reference.name].detection
    resized = resize_to_fit(
        read_image(reference.image_path), expected["min_size"], expected["max_size"]
    )
    assert np.array_equal(resized, expected["resized_bgr"])
    return normalize_and_pad([resized], config)


def capture_calls(modules):
    calls_by_name = {name: [] for name in modules}
    for name, module in modules.items():
        module.register_forward_hook(
            lambda _, x, y, name=name: calls_by_name[name].append((x[0], y))
        )
    return calls_by_name


@pytest.mark.unsanitized
@torch.no_grad()
def test_each_stage_matches_adelaidet(reference):
    network, expected = reference.load_network(), reference.expected
    preset, detector, images = (
        network.preset,
        network.detector,
        to_input_tensor(make_network_input(reference)),
    )
    is_float64 = reference.name == QUANTIZED_PRESET
    if is_float64:
        height, width = expected["resized_bgr"].shape[:2]
        mean = np.float32(preset.detection.pixel_mean).astype(np.float64)
        network, images = network.double(), images.double()
        images[0, :, :height, :width] = torch.tensor(expected["resized_bgr"] - mean).permute(
            2, 0, 1
        )
    checked_names = {"weights_crc32", "min_size", "max_size", "resized_bgr", "given_beziers"}

    def assert_matches(name, actual, tolerance):
        checked_names.add(name)
        assert np.shape(actual) == expected[name].shape, name
        tolerance = min(tolerance, 1e-3 if "boxes" in name else 1e-8) if is_float64 else tolerance
        np.testing.assert_allclose(actual, expected[name], 0, tolerance, err_msg=name)

    assert_matches("input_shape", images.shape, 0)
    assert_matches("input_sub", images[0, :, ::7, ::7], 1e-4)
    parts = {"stem": detector.backbone.stem, "stages": detector.backbone, "levels": detector.neck}
    calls_by_name = capture_calls({**parts, "tower": network.recognizer.tower})
    maps, features = detector(images)
    assert_matches("stem", calls_by_name["stem"][0][1][0, ::16, ::4, ::4], 2e-4)
    levels_by_prefix = {"res": calls_by_name["stages"][0][1], "p": calls_by_name["levels"][0][1]}
    for prefix, levels in (
        levels_by_prefix | {"coord_p": features}
        if preset.architecture == "v2"
        else levels_by_prefix
    ).items():
        for number, level in enumerate(levels, 2):
            step = {2: 4, 3: 2}.get(number, 1)
            assert_matches(
                f"{prefix}{number}", level[0, :: level.shape[1] // 16, ::step, ::step], 2e-4
            )
    for number, (cells,) in enumerate(maps, 3):
        step = 2 if number == 3 else 1
        assert_matches(f"cls_p{number}", cells[None, SCORE], 5e-4)
        assert_matches(f"ctr_p{number}", cells[None, CENTERNESS], 5e-4)
        assert_matches(f"box_p{number}", cells[BOX].relu(), 5e-4)
        assert_matches(f"bezier_p{number}", cells[CURVES, ::step, ::step], 5e-4)

    arrays = [cells[0].permute(1, 2, 0).numpy() for cells in maps]
    # Every cell is a candidate, since `select_candidates` takes no float64.
    candidates = [
        Candidates(np.argwhere(np.ones(array.shape[:2]))[:, ::-1], np.concatenate(array))
        for array in arrays
    ]
    detections = decode_detections(candidates, preset.detection)
    assert_matches("nms_scores", detections.scores, 1e-4)
    assert_matches("nms_boxes", detections.boxes, 0.02)
    assert_matches("nms_beziers", detections.outlines.reshape(-1, 16), 0.02)

    grid = preset.recognition.crop_height, preset.recognition.crop_width
    outlines = expected["given_beziers"].reshape(-1, 8, 2).astype(np.float64)
    assert_matches("given_levels", select_levels(outlines, MIN_HEIGHTS) + 2, 0)
    crops = align_levels(features, [outlines], *grid)
    logits = network.recognizer(crops)
    subsample = np.s_[:, ::64, :, :: grid[1] // 32]
    assert_matches("given_aligned", crops[subsample], 5e-4)
    assert_matches("given_tower", calls_by_name["tower"][0][1][subsample], 5e-4)
    if preset.uses_attention:
        assert_matches("given_encoded", network.recognizer.encode(crops)[:, :, ::32], 5e-4)
    assert_matches("given_logits", logits[:, :, expected["logit_classes"]], 5e-4)
    assert_matches("given_ids", logits.argmax(2), 0)
    ids = network.recognizer(align_levels(features, [detections.outlines], *grid)).argmax(2)
    for actual, expected_ids, margins in zip(
        ids, expected["nms_ids"], expected["nms_margin"], strict=True
    ):
        step_count = None if is_float64 else count_stable_steps(margins)
        assert actual[:step_count].tolist() == expected_ids[:step_count].tolist()
    checked_elsewhere = {"logit_classes", "given_margin", "nms_margin", "nms_ids"}
    assert expected.keys() - checked_names == checked_elsewhere | {
        "boxes",
        "beziers",
        "scores",
        "ids",
    }


@pytest.mark.unsanitized
@parametrize_presets(*FLOAT_PRESETS)
def test_imported_float_model_matches_adelaidet(reference, cli, tmp_path):
    alphabet, model = tmp_path / "chn_cls_list", tmp_path / "model.safetensors"
    alphabet.write_bytes(pickle.dumps(list(map(ord, reference.characters))))
    options = ["--alphabet", alphabet] if reference.name == "rects_v2" else []
    assert (
        cli("import", reference.checkpoint, "--preset", reference.name, "-o", model, *options)[0]
        == 0
    )
    size = max(reference.expected["resized_bgr"].shape)
    other_backends = (
        ["native", "reference"] if reference.name in ("totaltext_v2", "totaltext_v1_ctc") else []
    )
    for backend in ["auto", *other_backends]:
        options = ["--model", model, "--size", size, "--backend", backend, "--json"]
        status, out, err = cli("spot", reference.image_path, *options)
        assert (status, err) == (0, "")
        assert_words_match_adelaidet(reference, json.loads(out)["words"])
    assert Spotter(model).backend == "onnxruntime"
    model.unlink()


@pytest.mark.unsanitized
@parametrize_presets(QUANTIZED_PRESET)
@torch.no_grad()
def test_quantized_layers_match_on_the_integer_kernels(reference):
    """Each layer gets the float64 network's input, because one rounding difference propagates."""
    network = reference.load_network()
    model = lower_abcnet(network, "model", reference.characters, "")
    network.double()
    pool, kernel = _native.ThreadPool(2), _native.list_kernels()[0]
    convs = {name: conv for name, conv in network.named_modules() if isinstance(conv, Conv)}
    calls_by_name = capture_calls(convs | {"recognizer.attention": network.recognizer.attention})
    _, features = network.detector(to_input_tensor(make_network_input(reference)).double())
    outlines = reference.expected["given_beziers"].reshape(-1, 8, 2)
    network.recognizer(align_levels(features, [outlines], 8, 32))

    def run_node(node, x, qmax=0):
        node = node.replace(inputs=(0,))
        program = build_program((node,), nodes.TensorType(x.dtype.name, *x.shape, qmax), kernel)
        return program.run(pool, [np.ascontiguousarray(x)])[0]

    low_bit_layer_count = 0
    for name, calls in calls_by_name.items():
        part, _, path = name.partition(".")
        layer = to_stored_name(path)
        nodes_by_name = {node.name: node for node in getattr(model, part)}
        for x, y in calls:
            x, expected = (t[0].permute(1, 2, 0) if t.dim() == 4 else t[:1] for t in (x, y))
            actual = x.float().numpy()
            if f"{layer}.input" in nodes_by_name:
                quantizer = convs[name].quant_activation
                quantized = (quantizer(x) / quantizer.scale).round().numpy().astype(np.uint8)
                differences = (
                    run_node(nodes_by_name[f"{layer}.input"], actual).astype(int) - quantized
                )
                assert np.abs(differences).max() <= 1 and np.mean(differences != 0) < 1e-4, name
                actual = run_node(nodes_by_name[layer], quantized, 15)
                assert np.array_equal(actual, evaluate_node(nodes_by_name[layer], quantized)), name
                low_bit_layer_count += nodes_by_name[layer].bits == 4
            else:
                actual = run_node(nodes_by_name[layer], actual)
            if f"{layer}.norm" in nodes_by_name:
                actual = run_node(nodes_by_name[f"{layer}.norm"], actual)
            np.testing.assert_allclose(actual, expected, 0, 2e-4, err_msg=name)
    assert low_bit_layer_count == 19 + 10 + 5 * 8 + 4


@pytest.mark.unsanitized
@parametrize_presets(QUANTIZED_PRESET)
def test_imported_quantized_model_runs_natively_with_similar_outlines(reference, cli, tmp_path):
    model = tmp_path / "model.safetensors"
    assert cli("import", reference.checkpoint, "--preset", QUANTIZED_PRESET, "-o", model)[0] == 0
    assert model.stat().st_size < 20e6
    spotter = Spotter(model, size=269)
    detections = np.array([word.bezier.ravel() for word in spotter(reference.image_path)])
    distances = np.abs(detections[:, None] - reference.expected["beziers"]).mean(2).min(0)
    assert spotter.backend == "native" and np.median(distances) < 3
    assert (
        cli(
            "spot",
            reference.image_path,
            "--model",
            model,
            "--backend",
            "onnxruntime",
            "--size",
            269,
        )[0]
        == 0
    )


@pytest.mark.unsanitized
@parametrize_presets("totaltext_v2", "totaltext_v1_ctc")
def test_targets_losses_and_gradients_match_adelaidet(reference):
    network, expected = reference.load_network(), reference.load_arrays("train")
    truth = GroundTruth(
        expected["gt_boxes"], expected["gt_beziers"].reshape(-1, 8, 2), expected["gt_rec"]
    )
    images = to_input_tensor(make_network_input(reference))
    maps, _ = network.detector(images)
    targets = assign_targets([truth], [m.shape[2:] for m in maps], network.preset.detection.strides)
    assert targets.positive_indices.tolist() == expected["positive_index"].tolist()
    is_adaptive, words = network.preset.architecture == "v2", (truth.outlines, truth.class_ids)
    if is_adaptive:
        (words,) = add_detected_words([truth], maps, network.preset.detection)
    assert words[1].tolist() == expected["rec_targets"].tolist()
    np.testing.assert_allclose(words[0].reshape(-1, 16), expected["rec_beziers"], 0, 0.02)
    np.testing.assert_allclose(targets.boxes, expected["box_targets"], 0, 1e-3)
    np.testing.assert_allclose(targets.curves, expected["bezier_targets"], 0, 1e-3)

    losses = compute_joint_losses(network, images, [truth], is_adaptive)
    names = ["loss_fcos_cls", "loss_fcos_ctr", "loss_fcos_loc", "loss_fcos_bezier", "rec_loss"]
    actual = [loss.item() for loss in losses.values()]
    np.testing.assert_allclose(actual, [expected[name] for name in names], 0, 1e-3)
    sum(losses.values()).backward()
    gradients = {
        f"grad.{name}": parameter.grad[rows]
        for key, parameter in network.named_parameters()
        if key.endswith("bias") and parameter.grad is not None
        for name, rows in list_adelaidet_keys(key, network.preset)
    }
    for name in (name for name in expected if name.startswith("grad.")):
        np.testing.assert_allclose(gradients[name], expected[name], 0, 5e-3, err_msg=name)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
def test_bezier_align_and_its_gradient_match_adelaidet(shared, dtype, tolerance):
    arrays = np.load(shared / "adelaidet/bezier_align.npz")
    for i, (height, width, scale, ratio, aligned) in enumerate(arrays["cases"]):
        features = torch.tensor(arrays["input"], dtype=dtype, requires_grad=True)
        arguments = int(height), int(width), scale, int(ratio), bool(aligned)
        rois = [
            (int(roi[0]), roi[1:].reshape(1, 8, 2)) for roi in arrays["rois"].astype(np.float64)
        ]
        crops = torch.cat([bezier_align(features[n], outline, *arguments) for n, outline in rois])
        crops.backward(torch.tensor(arrays[f"grad_output_{i}"], dtype=dtype))
        np.testing.assert_allclose(crops.detach(), arrays[f"output_{i}"], 0, tolerance)
        np.testing.assert_allclose(features.grad, arrays[f"grad_input_{i}"], 0, tolerance)
        batched = bezier_align(
            features[0], np.concatenate([o for n, o in rois if n == 0]), *arguments
        )
        torch.testing.assert_close(batched, crops[[n == 0 for n, _ in rois]])
