import pytest
from PIL import Image

from abc_edge import DataError
from abc_edge.datasets.loading import load_dataset
from tests.datasets.samples import FILES, format_rows, load_texts, write_dataset, write_sample

RECORD = "x: [[5 60 60 5]], y: [[60 60 75 75]], ornt: [u'h'], transcriptions: [u'{}']"
ROW = "\ufeff5,60,60,60,60,75,5,75,{}\r\n"
ICDAR_TRAIN = ("ch4_training_images", "ch4_training_localization_transcription_gt")
# The image and label directories of the training and test subsets, the prefix and the content.
LAYOUTS = [
    (("Images/Train", "txt_format/Train"), ("Images/Test", "txt_format/Test"), "poly_gt_", RECORD),
    (
        ("images/train", "Groundtruth/Polygon/Train"),
        ("images/test", "Groundtruth/Polygon/Test"),
        "poly_gt_",
        RECORD,
    ),
    (ICDAR_TRAIN, ("ch4_test_images", "Challenge4_Test_Task1_GT"), "gt_", ROW),
    (ICDAR_TRAIN, ("ch4_test_images", "Challenge4_Test_Task4_GT"), "gt_", ROW),
]


def write_subset(root, directories, prefix, content):
    images, labels = directories
    write_sample(root / images / "img_1.JPG", root / labels / f"{prefix}img_1.txt", content)


@pytest.mark.parametrize(("train", "test", "prefix", "template"), LAYOUTS)
def test_published_subsets_are_read_separately(tmp_path, caplog, train, test, prefix, template):
    write_subset(tmp_path, train, prefix, template.format("train"))
    assert load_texts(tmp_path) == ["train"]
    write_subset(tmp_path, test, prefix, template.format("test"))
    for expected, directories in (("train", train), ("test", test)):
        for directory in directories:
            assert load_texts(tmp_path / directory) == [expected]
    assert not caplog.records

    assert load_texts(tmp_path) == ["train"]
    assert load_texts(tmp_path, default_subset="test") == ["test"]
    assert "only the train subset" in caplog.messages[0]
    assert "only the test subset" in caplog.messages[1]


def test_root_without_the_default_subset_logs_a_warning(tmp_path, caplog):
    write_subset(tmp_path, ICDAR_TRAIN, "gt_", ROW.format("train"))
    assert load_texts(tmp_path, default_subset="test") == ["train"]
    assert "only the train subset" in caplog.text


def test_root_with_two_datasets_is_rejected(tmp_path):
    for train, _, prefix, template in LAYOUTS[::2]:
        write_subset(tmp_path, train, prefix, template.format("train"))
    with pytest.raises(DataError, match=r"several datasets.*Train or .*ch4_training_images"):
        load_dataset(tmp_path)


def test_matlab_labels_are_rejected_unless_text_labels_exist(tmp_path):
    matlab_path = tmp_path / "Groundtruth/Polygon/Train/poly_gt_img_1.mat"
    write_sample(tmp_path / "Images/Train/img_1.JPG", matlab_path, "MATLAB 5.0 MAT-file")
    with pytest.raises(DataError, match="use the txt_format labels"):
        load_dataset(tmp_path)
    write_subset(tmp_path, LAYOUTS[0][0], "poly_gt_", RECORD.format("train"))
    assert load_texts(tmp_path) == ["train"]


def test_two_label_files_for_one_image_are_rejected(tmp_path):
    write_dataset(tmp_path, "7.txt", format_rows())
    write_dataset(tmp_path, "7.json", FILES["7.json"])
    with pytest.raises(DataError, match=r"both 7\.json and 7\.txt"):
        load_dataset(tmp_path)


def test_image_without_a_label_file_is_rejected(tmp_path):
    write_dataset(tmp_path, "7.txt", format_rows())
    Image.new("RGB", (8, 8)).save(tmp_path / "8.png")
    with pytest.raises(DataError, match=r"8\.png: its label file is missing"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_coordinates_are_checked_after_exif_rotation(tmp_path, suffix):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (30, 20)).save(tmp_path / f"1.{suffix}", exif=exif)
    (tmp_path / "1.txt").write_text("2,22,18,28,inside\n22,2,28,18,outside")
    with pytest.raises(DataError, match="'outside' is outside the image of 20x30"):
        load_dataset(tmp_path)


def test_validation_split_is_every_tenth_image(shared):
    all_paths, train_paths, validation_paths = (
        [sample.image_path for sample in load_dataset(shared / "data/icdar2003/validation", split)]
        for split in ("all", "train", "validation")
    )
    assert validation_paths == sorted(all_paths)[::10]
    assert sorted(train_paths + validation_paths) == all_paths


@pytest.mark.parametrize(
    ("name", "image_count"),
    [("mlt2017/train", 1439), ("meters/validation", 89), ("plates/validation", 112)],
)
def test_reference_datasets_load(shared, name, image_count):
    assert len(load_dataset(shared / "data" / name, "validation")) == -(-image_count // 10)
