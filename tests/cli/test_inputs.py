import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.clips import write_clip
from tests.support.environment import require_module
from tests.support.images import render_page, write_pages


@pytest.fixture
def directory(tmp_path):
    """Two images, among files that must be skipped without a message."""
    for name in ("a.jpg", "B.JPG"):
        render_page("OPEN").save(tmp_path / name)
    for name in ("a.txt", "labels.json", "._a.jpg", ".DS_Store", "Thumbs.db", "a.XMP"):
        (tmp_path / name).write_text("not an image")
    (tmp_path / ".git").mkdir()
    return tmp_path


def get_texts_by_file(out):
    texts = {}
    for record in map(json.loads, out.splitlines()):
        texts.setdefault(Path(record["source"]).name, set()).update(
            word["text"] for word in record["words"]
        )
    return texts


def test_directory_gives_every_image_and_video_in_name_order(cli, directory):
    require_module("pillow_heif").register_heif_opener()
    for name in ("c.avif", "d.gif", "e.HEIC"):
        render_page("OPEN").save(directory / name)
    render_page("OPEN").save(directory / "f", "JPEG")
    write_clip(directory / "g.mp4", [np.asarray(render_page("OPEN"))] * 4)
    status, out, err = cli("spot", directory, "--json")
    names = ["B.JPG", "a.jpg", "c.avif", "d.gif", "e.HEIC", "f", "g.mp4"]
    assert (status, err) == (0, "")
    assert list(get_texts_by_file(out).items()) == [(name, {"OPEN"}) for name in names]


def test_gif_is_a_video_only_if_it_is_animated(cli, tmp_path):
    write_pages(tmp_path / "animated.gif", duration=1000)
    render_page("OPEN").save(tmp_path / "still.gif")
    status, out, _ = cli("spot", tmp_path, "--json")
    assert status == 0
    assert [json.loads(line)["frame"] for line in out.splitlines()] == [0, 1, 2, None]


@pytest.mark.parametrize(
    ("name", "expected_status"),
    [("c.CR3", 1), ("c.dng", 1), ("c.jxl", 1), ("c.pdf", 1), ("c.zip", 0), ("c", 0)],
)
def test_skipped_file_is_named(cli, directory, name, expected_status):
    (directory / name).write_bytes(bytes(100))
    status, out, err = cli("spot", directory, "--json")
    assert status == expected_status and list(get_texts_by_file(out)) == ["B.JPG", "a.jpg"]
    assert err.count("\n") == 1 and f"{directory / name}: not read" in err


def test_subdirectory_is_named(cli, directory):
    (directory / "2024").mkdir()
    status, _, err = cli("spot", directory)
    assert status == 0 and "2024: not read: subdirectories are not searched" in err


def test_invalid_file_is_named_and_the_others_are_read(cli, directory):
    (directory / "a-\x1b[2J.png").write_text("not an image")
    status, out, err = cli("spot", directory, directory / "absent.jpg", "--json")
    assert status == 1 and list(get_texts_by_file(out)) == ["B.JPG", "a.jpg"]
    assert "a-\\x1b[2J.png: not a JPEG" in err and "absent.jpg: No such file" in err


def test_verify_reads_pages_and_videos(cli, tmp_path):
    write_pages(tmp_path / "scan.tif")
    write_clip(tmp_path / "clip.mp4", [np.asarray(render_page("OPEN"))] * 2)
    status, out, _ = cli("verify", tmp_path, "--backend", "native", "--size", 160, "--json")
    assert status == 0 and json.loads(out)["backends"][0]["words"] == 5
