import json
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont

from abc_edge.image.io import read_image
from tests.support.environment import SAMPLE

ESPRESSO_BOX = "700,255,935,310"


def write_sample(image_directory, label_directory, name, rows):
    for directory in (image_directory, label_directory):
        directory.mkdir(parents=True, exist_ok=True)
    shutil.copy(SAMPLE, image_directory / f"{name}.jpg")
    (label_directory / f"gt_{name}.txt").write_text(rows)


@pytest.fixture
def evaluate(cli):
    def run_eval(*arguments):
        status, output, error = cli("eval", *arguments, "--json", "--threads", 1)
        assert status == 0, error
        return json.loads(output)

    return run_eval


@pytest.fixture
def crop_directory(tmp_path):
    """Four crops, of which the label of the last has one wrong character in five."""
    font, rows = ImageFont.load_default(32), []
    for text, label in (("Market", "MARKET"), ("2048", "2048"), ("of", "of"), ("House", "Mouse")):
        image = Image.new("L", (round(font.getlength(text)) + 10, 40), 230)
        ImageDraw.Draw(image).text((5, 0), text, 20, font)
        image.save(tmp_path / f"{text}.png")
        rows.append(f"{text}.png\t{label}\n")
    (tmp_path / "labels.tsv").write_text("".join(rows))
    return tmp_path


def test_eval_prints_json_and_a_table(cli, evaluate, tmp_path):
    write_sample(tmp_path, tmp_path, "1", f"{ESPRESSO_BOX},espresso\n0,0,600,600,###\n")
    report = evaluate(tmp_path)
    assert " ".join(report) == "model pictures protocol detection end_to_end one_minus_ned"
    counts = report["end_to_end"]
    assert (counts["right"], counts["found"], counts["labelled"]) == (1, 6, 1)
    status, output, _ = cli("eval", tmp_path, "--full-lexicon")
    assert status == 0 and "28.6" in output and "with lexicon" in output


def test_eval_uses_per_image_lexicons_and_draws_the_worst_image(evaluate, tmp_path):
    (tmp_path / "strong").mkdir()
    for name, text in (("img_1", "Espresso"), ("img_2", "Expresso")):
        write_sample(tmp_path, tmp_path, name, f"{ESPRESSO_BOX},{text}\n")
        (tmp_path / f"strong/voc_{name}.txt").write_text(f'"{text}"\nother\n')
    options = ["--protocol", "ICDAR2015", "--save", tmp_path / "worst", "--worst", 1]
    report = evaluate(tmp_path, "--lexicon", tmp_path / "strong", *options)
    assert (report["end_to_end"]["right"], report["with_lexicon"]["hmean"]) == (1, 100)
    assert [path.name for path in (tmp_path / "worst").iterdir()] == ["img_2.errors.jpg"]


def test_save_replaces_a_file_only_with_overwrite(cli, evaluate, tmp_path):
    write_sample(tmp_path / "images", tmp_path / "labels", "1", "")
    output_path = tmp_path / "1.errors.jpg"
    output_path.write_bytes(b"existing")
    status, output, error = cli("eval", tmp_path, "--save", tmp_path)
    assert status != 0 and not output and "--overwrite" in error
    assert output_path.read_bytes() == b"existing"
    evaluate(tmp_path, "--save", tmp_path, "--overwrite")
    assert read_image(output_path).any()


def test_published_root_is_scored_on_its_test_subset_unless_a_split_is_given(cli, tmp_path):
    for subset, label_count in (("Train", 1), ("Test", 2)):
        directories = tmp_path / "Images" / subset, tmp_path / "txt_format" / subset
        write_sample(*directories, "1", f"{ESPRESSO_BOX},espresso\n" * label_count)
    for split, subset, label_count in (("all", "test", 2), ("validation", "train", 1)):
        status, output, error = cli("eval", tmp_path, "--json", "--split", split)
        assert status == 0 and f"only the {subset} subset" in error
        assert json.loads(output)["end_to_end"]["labelled"] == label_count


def test_word_crops_are_scored_by_word_accuracy(evaluate, crop_directory):
    expected = {"model": "edge-w4a4", "pictures": 4, "word_accuracy": 75, "one_minus_ned": 95}
    assert evaluate(crop_directory) == evaluate(crop_directory / "labels.tsv") == expected
    assert evaluate(crop_directory, "--split", "validation")["word_accuracy"] == 100


def test_spotting_options_are_rejected_for_word_crops(cli, crop_directory):
    status, _, error = cli("eval", crop_directory, "--full-lexicon")
    assert status != 0 and "--full-lexicon does not apply" in error


def test_unknown_protocol_is_rejected(cli, tmp_path):
    status, _, error = cli("eval", tmp_path, "--protocol", "coco")
    assert status != 0 and "must be one of total-text, ctw1500, icdar2015, got 'coco'" in error
