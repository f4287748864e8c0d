"""Detection of truncated video files, from the sizes that their containers declare.

Durations cannot show truncation: a last frame may last any time, and audio may outlast video.
"""

import io
import struct
import uuid
from typing import BinaryIO

_HEADER_SIZE = 4096
_EBML_MAGIC, _MATROSKA_SEGMENT_ID = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_ASF_FILE_PROPERTIES_ID = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_ASF_MAGIC = b"\x30\x26\xb2\x75"
_FLV_FILE_SIZE_KEY = b"\x00\x08filesize\x00"
_FIRST_BOX_TYPES = b"ftyp", b"moov", b"mdat", b"free", b"wide"


def describe_truncation(file: BinaryIO | io.RawIOBase) -> str | None:
    """Return a message if the seekable `file` is shorter than its container declares, else None.

    Matroska, WebM, MP4, QuickTime, AVI, ASF and FLV declare a size, and GIF marks its end.
    An interrupted recording has not written its size, and is not truncated.
    """
    actual_size = file.seek(0, io.SEEK_END)
    header = _read_at(file, 0, _HEADER_SIZE)
    if header.startswith(b"GIF8"):
        # Some encoders omit the trailer after the last block's terminator, and some pad it.
        tail = _read_at(file, max(actual_size - 16, 0), 16)
        is_complete = tail.endswith(b"\0") or b"\0;" in tail
        return None if is_complete else "truncated: the GIF ends within a frame"
    if header[4:8] in _FIRST_BOX_TYPES:
        declared_size: float = _read_mp4_size(file, actual_size)
    else:
        declared_size = _parse_declared_size(header.ljust(_HEADER_SIZE + 64, b"\0"))
    if declared_size > actual_size:
        return f"truncated: the file has {actual_size} of at least {declared_size:.0f} bytes"
    return None


def _parse_declared_size(header: bytes) -> float:
    """Return the file size in bytes that a zero-padded `header` declares, or 0 if it has none."""
    if header.startswith(_EBML_MAGIC) and (index := header.find(_MATROSKA_SEGMENT_ID)) > 0:
        # An EBML integer has its length in its leading zeros; all ones means an unknown size.
        start = index + len(_MATROSKA_SEGMENT_ID)
        length = 9 - header[start].bit_length()
        mask = (1 << 7 * length) - 1
        size = int.from_bytes(header[start : start + length], "big") & mask
        return 0 if size == mask else start + length + size
    if header.startswith(b"RIFF"):
        size = int.from_bytes(header[4:8], "little")
        return 0 if size == 0xFFFFFFFF else 8 + size
    if header.startswith(_ASF_MAGIC) and (index := header.find(_ASF_FILE_PROPERTIES_ID)) > 0:
        return int.from_bytes(header[index + 40 : index + 48], "little")
    if header.startswith(b"FLV") and (index := header.find(_FLV_FILE_SIZE_KEY)) > 0:
        return struct.unpack_from(">d", header, index + len(_FLV_FILE_SIZE_KEY))[0]
    return 0


def _read_mp4_size(file: BinaryIO | io.RawIOBase, actual_size: int) -> int:
    """Return the end offset of the last `mdat` or `moov` box, or 0 for a fragmented file."""
    offset = declared_size = 0
    while offset + 8 <= actual_size:
        box_header = _read_at(file, offset, 16).ljust(16, b"\0")
        size, box_type, large_size = struct.unpack(">I4sQ", box_header)
        size = large_size if size == 1 else size
        if box_type == b"moof":
            return 0
        if size < 8:
            break
        offset += size
        if box_type in (b"mdat", b"moov"):
            declared_size = offset
    return declared_size


def _read_at(file: BinaryIO | io.RawIOBase, offset: int, size: int) -> bytes:
    file.seek(offset)
    data = b""
    while len(data) < size and (chunk := file.read(size - len(data))):
        data += chunk
    return data
