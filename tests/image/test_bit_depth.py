import struct

import cv2
import numpy as np
import pytest
from PIL import ExifTags

from abc_edge.image.bit_depth import reduce_bit_depth
from abc_edge.image.io import read_image
from tests.support.environment import get_texts
from tests.support.images import render_page

pytestmark = pytest.mark.unsanitized
Tag = ExifTags.Base


def render_samples(low, high, channel_count=1, **options):
    """Return float (height, width, channel_count) with "METER" at `low`, on `high`."""
    gray = np.asarray(render_page("METER", **options).convert("L"), float)
    samples = np.interp(gray, (gray.min(), gray.max()), (low, high))
    return np.dstack([samples] * channel_count)


def write_and_spot(spotter, path, samples):
    # OpenCV's default for float color is the lossy LogLuv compression.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if path.suffix == ".tif" else []
    assert cv2.imwrite(str(path), samples, options)
    return get_texts(spotter(path))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channel_count", [3, 4])
@pytest.mark.parametrize("bit_count", [8, 10, 12, 14, 16])
def test_color_in_a_16_bit_file_keeps_its_appearance(
    sample, tmp_path, suffix, channel_count, bit_count
):
    expected = sample[::4, ::4]
    bgra = cv2.cvtColor(expected, cv2.COLOR_BGR2BGRA)[..., :channel_count]
    path = tmp_path / f"deep{suffix}"
    cv2.imwrite(str(path), np.rint(bgra * ((2**bit_count - 1) / 255)).astype(np.uint16))
    assert np.array_equal(read_image(path), expected)


def test_dim_16_bit_photo_is_not_brightened(sample):
    expected = sample // 3 + 10
    assert np.array_equal(reduce_bit_depth(expected.astype(np.uint16) * 257), expected)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize("defect", ["none", "hot pixels", "saturated area"])
@pytest.mark.parametrize(("low", "high"), [(30000, 31000), (8060, 8000), (80, 940)])
def test_narrow_range_is_stretched(spotter, tmp_path, name, channel_count, defect, low, high):
    samples, rng = render_samples(low, high, channel_count), np.random.default_rng(0)
    samples += rng.normal(0, abs(high - low) / 50, samples.shape)
    if defect == "hot pixels":
        is_defective = rng.random(samples.shape) < 0.002
        samples[is_defective] = rng.integers(0, 65536, is_defective.sum())
    elif defect == "saturated area":
        samples[:20, :20], samples[-10:] = 65535, 0
    assert write_and_spot(spotter, tmp_path / name, samples.astype(np.uint16)) == ["METER"]


def test_channels_with_different_offsets_keep_their_contrast(spotter, tmp_path):
    samples = render_samples(0, 400, 3) + np.array([10000, 40000, 25000])
    assert write_and_spot(spotter, tmp_path / "a.png", samples.astype(np.uint16)) == ["METER"]


def test_text_that_covers_few_pixels_is_not_clipped_as_an_outlier():
    samples = render_samples(30000, 31000, size=(1600, 1200), font_size=24)
    noise = np.random.default_rng(0).normal(0, 10, samples.shape)
    image = reduce_bit_depth((samples + noise).astype(np.uint16))
    assert image[samples < 30100].mean() < 60 and image[samples == 31000].mean() > 220
    assert image[samples == 31000].std() < 5


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0.1, 0.9, np.float32),
        (0.001, 0.004, np.float32),
        (293.1, 295.4, np.float32),
        (-40, -10, np.float32),
        (-1, 1, np.float64),
        (-2000, -1000, np.int16),
    ],
)
def test_float_and_signed_tiff_is_read(spotter, tmp_path, channel_count, low, high, dtype):
    samples = render_samples(low, high, channel_count).astype(dtype)
    if dtype != np.int16:
        samples[:9, :9], samples[20, 20], samples[30, 30] = np.nan, np.inf, -np.inf
    assert write_and_spot(spotter, tmp_path / "a.tif", samples) == ["METER"]


@pytest.mark.parametrize(("value", "expected"), [(0, 0), (np.nan, 0), (-5, 0), (65535, 255)])
def test_constant_image_converts_without_division_by_zero(value, expected):
    with np.errstate(all="raise"):
        assert (reduce_bit_depth(np.full((4, 4), value, np.float32)) == expected).all()


def test_10_bit_alpha_is_composited(spotter, tmp_path):
    samples = np.dstack([render_samples(0, 0, 3), render_samples(1023, 0)]).astype(np.uint16)
    assert write_and_spot(spotter, tmp_path / "a.png", samples) == ["METER"]


def encode_16_bit_tiff(samples, is_planar):
    """Encode RGB or gray-alpha `samples`, in layouts that neither Pillow nor OpenCV writes."""
    height, width, channel_count = samples.shape
    strips = [samples[..., i] for i in range(channel_count)] if is_planar else [samples]
    data = b"".join(strip.astype("<u2").tobytes() for strip in strips)
    strip_size = len(data) // len(strips)
    tags = {
        Tag.ImageWidth: [width],
        Tag.ImageLength: [height],
        Tag.BitsPerSample: [16] * channel_count,
        Tag.Compression: [1],
        Tag.PhotometricInterpretation: [2 if channel_count == 3 else 1],
        Tag.StripOffsets: range(8, 8 + len(data), strip_size),
        Tag.SamplesPerPixel: [channel_count],
        Tag.RowsPerStrip: [height],
        Tag.StripByteCounts: [strip_size] * len(strips),
        Tag.PlanarConfiguration: [2 if is_planar else 1],
    }
    directory = struct.pack("<H", len(tags))
    for tag, values in tags.items():
        value = values[0] if len(values) == 1 else 8 + len(data)
        directory += struct.pack("<HHII", tag, 4, len(values), value)
        data += np.array(values, "<u4").tobytes()
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + directory + bytes(4)


def test_planar_16_bit_tiff_keeps_its_channel_order(sample, tmp_path):
    expected = sample[::4, ::4]
    rgb = np.rint(expected[..., ::-1] * (4095 / 255))
    (tmp_path / "a.tif").write_bytes(encode_16_bit_tiff(rgb, is_planar=True))
    assert np.array_equal(read_image(tmp_path / "a.tif"), expected)


def test_gray_alpha_16_bit_tiff_is_read(spotter, tmp_path):
    samples = np.dstack([render_samples(80, 940), render_samples(65535, 65535)])
    (tmp_path / "a.tif").write_bytes(encode_16_bit_tiff(samples, is_planar=False))
    assert get_texts(spotter(tmp_path / "a.tif")) == ["METER"]
