import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from abc_edge import BackendError, ImageError, OptionError, Spotter
from abc_edge.datasets.loading import load_dataset
from abc_edge.evaluation.scoring import score_dataset
from tests.support.environment import SAMPLE, SAMPLE_TEXTS, STORED, get_texts


def to_dicts(words):
    return [word.to_dict() for word in words]


def find_word(words, text):
    return next(word for word in words if word.text == text)


def test_sample_words_have_expected_texts_and_outlines(spotter, sample):
    words = spotter(sample)
    assert get_texts(words) == SAMPLE_TEXTS
    for word in words:
        assert 0 < word.score <= 1 and 0 < word.detection_score <= 1
        assert word.bezier.shape == (8, 2) and len(word.character_scores) == len(word.text)
        np.testing.assert_allclose(word.polygon[[0, -1]], word.bezier[[0, -1]])
    # It is rendered around (310, 300) at a radius of 192.
    arched = find_word(words, "HARBOUR").polygon
    top, bottom = np.split(np.hypot(*(arched - (310, 300)).T), 2)
    assert (top > 205).all() and (top < 245).all() and (bottom > 140).all() and (bottom < 180).all()
    assert arched[0, 0] < 310 < arched[9, 0]


@pytest.mark.parametrize("scale", [0.4, 3.3])
def test_coordinates_scale_with_the_image(spotter, sample, scale):
    scaled = spotter(cv2.resize(sample, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    expected = find_word(spotter(sample), "Espresso").polygon
    np.testing.assert_allclose(find_word(scaled, "Espresso").polygon / scale, expected, atol=6)


def test_word_that_fills_the_image_is_read(spotter, sample):
    assert get_texts(spotter(cv2.resize(sample[240:322, 685:950], None, fx=5, fy=5))) == [
        "Espresso"
    ]


def test_upside_down_outline_follows_reading_direction(spotter, sample):
    outline = find_word(spotter(sample[::-1, ::-1]), "Espresso").bezier
    assert outline[0, 0] > outline[3, 0] and outline[0, 1] > outline[7, 1]


def test_memory_layouts_give_identical_words(spotter, sample):
    expected = to_dicts(spotter(sample))
    rgb = np.ascontiguousarray(sample[..., ::-1])
    for image in (
        SAMPLE,
        str(SAMPLE),
        rgb[..., ::-1],
        np.asfortranarray(sample),
        sample.repeat(2, 1)[:, ::2],
        np.ascontiguousarray(sample[::-1])[::-1],
        cv2.cvtColor(sample, cv2.COLOR_BGR2BGRA),
        np.dstack([sample, np.zeros_like(sample[..., 0])]),
    ):
        assert to_dicts(spotter(image)) == expected
    assert to_dicts(spotter(rgb, color="rgb")) == expected


def test_gray_and_nv12_images_are_read(spotter, sample):
    gray = cv2.cvtColor(sample, cv2.COLOR_BGR2GRAY)
    luma, chroma = np.split(cv2.cvtColor(sample, cv2.COLOR_BGR2YUV_I420), [len(sample)])
    nv12 = np.vstack([luma, chroma.reshape(2, -1).T.reshape(chroma.shape)])
    for words in (spotter(gray), spotter(gray[..., None]), spotter(nv12, color="nv12")):
        assert get_texts(words) == SAMPLE_TEXTS


@pytest.mark.parametrize(
    "shape", [(480, 640, 3), (1, 1, 3), (3, 9000, 3), (9000, 3), (5, 70_000), (40, 40)]
)
@pytest.mark.parametrize("value", [0, 128, 255, None])
def test_image_without_text_gives_no_words(spotter, shape, value):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert spotter(noise if value is None else np.full(shape, value, np.uint8)) == []


@pytest.mark.parametrize(
    ("image", "actual"),
    [
        (np.zeros((9, 9, 3), np.float32), r"uint8.*got float32"),
        (np.zeros((3, 9, 9), np.uint8), r"got uint8 of shape \(3, 9, 9\)"),
        (np.zeros((0, 9, 3), np.uint8), r"shape \(0, 9, 3\)"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "150,000,000 pixels"),
        (None, "got NoneType"),
    ],
)
def test_invalid_image_error_describes_the_input(spotter, image, actual):
    with pytest.raises(ImageError, match=actual):
        spotter(image)


@pytest.mark.parametrize(
    "option",
    [
        {"threads": 0},
        {"size": 10**6},
        {"size": 640.5},
        {"min_score": 50},
        {"allow": "\u0416"},
        {"lexicon": "word"},
    ],
)
def test_invalid_option_error_names_the_option(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        Spotter(**option)


def test_unknown_backend_or_kernel_raises(monkeypatch, spotter):
    assert spotter.backend == "native"
    with pytest.raises(BackendError, match="no backend 'npu'"):
        Spotter(backend="npu")
    monkeypatch.setenv("ABC_EDGE_KERNEL", "sparc")
    with pytest.raises(BackendError, match="sparc"):
        Spotter()


def test_native_backend_agrees_with_reference(sample):
    native, reference = (
        Spotter(backend=name, size=320)(sample) for name in ("native", "reference")
    )
    assert len(native) > 5 and get_texts(native) == get_texts(reference)
    for word in native:
        assert np.array_equal(word.bezier, find_word(reference, word.text).bezier)


def test_crop_rectifies_a_curved_word(spotter, sample):
    crop = find_word(spotter(sample), "COFFEE").crop(sample, height=64, margin=0.2)
    assert crop.dtype == np.uint8 and crop.shape[::2] == (64, 3)
    (word,) = spotter(crop)
    assert word.text == "COFFEE" and np.ptp(word.polygon[:10, 1]) < 10


def test_concurrent_calls_match_serial_calls(spotter, sample):
    images = [sample, sample[:400], sample[:, 500:], sample[::2, ::2]] * 4
    expected = [to_dicts(Spotter(threads=1)(image)) for image in images[:4]] * 4
    with ThreadPoolExecutor(4) as executor:
        assert [to_dicts(words) for words in executor.map(spotter, images)] == expected


@pytest.mark.own_process
def test_forked_child_can_call_and_close(sample):
    spotter = Spotter(threads=2)
    spotter(sample)

    def run_child():
        with spotter:
            assert get_texts(spotter(sample)) == SAMPLE_TEXTS

    process = multiprocessing.get_context("fork").Process(target=run_child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_closed_spotter_raises(sample):
    with Spotter() as spotter:
        pass
    with pytest.raises(BackendError, match="closed"):
        spotter(sample)


@pytest.mark.own_process
def test_spotting_does_not_import_torch():
    program = (
        "import sys, abc_edge.cli; abc_edge.Spotter()(sys.argv[1]); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, SAMPLE]) == b"False\n"


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("model", "directory", "split", "min_hmean"),
    [
        ("edge-w4a4", "total-text/train", "validation", 66),
        ("edge-w4a4", "icdar2003/validation", "all", 74),
        ("edge-w1a1", "total-text/train", "validation", 65),
        ("edge-w1a1", "icdar2003/validation", "all", 70),
    ],
)
def test_accuracy_on_real_photos_exceeds_minimum(model, shared, directory, split, min_hmean):
    dataset = load_dataset(shared / "data" / directory, split)
    assert score_dataset(Spotter(model), dataset).end_to_end.hmean > min_hmean


@pytest.mark.unsanitized
def test_stored_model_keeps_its_accuracy_in_the_line_pipeline(shared):
    dataset = load_dataset(shared / "data/total-text/train", "validation")
    spotter = Spotter(STORED / "model-3.safetensors")
    assert score_dataset(spotter, dataset).end_to_end.hmean > 68
