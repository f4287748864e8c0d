"""Reading, listing and writing image files."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO, TextIOBase
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from abc_edge.errors import ImageError
from abc_edge.image.decoding import MAX_PIXELS, Decoder, convert_pil_image, create_decoder
from abc_edge.utils.files import write_atomically

ImageFile = str | PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
"""A path, the content of an image file, or a binary file object."""

OUTPUT_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    ".png": "PNG",
    ".bmp": "BMP",
    ".webp": "WEBP",
}
"""The Pillow format for each suffix that `write_image` accepts."""
IMAGE_SUFFIXES = frozenset(
    {*OUTPUT_FORMATS, ".apng", ".avif", ".gif", ".heic", ".heif", ".hif", ".jpe", ".mpo"}
)
"""The suffixes by which a directory's images are selected. Decoding goes by content."""

_OUTPUT_QUALITY = 92
_logger = logging.getLogger("abc_edge")


class Page(NamedTuple):
    """One page of a multi-page file, or one frame of an animation."""

    image: np.ndarray
    """Upright uint8 BGR (height, width, 3)."""
    page_index: int
    page_count: int


def list_images(directory: Path) -> list[Path]:
    """Return the images in `directory` by name, without hidden files such as `._name.jpg`."""
    paths = (path for path in directory.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(path for path in paths if not path.name.startswith(".") and not path.is_dir())


def read_image(path: ImageFile) -> np.ndarray:
    """Return the first page of `path` as uint8 BGR (height, width, 3), upright by its EXIF tag.

    Logs a warning if the file has more pages. Raises `ImageError`, naming the file and the cause.
    """
    with _open_decoder(path) as decoder, _translate_errors(_describe_file(path)):
        image = decoder.decode_page(0)
    if decoder.page_count > 1:
        message = (
            "%s: only the first of its %d pages is read; abc_edge.image.io.read_pages reads all"
        )
        _logger.warning(message, _describe_file(path), decoder.page_count)
    return image


def read_pil_image(image: Image.Image) -> np.ndarray:
    """Return the current frame of `image` as uint8 BGR (height, width, 3), without rotating it."""
    with _translate_errors("the PIL image"):
        return convert_pil_image(image)


def read_pages(path: ImageFile) -> Iterator[Page]:
    """Yield the pages of `path`, decoding one at a time. Embedded thumbnails are not pages.

    Raises `ImageError` at the first page that cannot be decoded.
    """
    with _open_decoder(path) as decoder:
        name, page_count = _describe_file(path), decoder.page_count
        for index in range(page_count):
            location = f"{name}: stopped at page {index + 1} of {page_count}"
            with _translate_errors(location if page_count > 1 else name):
                image = decoder.decode_page(index)
            yield Page(image, index, page_count)


def count_pages(path: ImageFile) -> int:
    """Return the number of pages that `read_pages` yields, without decoding them."""
    with _open_decoder(path) as decoder:
        return decoder.page_count


def read_image_size(path: Path) -> tuple[int, int]:
    """Return the (width, height) of the array that `read_image` returns, without decoding it."""
    with _open_decoder(path) as decoder, _translate_errors(path):
        return decoder.get_size()


def write_image(path: Path, image: np.ndarray) -> None:
    """Write the uint8 BGR `image` atomically, in the format that the suffix of `path` names."""
    image_format = OUTPUT_FORMATS.get(path.suffix.lower())
    if image_format is None:
        raise ImageError(f"{path}: expected an image suffix, one of {', '.join(OUTPUT_FORMATS)}")
    # Given a file, Pillow's encoders write to its descriptor and some lose the error number.
    encoded = BytesIO()
    try:
        rgb = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
        rgb.save(encoded, image_format, quality=_OUTPUT_QUALITY)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(encoded.getbuffer())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"{path}: cannot be written: {cause}") from error


@contextmanager
def _open_decoder(source: ImageFile) -> Iterator[Decoder]:
    with ExitStack() as stack:
        with _translate_errors(_describe_file(source)):
            if isinstance(source, str | PathLike):
                file: IO[bytes] = stack.enter_context(open(source, "rb"))
                file = file if file.seekable() else BytesIO(file.read())
            else:
                file = BytesIO(_read_content(source))
            decoder = create_decoder(file)
        yield decoder


def _read_content(source: bytes | bytearray | memoryview | IO[bytes]) -> bytes:
    """Return all bytes of `source`. A seekable file is read from its start, as Pillow does."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, TextIOBase):
        raise ImageError("it is open in text mode; open it with 'rb'")
    if getattr(source, "closed", False):
        raise ImageError("it is closed")
    with suppress(AttributeError, OSError):
        source.seek(0)
    if not isinstance(content := source.read(), bytes | bytearray):
        raise ImageError(f"expected bytes from its read(), got {type(content).__name__}")
    return content


def _describe_file(source: ImageFile) -> str:
    """Return the name of `source` for a message."""
    if isinstance(source, str | PathLike):
        return str(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return f"the buffer of {memoryview(source).nbytes:,} bytes"
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "the file object"


@contextmanager
def _translate_errors(location: str | PathLike[str]) -> Iterator[None]:
    """Re-raise any failure of a decoder as an `ImageError` that starts with `location`."""
    try:
        with warnings.catch_warnings():
            # Pillow warns of large images and of damage, both of which are errors here.
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    except ImageError as error:
        raise ImageError(f"{location}: {error}") from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"{location}: exceeds the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        formats = "JPEG, PNG, BMP, TIFF, WebP, GIF, AVIF or HEIC"
        raise ImageError(f"{location}: not a {formats} image, or its header is damaged") from error
    except Exception as error:  # Pillow's decoders raise many exception types for damaged files.
        cause = getattr(error, "strerror", None) or f"the image is damaged ({error})"
        raise ImageError(f"{location}: {cause}") from error
