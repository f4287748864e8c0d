import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest

from abc_edge import draw
from abc_edge.image.io import read_image
from tests.support.clips import write_clip
from tests.support.environment import SAMPLE
from tests.support.full_disk import limit_file_size
from tests.support.images import PAGE_TEXTS, render_page, write_pages

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def inputs(tmp_path):
    directory = tmp_path / "inputs"
    directory.mkdir()
    render_page("OPEN").save(directory / "a.jpg")
    write_clip(directory / "b.mp4", [np.asarray(render_page("OPEN"))] * 3)
    return directory


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_saved_image_equals_draw(cli, tmp_path, spotter, sample):
    assert cli("spot", SAMPLE, "--save", tmp_path / "new" / "out.png")[0] == 0
    assert np.array_equal(read_image(tmp_path / "new" / "out.png"), draw(sample, spotter(sample)))


def test_each_input_has_its_own_output(cli, inputs, tmp_path):
    for name in ("A.JPG", "a.avif"):
        render_page("OPEN").save(tmp_path / name)
    write_pages(tmp_path / "scan.tif", PAGE_TEXTS[:2])
    others = [tmp_path / name for name in ("A.JPG", "a.avif", "scan.tif", "inputs/b.mp4")]
    assert cli("spot", inputs, *others, "--save", tmp_path / "out")[0] == 0
    assert list_names(tmp_path / "out") == [
        "A-2.spotted.JPG",
        "a-3.spotted.jpg",
        "a.spotted.jpg",
        "b-2.spotted.mp4",
        "b.spotted.mp4",
        "scan.page1.spotted.tif",
        "scan.page2.spotted.tif",
    ]


def test_pages_saved_to_one_file_name_are_numbered(cli, spotter, tmp_path):
    status, _, err = cli("spot", write_pages(tmp_path / "a.tif"), "--save", tmp_path / "out.png")
    assert status == 0 and "out.page1.png" in err
    for number, text in enumerate(PAGE_TEXTS, 1):
        image = np.asarray(render_page(text))[..., ::-1]
        saved = read_image(tmp_path / f"out.page{number}.png")
        assert np.array_equal(saved, draw(image, spotter(image)))


def test_snapshot_url_is_saved_as_an_image(cli, inputs, tmp_path):
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=inputs)
    ) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            snapshot_status = cli("spot", f"{url}/a.jpg", "--save", tmp_path / "a.png")[0]
            video_status, _, err = cli("spot", f"{url}/b.mp4", "--save", tmp_path / "b.png")
        finally:
            server.shutdown()
    assert snapshot_status == 0 and read_image(tmp_path / "a.png").shape == (160, 320, 3)
    assert video_status == 1 and "name a video file" in err


@pytest.mark.parametrize(
    ("source", "save", "existing_name"),
    [("a.jpg", "x.png", "x.png"), ("b.mp4", "x.mp4", "x.mp4"), ("", "", "b.spotted.mp4")],
)
def test_existing_output_needs_overwrite(cli, inputs, tmp_path, source, save, existing_name):
    existing_path = tmp_path / existing_name
    existing_path.write_bytes(b"old")
    command = "spot", inputs / source, "--save", tmp_path / save
    status, out, err = cli(*command)
    assert (status, out) == (1, "") and str(existing_path) in err and "--overwrite" in err
    assert existing_path.read_bytes() == b"old"
    assert list_names(tmp_path) == sorted(["inputs", existing_name])
    assert cli(*command, "--overwrite")[0] == 0 and existing_path.stat().st_size > 1000


@pytest.mark.parametrize("name", ["a.jpg", "b.mp4"])
def test_old_output_survives_a_failed_overwrite(cli, inputs, tmp_path, name):
    (tmp_path / name).write_bytes(b"old")
    with limit_file_size(2000):
        status, _, err = cli("spot", inputs / name, "--save", tmp_path / name, "--overwrite")
    assert status == 1 and str(tmp_path / name) in err and "File too large" in err
    assert (tmp_path / name).read_bytes() == b"old"


def test_input_is_not_overwritten_under_any_name(cli, inputs, tmp_path):
    original = inputs / "a.jpg"
    content = original.read_bytes()
    (tmp_path / "soft.jpg").symlink_to(original)
    (tmp_path / "hard.jpg").hardlink_to(original)
    shutil.copy(original, inputs / "a.spotted.jpg")
    for source, save in [
        (original, original),
        (original, inputs / "new" / ".." / "a.jpg"),
        (tmp_path / "soft.jpg", original),
        (original, tmp_path / "hard.jpg"),
        (inputs, inputs),
    ]:
        status, _, err = cli("spot", source, "--save", save, "--overwrite")
        assert status == 1 and "would overwrite the input" in err
    assert original.read_bytes() == (inputs / "a.spotted.jpg").read_bytes() == content


def test_existing_file_is_found_through_a_directory_that_does_not_exist_yet(cli, inputs, tmp_path):
    (tmp_path / "x.png").write_bytes(b"old")
    status, _, err = cli("spot", inputs / "a.jpg", "--save", tmp_path / "new" / ".." / "x.png")
    assert status == 1 and "--overwrite" in err and (tmp_path / "x.png").read_bytes() == b"old"
