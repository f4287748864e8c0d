from abc_edge.image.io import read_image
from tests.datasets.samples import WORDS, format_rows, load_texts, write_dataset


def test_labels_counts_draws_and_converts(cli, tmp_path):
    write_dataset(tmp_path, "labels/7.txt", format_rows())
    coco_path = tmp_path / "train.json"
    status, output, _ = cli("labels", tmp_path, "--coco", coco_path, "--draw", tmp_path / "drawn")
    assert status == 0
    assert "1 images, 2 labels, 1 of them illegible\n11 characters:  ',Jacefosé" in output
    assert read_image(tmp_path / "drawn/7.labels.png").any()
    assert load_texts(coco_path) == [WORDS[0][1], None]


def test_coco_never_replaces_a_file(cli, tmp_path):
    write_dataset(tmp_path, "labels/7.txt", format_rows())
    status, _, error = cli("labels", tmp_path, "--coco", tmp_path / "labels/7.txt", "--overwrite")
    assert status != 0 and "exists" in error
    assert (tmp_path / "labels/7.txt").read_text("utf-8") == format_rows()


def test_draw_replaces_a_file_only_with_overwrite(cli, tmp_path):
    write_dataset(tmp_path, "labels/7.txt", format_rows())
    output_path = tmp_path / "7.labels.png"
    output_path.write_bytes(b"existing")
    status, _, error = cli("labels", tmp_path, "--draw", tmp_path)
    assert status != 0 and "--overwrite" in error
    assert output_path.read_bytes() == b"existing"
    assert cli("labels", tmp_path, "--draw", tmp_path, "--overwrite")[0] == 0
    assert read_image(output_path).any()


def test_labels_counts_word_crops(cli, tmp_path):
    write_dataset(tmp_path, "labels.tsv", "7.png\tbaa\n")
    assert cli("labels", tmp_path)[:2] == (0, "1 legible word crops\n2 characters: ab\n")
