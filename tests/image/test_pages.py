import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, TiffImagePlugin

from abc_edge import ImageError
from abc_edge.image import decoding
from abc_edge.image.io import count_pages, read_image, read_image_size, read_pages
from tests.support.environment import get_texts, require_module
from tests.support.images import PAGE_TEXTS, render_page, write_pages

pytestmark = pytest.mark.unsanitized
Tag = ExifTags.Base


def read_page_texts(spotter, path):
    return [text for page in read_pages(path) for text in get_texts(spotter(page.image))]


def write_tiff(path, pages):
    """Write `pages`, each an image and its tags."""
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for image, tags in pages:
            image.save(file, "TIFF", tiffinfo=tags)
            file.newFrame()
    return path


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp", ".avif", ".gif", ".heic"])
def test_every_page_is_read(spotter, tmp_path, suffix):
    if suffix == ".heic":
        require_module("pillow_heif").register_heif_opener()
    path = write_pages(tmp_path / f"pages{suffix}")
    assert read_page_texts(spotter, path) == PAGE_TEXTS
    assert count_pages(path) == 3


def test_primary_heic_image_is_the_first_page(spotter, tmp_path):
    require_module("pillow_heif").register_heif_opener()
    path = write_pages(tmp_path / "pages.heic", primary_index=1)
    assert read_page_texts(spotter, path) == ["SECOND", "FIRST", "THIRD"]


def test_spotter_warns_that_later_pages_are_not_read(spotter, tmp_path, caplog):
    assert get_texts(spotter(write_pages(tmp_path / "scan.tif"))) == ["FIRST"]
    assert "scan.tif: only the first of its 3 pages" in caplog.text


def test_jpeg_preview_is_not_a_page(spotter, tmp_path, caplog):
    path = write_pages(tmp_path / "phone.jpg", format="MPO")
    assert read_page_texts(spotter, path) == get_texts(spotter(path)) == ["FIRST"]
    assert not caplog.text


def test_tiff_pages_differ_in_size_and_orientation_and_skip_thumbnails(spotter, tmp_path):
    thumbnail = Image.new("RGB", (16, 8)), {Tag.NewSubfileType: 1}
    rotated = render_page("FIRST").rotate(90, expand=True), {Tag.Orientation: 6}
    gray = render_page("SECOND", (400, 200)).convert("L"), {Tag.NewSubfileType: 2}
    path = write_tiff(tmp_path / "scan.tif", [thumbnail, rotated, thumbnail, gray])
    assert read_page_texts(spotter, path) == ["FIRST", "SECOND"]
    assert [page.image.shape for page in read_pages(path)] == [(160, 320, 3), (200, 400, 3)]
    assert read_image_size(path) == (320, 160)


def test_thumbnail_of_a_raw_file_is_refused(tmp_path):
    tags = {Tag.NewSubfileType: 1, Tag.SubIFDs: 8}
    render_page("FIRST").save(tmp_path / "photo.dng", "TIFF", tiffinfo=tags)
    with pytest.raises(ImageError, match=r"photo\.dng: only its thumbnail"):
        read_image(tmp_path / "photo.dng")


def test_every_page_of_a_10_bit_color_tiff_is_read(spotter, tmp_path):
    pages = [np.asarray(render_page(text)).astype(np.uint16) * 4 for text in PAGE_TEXTS]
    cv2.imwritemulti(str(tmp_path / "scan.tif"), pages)
    assert read_page_texts(spotter, tmp_path / "scan.tif") == PAGE_TEXTS


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_truncated_tiff_yields_intact_pages_and_then_raises(tmp_path, compression):
    path = write_pages(tmp_path / "scan.tif", compression=compression)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    pages = read_pages(path)
    assert next(pages).page_index == 0
    with pytest.raises(ImageError, match=r"scan\.tif: stopped at page 2 .*damaged"):
        next(pages)


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_page_limit_is_enforced_before_decoding(tmp_path, monkeypatch, suffix):
    path = write_pages(tmp_path / f"pages{suffix}")
    monkeypatch.setattr(decoding, "MAX_PAGES", 3)
    assert count_pages(path) == 3
    monkeypatch.setattr(decoding, "MAX_PAGES", 2)
    with pytest.raises(ImageError, match="limit of 2 pages"):
        count_pages(path)


def test_pixel_limit_applies_to_later_pages(tmp_path, monkeypatch):
    path = write_tiff(tmp_path / "scan.tif", [(Image.new("L", (n, n)), {}) for n in (10, 11)])
    monkeypatch.setattr(decoding, "MAX_PIXELS", 100)
    with pytest.raises(ImageError, match="page 2 of 2: 11x11 exceeds the limit"):
        list(read_pages(path))
