"""Encoding of annotated frames into a video file."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from abc_edge.errors import ImageError, OptionError
from abc_edge.runtime.video.events import Result
from abc_edge.visualization.drawing import FontFile, draw

if TYPE_CHECKING:
    from av.container import OutputContainer

_logger = logging.getLogger("abc_edge")

_FAST_H264 = "libx264", {"preset": "ultrafast", "crf": "22"}
_QUICKTIME_SUFFIXES = ".mp4", ".mov", ".m4v"
CODECS = {
    **dict.fromkeys((*_QUICKTIME_SUFFIXES, ".mkv"), _FAST_H264),
    ".webm": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8"}),
}
"""The encoder and its options for each supported file suffix."""

_TIME_BASE = Fraction(1, 90_000)
_KEYFRAME_INTERVAL = 30
_BT601_COLORSPACE = 6  # AVCOL_SPC_SMPTE170M


class VideoWriter:
    """Draws results into an .mp4, .mov, .m4v, .mkv or .webm file, each at its own timestamp.

    The file is created at the first frame, and is playable even if the process is then killed.

    An existing file raises `OptionError` unless `overwrite` is set. The new video is then written
    to `NAME.XXXXXXXX.partial.SUFFIX` in the same directory, and `close` renames it to `path`.
    """

    def __init__(
        self, path: str | PathLike[str], font: FontFile = None, overwrite: bool = False
    ) -> None:
        self._path, self._font, self._overwrite = Path(path), font, overwrite
        if self._path.suffix.lower() not in CODECS:
            raise OptionError(f"{path}: expected a video suffix, one of {', '.join(CODECS)}")
        self._check_existing_file()
        self._container: OutputContainer | None = None
        self._partial_path: Path | None = None
        self._is_closed = False
        self._start_time, self._last_pts = 0.0, -1

    def write(self, result: Result) -> None:
        """Draw `result.words` on a copy of `result.image` and encode it at `result.time`.

        Raises `ImageError`, and closes the writer, if the file cannot be written.
        """
        import av

        if self._is_closed:
            raise ImageError(f"{self._path}: the writer is closed")
        image = draw(result.image, result.words, font=self._font)
        with self._abort_on_write_error():
            container = self._container or self._open_container(result)
            # 4:2:0 chroma subsampling needs even dimensions.
            height, width = (max(side // 2 * 2, 1) for side in image.shape[:2])
            frame = av.VideoFrame.from_ndarray(image[:height, :width], "bgr24")
            pts = round((result.time - self._start_time) / _TIME_BASE)
            self._last_pts = max(pts, self._last_pts + 1)
            frame.pts, frame.time_base = self._last_pts, _TIME_BASE
            container.mux(container.streams.video[0].encode(frame))

    def close(self) -> None:
        """Finish the file, and replace the previous one if `overwrite` is set."""
        self._finish(replace=True)

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        # KeyboardInterrupt is not an Exception: it is the normal end of a camera recording.
        self._finish(replace=not isinstance(error, Exception))

    def _check_existing_file(self) -> None:
        if not self._overwrite and os.path.lexists(self._path):
            raise OptionError(f"{self._path} exists; choose another path or pass overwrite=True")

    def _open_container(self, first_result: Result) -> "OutputContainer":
        import av

        self._check_existing_file()
        path, suffix = self._path, self._path.suffix.lower()
        if path.exists():
            if os.path.exists(first_result.source) and path.samefile(first_result.source):
                raise OptionError(f"{path} is the video being read; choose another path")
            name = f"{path.stem[:48]}.{secrets.token_hex(4)}.partial{suffix}"
            path = self._partial_path = path.resolve().with_name(name)
        options = {"flush_packets": "1"}
        if suffix in _QUICKTIME_SUFFIXES:
            # Fragments are playable without the index that closing the file adds.
            options["movflags"] = "hybrid_fragmented+frag_keyframe"
        self._container = av.open(f"file:{os.path.abspath(path)}", "w", container_options=options)
        codec, codec_options = CODECS[suffix]
        rate = Fraction(first_result.rate).limit_denominator(1001)
        self._container.add_stream(codec, rate, {**codec_options, "g": str(_KEYFRAME_INTERVAL)})
        encoder = self._container.streams.video[0].codec_context
        height, width = (max(side // 2 * 2, 2) for side in first_result.image.shape[:2])
        encoder.height, encoder.width = height, width
        encoder.pix_fmt, encoder.time_base = "yuv420p", _TIME_BASE
        # Untagged, players assume BT.709 for HD sizes, but the conversion from BGR uses BT.601.
        encoder.colorspace = _BT601_COLORSPACE
        self._start_time = first_result.time
        return self._container

    def _finish(self, replace: bool) -> None:
        self._is_closed = True
        if self._container is None:
            return
        with self._abort_on_write_error():
            self._container.mux(self._container.streams.video[0].encode(None))
            self._container.close()
            self._container = None
            if self._partial_path and replace:
                self._partial_path.replace(self._path.resolve())
            elif self._partial_path:
                _logger.warning(
                    "%s is unchanged; the incomplete video is %s", self._path, self._partial_path
                )

    @contextmanager
    def _abort_on_write_error(self) -> Iterator[None]:
        """Turn an I/O or encoder error into `ImageError`, and discard a partial replacement."""
        import av

        try:
            yield
        except (av.error.FFmpegError, OSError) as error:
            container, self._container, self._is_closed = self._container, None, True
            if container is not None:
                with suppress(av.error.FFmpegError):
                    container.close()
            if self._partial_path:
                self._partial_path.unlink(missing_ok=True)
            raise ImageError(f"{self._path}: cannot be written: {error.strerror}") from error
