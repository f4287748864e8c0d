"""Decoders that turn the pages of an image file into uint8 BGR arrays.

Pillow decodes everything except color with more than 8 bits a sample, which it truncates or
rejects. OpenCV decodes that, except planar and gray-alpha TIFF, which only FFmpeg gets right.
"""

import struct
from abc import ABC, abstractmethod
from functools import cache, cached_property
from typing import IO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from abc_edge.errors import ImageError, MissingDependencyError, require_extra
from abc_edge.image.alpha import flatten_alpha
from abc_edge.image.bit_depth import reduce_bit_depth

MAX_PIXELS = 150_000_000
"""The limit for one page or frame."""
MAX_PAGES = 10_000

# Pillow opens many more formats, one of them by running Ghostscript.
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_AVIF_BRANDS = (b"avif", b"avis")
_HEADER_SIZE = 64
_PNG_BIT_DEPTH_OFFSET = 24
_MPO_ENTRIES_TAG = 0xB002
# The bits of NewSubfileType that mark a reduced-resolution copy and a transparency mask.
_TIFF_AUXILIARY_BITS = 0b101
_TIFF_RGB, _TIFF_PLANAR = 2, 2
# For each EXIF orientation, the axes to flip. From 5 on, the image is transposed first.
_FLIPPED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
_PIXELS_PER_STRIP = 2**17
_Tag = ExifTags.Base


class Decoder(ABC):
    """The pages of one open file. Methods raise whatever the underlying library raises."""

    page_count: int

    @abstractmethod
    def get_size(self) -> tuple[int, int]:
        """Return the (width, height) of the first page after orientation, without decoding it."""

    @abstractmethod
    def decode_page(self, index: int) -> np.ndarray:
        """Return page `index` as upright uint8 BGR (height, width, 3)."""


def create_decoder(file: IO[bytes]) -> Decoder:
    """Identify the format of the seekable `file` by its content, and parse its headers."""
    header = file.read(_HEADER_SIZE)
    if header.startswith(_TIFF_SIGNATURES):
        decoder: Decoder = _TiffDecoder(file, header)
    else:
        decoder = _PillowDecoder(file, header)
    if decoder.page_count > MAX_PAGES:
        raise ImageError(f"exceeds the limit of {MAX_PAGES:,} pages")
    return decoder


class _PillowDecoder(Decoder):
    def __init__(self, file: IO[bytes], header: bytes) -> None:
        self._file = file
        self._image = image = Image.open(file, formats=_select_pillow_formats(header))
        _check_pixel_count(*image.size)
        # A HEIF file opens at its primary image, which need not be the first.
        first_frame = image.tell()
        frames = range(min(getattr(image, "n_frames", 1), MAX_PAGES + 1))
        if entries := getattr(image, "mpinfo", {}).get(_MPO_ENTRIES_TAG):
            # The other images embedded in a JPEG are previews, gain maps and depth maps.
            is_page = [e["Attribute"]["MPType"].startswith("Multi-Frame") for e in entries]
        else:
            is_page = [True] * len(frames)
        self._frames = [first_frame, *(i for i in frames if i != first_frame and is_page[i])]
        self.page_count = len(self._frames)
        is_16_bit_png = image.format == "PNG" and header[_PNG_BIT_DEPTH_OFFSET] == 16
        self._needs_opencv = is_16_bit_png and image.mode[0] != "I" and self.page_count == 1

    def get_size(self) -> tuple[int, int]:
        # The PNG override of `getexif` decodes the whole image, in case the chunk comes last.
        orientation = Image.Image.getexif(self._image).get(_Tag.Orientation)
        return _orient_size(*self._image.size, orientation)

    def decode_page(self, index: int) -> np.ndarray:
        image = self._image
        image.seek(self._frames[index])
        _check_pixel_count(*image.size)
        if self._needs_opencv:
            orientation = image.getexif().get(_Tag.Orientation, 1)
            self._file.seek(0)
            return _orient_array(_decode_with_opencv(self._file.read()), orientation)
        if self.page_count > 1:
            # The next frame of an animation is drawn over this one, which must stay unrotated.
            return convert_pil_image(ImageOps.exif_transpose(image) or image)
        ImageOps.exif_transpose(image, in_place=True)
        return convert_pil_image(image)


