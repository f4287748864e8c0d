"""`abc-edge train DATASET` and `fine_tune`, from the shipped model."""

import json

import cv2
import pytest
import torch

from abc_edge import Spotter
from abc_edge.datasets.loading import load_dataset
from abc_edge.graph.serialization import resolve_model_path
from abc_edge.image.io import read_image
from abc_edge.training import FineTuneOptions, fine_tune
from abc_edge.training.checkpoints.initial import load_initial_checkpoint
from abc_edge.training.data import labels
from tests.support.environment import SAMPLE, get_texts
from tests.support.text_images import render_texts
from tests.support.training import SAMPLE_LABELS, write_scenes

pytestmark = pytest.mark.unsanitized
NEW_WORD = "Espre\u0283\u025b"


@pytest.fixture
def photos(tmp_path):
    """The sample, with one label that has two characters outside the shipped alphabet."""
    return write_scenes(tmp_path / "photos", SAMPLE_LABELS.replace("Espresso", NEW_WORD))


def test_new_characters_are_learned_and_results_written(cli, photos, run_directory, tmp_path):
    command = "train", photos, "--run", run_directory, "--steps", 60
    status, out, _ = cli(*command)
    assert status == 0 and "an alphabet of 279" in out and "before training" in out
    spotter = Spotter(run_directory / "model.safetensors")
    assert spotter.model.alphabet.endswith("\ufffd\u025b\u0283")
    assert "Total-Text" in spotter.model.credits
    assert {getattr(node, "bits", 8) for node in spotter.model.recognizer} == {4, 8}
    assert {NEW_WORD, "Since"} <= set(get_texts(spotter(SAMPLE)))
    scores = json.loads((run_directory / "validation.json").read_text())
    assert (
        list(scores["trained"])
        == list(scores["before"])
        == ["pictures", "new_texts", "detection", "end_to_end"]
    )
    assert scores["trained"]["new_texts"] == 0 and "texts are all in training" in out
    assert read_image(run_directory / "progress.png").std() > 0
    status, out, _ = cli(*command)
    assert status == 0 and "was already trained" in out

    options = ["--from", run_directory, "--run", tmp_path / "next", "--steps", 2, "--bits", 1]
    assert cli("train", photos, *options)[0] == 0
    assert load_initial_checkpoint(tmp_path / "next").progress["detector"].bits == 1


def test_validation_ignores_the_texts_of_training(tmp_path, run_directory):
    scenes = write_scenes(tmp_path / "scenes")
    (scenes / "b.txt").write_text(SAMPLE_LABELS.splitlines()[0])
    result = fine_tune(scenes, run_directory, options=FineTuneOptions(steps=1))
    assert result.scores["new_texts"] == result.initial_scores["new_texts"] == 2


def test_labels_are_parsed_once(tmp_path, run_directory, monkeypatch):
    calls = []
    monkeypatch.setattr(labels, "load_dataset", lambda *a: calls.append(a) or load_dataset(*a))
    scenes = write_scenes(tmp_path / "scenes")
    result = fine_tune(scenes, run_directory, options=FineTuneOptions(steps=1))
    assert len(calls) == 1 and result.scores["pictures"] == 1


@pytest.mark.parametrize("name", ["", "labels.tsv"])
def test_word_crops_alone_leave_the_detector_unchanged(cli, font, tmp_path, name):
    for stem, text in ("a", "KT-482"), ("b", "AM 735"):
        cv2.imwrite(str(tmp_path / f"{stem}.png"), render_texts((200, 56), 44, (text, (100, 28))))
    (tmp_path / "labels.tsv").write_text("a.png\tKT482\nb.png\tAM735\n")
    options = "--run", tmp_path / "run", "--steps", 2, "--fonts", font
    status, out, _ = cli("train", tmp_path / name, *options)
    assert status == 0 and "word accuracy 100.0 (before training, 100.0)" in out
    assert "1 labels whose text is not in training" in out
    before, after = (load_initial_checkpoint(n).tensors for n in ("edge-w4a4", tmp_path / "run"))
    changed = [key for key in before if not torch.allclose(before[key], after[key], atol=1e-5)]
    assert {key.split(".")[0] for key in changed} == {"recogniser"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", resolve_model_path("edge-w4a4")], "name its run"),
        (["--preset", "totaltext_v2"], "needs --from"),
        (["--words", SAMPLE], "needs --fonts"),
        (["--bits", 5], "--bits must be"),
        (["absent"], "absent: no such"),
    ],
)
def test_invalid_option_is_named_and_creates_no_run(cli, photos, run_directory, options, message):
    status, _, err = cli("train", photos, "--run", run_directory, *options)
    assert status == 1 and message in err and not run_directory.exists()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_new_characters_are_learned_on_a_gpu(cli, photos, run_directory):
    status, out, _ = cli("train", photos, "--run", run_directory, "--steps", 60)
    assert status == 0 and "on cuda" in out
    assert NEW_WORD in get_texts(Spotter(run_directory / "model.safetensors")(SAMPLE))
