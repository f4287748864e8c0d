import os
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from abc_edge import ImageError
from abc_edge.image import decoding
from abc_edge.image.io import read_image, read_image_size, write_image
from tests.support.environment import SAMPLE, SAMPLE_TEXTS, get_texts, require_module
from tests.support.full_disk import limit_file_size
from tests.support.images import render_page

pytestmark = pytest.mark.unsanitized


def to_gray_uint16(image):
    return np.asarray(image.convert("L")).astype(np.uint16)


CONVERSIONS = {
    "plain.png": lambda image: image,
    "plain.bmp": lambda image: image,
    "plain.tiff": lambda image: image,
    "plain.webp": lambda image: image,
    "plain.gif": lambda image: image,
    "plain.avif": lambda image: image,
    "Straße 写真.JPEG": lambda image: image,
    "palette.png": lambda image: image.quantize(256),
    "gray.jpg": lambda image: image.convert("L"),
    "gray and alpha.png": lambda image: image.convert("LA"),
    "alpha.png": lambda image: image.convert("RGBA"),
    "cmyk.jpg": lambda image: image.convert("CMYK"),
    "cmyk.tif": lambda image: image.convert("CMYK"),
    "16 bits.png": lambda image: Image.fromarray(to_gray_uint16(image) * 257),
    "12 of 16 bits.tif": lambda image: Image.fromarray(to_gray_uint16(image) * 16),
    "float.tif": lambda image: Image.fromarray((to_gray_uint16(image) / 255).astype(np.float32)),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_format_and_mode_do_not_change_the_words(spotter, tmp_path, name):
    CONVERSIONS[name](Image.open(SAMPLE)).save(tmp_path / name)
    assert get_texts(spotter(tmp_path / name)) == SAMPLE_TEXTS


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
@pytest.mark.parametrize(("orientation", "degrees"), [(3, 180), (6, 90), (8, 270)])
def test_exif_orientation_is_applied(tmp_path, suffix, orientation, degrees):
    if suffix == ".heic":
        require_module("pillow_heif").register_heif_opener()
    exif, path, image = Image.Exif(), tmp_path / f"rotated{suffix}", render_page("Upright")
    exif[ExifTags.Base.Orientation] = orientation
    image.rotate(degrees, expand=True).save(path, exif=exif.tobytes())
    assert np.abs(read_image(path).astype(int) - np.asarray(image)[..., ::-1]).mean() < 2
    assert read_image_size(path) == image.size


def make_png_chunk(data):
    return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_16_bit_color_png_is_oriented_like_8_bit(sample, tmp_path, orientation):
    exif, images = Image.Exif(), []
    exif[ExifTags.Base.Orientation] = orientation
    chunk = make_png_chunk(b"eXIf" + exif.tobytes().removeprefix(b"Exif\0\0"))
    for samples in (sample[::8, ::8], sample[::8, ::8].astype(np.uint16) * 257):
        content = cv2.imencode(".png", samples)[1].tobytes()
        (tmp_path / "a.png").write_bytes(content[:33] + chunk + content[33:])
        images.append(read_image(tmp_path / "a.png"))
    assert np.array_equal(*images)


@pytest.mark.parametrize("color", ["black", "white"])
def test_text_in_the_alpha_channel_is_read(spotter, tmp_path, color):
    alpha = ImageOps.invert(Image.open(SAMPLE).convert("L").crop((660, 240, 1140, 320)))
    image = Image.new("RGBA", alpha.size, color)
    image.putalpha(ImageOps.autocontrast(alpha, 5))
    image.save(tmp_path / "logo.png")
    assert get_texts(spotter(tmp_path / "logo.png")) == ["$2.50", "Espresso"]


def test_heic_without_its_extra_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "photo.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    decoding._register_heif_plugin.cache_clear()
    with pytest.raises(ImageError, match=r"photo\.heic: .*install the heif extra"):
        read_image(tmp_path / "photo.heic")


def test_image_is_read_from_a_pipe(sample, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as executor:
        executor.submit((tmp_path / "pipe").write_bytes, SAMPLE.read_bytes())
        assert np.array_equal(read_image(tmp_path / "pipe"), sample)


def make_empty_png(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(make_png_chunk, (header, b"IDAT", b"IEND")))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a JPEG"),
        (SAMPLE.read_bytes()[:20_000], "damaged"),
        (b"II*\0\0\0\0\0", "damaged"),
        (b"II*\0\x08\0\0\0\x09\0", "damaged"),
        (make_empty_png(12_500, 12_500), "limit of 150,000,000 pixels"),
        (make_empty_png(10**6, 10**6), "limit of 150,000,000 pixels"),
        (None, "No such file"),
    ],
    ids=["empty", "postscript", "truncated", "no IFD", "short IFD", "large", "huge", "absent"],
)
def test_invalid_file_raises_with_path_and_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=rf"bad\.jpg: .*{cause}"):
        read_image(tmp_path / "bad.jpg")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".webp"])
def test_failed_write_names_the_cause_and_keeps_the_old_file(sample, tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    path.write_bytes(b"old")
    with pytest.raises(ImageError, match=f"out{suffix}: .*File too large"), limit_file_size(1000):
        write_image(path, sample[:200, :200])
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