class _TiffDecoder(Decoder):
    """Walks the chain of IFDs itself, since Pillow stops at a page whose type it cannot decode."""

    def __init__(self, file: IO[bytes], header: bytes) -> None:
        from PIL.TiffImagePlugin import ImageFileDirectory_v2

        self._file, self._header = file, header
        self._is_big_tiff = b"+" in header[2:4]
        header = header[: 16 if self._is_big_tiff else 8]
        self._directories: list[ImageFileDirectory_v2] = []
        offset, visited_offsets = ImageFileDirectory_v2(header).next, {0}
        while offset not in visited_offsets:
            if len(self._directories) == MAX_PAGES:
                raise ImageError(f"exceeds the limit of {MAX_PAGES:,} pages")
            visited_offsets.add(offset)
            # After a truncated IFD, `next` keeps this 0 and the page fails when it is decoded.
            tags = ImageFileDirectory_v2(header)
            tags.next = 0
            file.seek(offset)
            tags.load(file)
            self._directories.append(tags)
            offset = tags.next
        if not self._directories:
            raise EOFError("it has no TIFF directory")
        self._frames = [
            frame
            for frame, tags in enumerate(self._directories)
            if not tags.get(_Tag.NewSubfileType, 0) & _TIFF_AUXILIARY_BITS
        ]
        if not self._frames and _Tag.SubIFDs in self._directories[0]:
            raise ImageError("only its thumbnail can be decoded, as in a camera RAW file")
        self._frames = self._frames or [0]
        self.page_count = len(self._frames)

    def get_size(self) -> tuple[int, int]:
        frame = self._frames[0]
        orientation = self._directories[frame].get(_Tag.Orientation)
        return _orient_size(*self._get_stored_size(frame), orientation)

    def decode_page(self, index: int) -> np.ndarray:
        frame = self._frames[index]
        self._get_stored_size(frame)
        tags = self._directories[frame]
        bit_count = max(tags.get(_Tag.BitsPerSample, (1,)))
        channel_count = tags.get(_Tag.SamplesPerPixel, 1)
        is_rgb = tags.get(_Tag.PhotometricInterpretation) == _TIFF_RGB
        is_planar_rgb = is_rgb and tags.get(_Tag.PlanarConfiguration) == _TIFF_PLANAR
        if bit_count > 8 and (is_planar_rgb or channel_count == 2):
            if bit_count != 16:
                raise ImageError(f"{bit_count}-bit planar or gray-alpha TIFF is not supported")
            image = _decode_tiff_with_ffmpeg(self._select_directory(tags.offset))
            return _orient_array(image, tags.get(_Tag.Orientation, 1))
        # OpenCV and Pillow apply a TIFF's orientation while they decode.
        if bit_count > (8 if is_rgb else 32):
            return _decode_with_opencv(self._select_directory(tags.offset))
        self._image.seek(frame)
        return convert_pil_image(self._image)

    def _select_directory(self, offset: int | None) -> bytearray:
        """Return the file's content with the IFD at `offset` as its first page."""
        byte_order = "<" if self._header.startswith(b"II") else ">"
        offset_type, position = ("Q", 8) if self._is_big_tiff else ("I", 4)
        struct.pack_into(byte_order + offset_type, self._content, position, offset)
        return self._content

    def _get_stored_size(self, frame: int) -> tuple[int, int]:
        tags = self._directories[frame]
        if _Tag.ImageWidth not in tags or _Tag.ImageLength not in tags:
            raise EOFError("its TIFF directory is truncated")
        _check_pixel_count(tags[_Tag.ImageWidth], tags[_Tag.ImageLength])
        return tags[_Tag.ImageWidth], tags[_Tag.ImageLength]

    @cached_property
    def _image(self) -> Image.Image:
        try:
            return Image.open(self._file, formats=["TIFF"])
        except UnidentifiedImageError as error:
            raise ImageError("the TIFF is damaged, or its sample layout is unsupported") from error

    @cached_property
    def _content(self) -> bytearray:
        self._file.seek(0)
        return bytearray(self._file.read())


def _select_pillow_formats(header: bytes) -> tuple[str, ...]:
    """Return the Pillow plugins to try on a file that starts with `header`."""
    if header[4:8] == b"ftyp":
        brands = header[8 : int.from_bytes(header[:4], "big")]
        if any(brand in brands for brand in _AVIF_BRANDS):
            return ("AVIF",)
        if brands.startswith(_HEIF_BRANDS):
            _register_heif_plugin()
            return ("HEIF",)
    return _PILLOW_FORMATS


@cache
def _register_heif_plugin() -> None:
    try:
        with require_extra("heif", "reading HEIC"):
            from pillow_heif import register_heif_opener
    except MissingDependencyError as error:
        raise ImageError(str(error)) from error
    register_heif_opener()


def _check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}x{height} exceeds the limit of {MAX_PIXELS:,} pixels")


def _orient_size(width: int, height: int, orientation: int | None) -> tuple[int, int]:
    return (height, width) if orientation in _TRANSPOSED_ORIENTATIONS else (width, height)


def _orient_array(image: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in _TRANSPOSED_ORIENTATIONS:
        image = image.swapaxes(0, 1)
    return np.ascontiguousarray(np.flip(image, _FLIPPED_AXES.get(orientation, ())))


def _decode_with_opencv(content: bytes | bytearray) -> np.ndarray:
    samples = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ValueError("its pixel data is truncated, or its sample type is unsupported")
    return _convert_samples_to_bgr(samples)


def _decode_tiff_with_ffmpeg(content: bytearray) -> np.ndarray:
    import av

    (frame,) = av.CodecContext.create("tiff", "r").decode(av.Packet(bytes(content)))
    rgba = frame.to_ndarray(format="rgba64le")
    return _convert_samples_to_bgr(rgba[..., [2, 1, 0, 3]])


def _convert_samples_to_bgr(samples: np.ndarray) -> np.ndarray:
    """Convert gray, BGR or BGRA `samples` of more than 8 bits to uint8 BGR."""
    image = reduce_bit_depth(samples)
    if image.shape[2] == 1:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    return flatten_alpha(image) if image.shape[2] == 4 else image


def convert_pil_image(image: Image.Image) -> np.ndarray:
    """Return `image`, of any mode, as uint8 BGR (height, width, 3)."""
    _check_pixel_count(*image.size)
    if not (image.width and image.height):
        raise ImageError(f"{image.width}x{image.height} has no pixels")
    # Loading can change the size: it applies a TIFF's orientation.
    image.load()
    if image.mode.startswith(("I", "F")):
        return _convert_samples_to_bgr(np.asarray(image))
    if image.has_transparency_data:
        return flatten_alpha(cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA))
    # Exporting pixels from Pillow makes two temporary copies, so it is done in strips.
    bgr = np.empty((image.height, image.width, 3), np.uint8)
    row_count = 1 + _PIXELS_PER_STRIP // image.width
    for top in range(0, image.height, row_count):
        strip = image.crop((0, top, image.width, min(top + row_count, image.height)))
        rgb = np.asarray(strip.convert("RGB"))
        cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR, bgr[top : top + row_count])
    return bgr
