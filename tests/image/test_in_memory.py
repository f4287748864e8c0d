"""Bytes, file objects and PIL images. OpenCV's decoder is the reference."""

import io
import os

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from abc_edge import ImageError
from abc_edge.image.color import to_bgr
from abc_edge.image.io import read_pages
from tests.support.images import render_page, write_pages

pytestmark = pytest.mark.unsanitized

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
PNG = cv2.imencode(".png", PIXELS)[1].tobytes()


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO])
@pytest.mark.parametrize("color", ["bgr", "rgb"])
def test_encoded_image_is_decoded_to_bgr(wrap, color):
    assert np.array_equal(to_bgr(wrap(PNG), color), PIXELS)


def test_file_object_is_read_from_its_start_and_stays_open(tmp_path):
    with open(tmp_path / "a.png", "w+b") as file:
        file.write(PNG)
        assert np.array_equal(to_bgr(file), PIXELS) and not file.closed


def test_pipe_is_read_without_seeking():
    read_descriptor, write_descriptor = os.pipe()
    with open(write_descriptor, "wb") as file:
        file.write(PNG)
    with open(read_descriptor, "rb") as file:
        assert np.array_equal(to_bgr(file), PIXELS)


def test_pages_are_read_from_bytes(tmp_path):
    content = write_pages(tmp_path / "scan.tif").read_bytes()
    assert [page.page_index for page in read_pages(content)] == [0, 1, 2]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "RGBX", "L", "LA", "P", "CMYK", "YCbCr", "I", "F"])
def test_pil_image_of_any_mode_is_converted(mode):
    page = render_page("EXIT")
    actual = to_bgr(page.convert(mode, palette=Image.Palette.ADAPTIVE))
    expected = page.convert("L").convert("RGB") if mode in ("L", "LA", "I", "F") else page
    np.testing.assert_allclose(actual, np.asarray(expected)[..., ::-1], atol=3)


def test_exif_orientation_applies_to_bytes_but_not_to_the_pixels_of_a_pil_image():
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    render_page("EXIT").save(file, "JPEG", exif=exif)
    assert to_bgr(file.getvalue()).shape == (320, 160, 3)
    assert to_bgr(Image.open(file)).shape == (160, 320, 3)


def make_closed_file():
    with io.BytesIO(PNG) as file:
        return file


@pytest.mark.parametrize(
    ("make_image", "message"),
    [
        (bytes, "the buffer of 0 bytes: not a JPEG"),
        (PIXELS.tobytes, "the buffer of 720 bytes: not a JPEG"),
        (lambda: io.BytesIO(PNG[:400]), "the file object: the image is damaged"),
        (lambda: io.StringIO("text"), "text mode"),
        (make_closed_file, "is closed"),
        (lambda: Image.open(io.BytesIO(PNG[:400])), "the PIL image: the image is damaged"),
        (lambda: Image.new("RGB", (0, 5)), "0x5 has no pixels"),
    ],
)
def test_invalid_image_error_names_the_cause(make_image, message):
    with pytest.raises(ImageError, match=message):
        to_bgr(make_image())
