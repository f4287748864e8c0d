"""Opening of files and URLs as FFmpeg containers, and translation of their errors."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

import av
from av.container import InputContainer

from abc_edge.errors import SourceError, SourceTimeoutError
from abc_edge.runtime.video.sources import tls
from abc_edge.runtime.video.sources.http_client import HttpSession
from abc_edge.runtime.video.sources.truncation import describe_truncation

_HTTP_SCHEMES = "http", "https"
_STREAM_SCHEMES = "rtsp", "rtsps", "rtmp", "rtmps", "tcp", "udp"
_NETWORK_OPTIONS = {
    # A playlist or an SDP description from the network must not name a local file.
    "protocol_whitelist": ",".join([*_STREAM_SCHEMES, "rtp", "tls"]),
    # Lost UDP packets corrupt the image.
    "rtsp_flags": "prefer_tcp",
    "analyzeduration": "500000",
}

# Before version 19, PyAV raises on metadata that is not UTF-8 unless it is told otherwise.
_open_container: Callable[..., InputContainer] = (
    partial(av.open, metadata_errors="replace")
    if int(av.__version__.partition(".")[0]) < 19
    else av.open
)


class OpenedSource(NamedTuple):
    container: InputContainer
    is_live: bool
    """True if the source has neither a size nor a duration."""


def open_source(source: str, is_file: bool, timeout: float) -> AbstractContextManager[OpenedSource]:
    """Return a context manager that opens a path or a URL, with `timeout` in seconds for a URL.

    FFmpeg's errors in the block become `SourceError`. A truncated file raises it when the block
    ends, so after the frames that could be decoded.
    """
    if is_file:
        return _open_file(source)
    scheme, _, remainder = source.strip().partition(":")
    url = f"{scheme.lower()}:{remainder}"
    if scheme.lower() in _HTTP_SCHEMES:
        return _open_http(url, timeout)
    if scheme.lower() in _STREAM_SCHEMES:
        return _open_stream(url, timeout)
    schemes = ", ".join([*_HTTP_SCHEMES, *_STREAM_SCHEMES, "csi"])
    raise SourceError(f"unsupported scheme {scheme!r}, expected one of {schemes}")


@contextmanager
def _open_file(path: str) -> Iterator[OpenedSource]:
    def find_truncation() -> SourceError | None:
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return None
        with open(path, "rb") as file:
            message = describe_truncation(file)
        return SourceError(message) if message else None

    url, options = f"file:{os.path.abspath(path)}", {"protocol_whitelist": "file"}
    with _translate_errors(0, find_truncation), _open_container(url, options=options) as container:
        yield OpenedSource(container, is_live=False)


@contextmanager
def _open_http(url: str, timeout: float) -> Iterator[OpenedSource]:
    def find_cause() -> SourceError | None:
        if session.error or file.is_playlist or not file.seekable():
            return session.error
        # A URL that can be requested only once fails here, and is not truncated for that.
        message = describe_truncation(file)
        return SourceError(message) if message and not session.error else None

    session = HttpSession(url, timeout)
    with session.open_source() as file, _translate_errors(timeout, find_cause):
        options, format_name = dict(_NETWORK_OPTIONS), None
        if file.is_playlist:
            format_name = "hls"
            # Persistent connections need FFmpeg's own HTTP client.
            options |= {"http_persistent": "0", "http_multiple": "0"}
        elif file.is_multipart or file.is_jpeg:
            format_name = "mpjpeg" if file.is_multipart else "mjpeg"
            # One frame describes the stream; probing more delays the first result.
            options |= {"probesize": "32", "fpsprobesize": "0"}
        with _open_container(
            file.read_playlist() if file.is_playlist else file,
            format=format_name,
            options=options,
            timeout=timeout,
            io_open=session.open_nested,
        ) as container:
            has_size = file.seekable() and container.format.name not in ("hls", "sdp")
            is_animation = container.format.name in ("gif", "apng")
            yield OpenedSource(container, not (has_size or is_animation or container.duration))


@contextmanager
def _open_stream(url: str, timeout: float) -> Iterator[OpenedSource]:
    # Even a plain rtsp URL gets the TLS options, because it can redirect to rtsps.
    with _translate_errors(timeout), tls.provide_ffmpeg_tls_options() as tls_options:
        try:
            container = _open_container(
                url, options=_NETWORK_OPTIONS | tls_options, timeout=timeout
            )
        except av.error.FFmpegError as error:
            if error.errno == errno.EIO and (cause := tls.diagnose_tls_failure(url, timeout)):
                raise SourceError(cause) from None
            raise
    with _translate_errors(timeout), container:
        yield OpenedSource(container, is_live=not container.duration)


@contextmanager
def _translate_errors(
    timeout: float, find_cause: Callable[[], SourceError | None] = lambda: None
) -> Iterator[None]:
    """Raise FFmpeg's errors as `SourceError`, unchained because they quote the URL.

    `find_cause` runs after the block, and an error that it returns takes precedence.
    """
    failure: SourceError | None = None
    try:
        yield
    except (av.error.ExitError, av.error.TimeoutError):
        failure = SourceTimeoutError(f"no data for {timeout:g} s")
    except (av.error.InvalidDataError, av.error.EOFError):
        failure = SourceError("not a video, or a damaged one")
    except av.error.FFmpegError as error:
        failure = SourceError(error.strerror)
    except SourceError as error:
        failure = error
    if failure := find_cause() or failure:
        raise failure from None
