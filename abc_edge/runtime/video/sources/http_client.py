"""HTTP and HTTPS resources as file objects for FFmpeg.

FFmpeg's own client does not pass its TLS options on to HLS segments, so it cannot verify them.
"""

import codecs
import io
import re
import ssl
import string
import tempfile
from collections.abc import Mapping
from functools import cached_property
from http.client import HTTPException, HTTPMessage, HTTPResponse, HTTPSConnection, InvalidURL
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urljoin, urlsplit

import av

from abc_edge.errors import AbcEdgeError, SourceError, SourceTimeoutError
from abc_edge.runtime.video.sources.tls import create_tls_context, describe_tls_error

_REQUEST_ERRORS = OSError, HTTPException, ValueError
# A longer body without range support is a stream: some cameras declare a huge dummy length.
_MAX_SIZE_WITHOUT_RANGES = 2**29
_MAX_SKIPPED_BYTES = 2**18
# The start of a file is read again for the truncation check, without a second request.
_CACHED_HEADER_BYTES = 2**16
_MAX_BUFFERED_BYTES = 2**26
_PLAYLIST_URI = re.compile(r'^[^#\s].*|(?<=URI=")[^"]+', re.MULTILINE)


class HttpSession:
    """The requests for one source, with its credentials, cookies and TLS context.

    FFmpeg's callbacks cannot raise. They store the first failure in `error`, and from then on
    report the end of the file.
    """

    def __init__(self, url: str, timeout: float) -> None:
        self.error: SourceError | None = None
        self._url, self._timeout = url, timeout
        self._passwords = request.HTTPPasswordMgrWithDefaultRealm()
        # Not `build_opener`, whose file and FTP handlers a playlist or a redirect could reach.
        self._opener = request.OpenerDirector()
        for handler in (
            request.ProxyHandler(),
            request.UnknownHandler(),
            request.HTTPHandler(),
            _VerifyingHandler(),
            request.HTTPCookieProcessor(),
            request.HTTPRedirectHandler(),
            _DigestAuthHandler(self._passwords),
            _BasicAuthHandler(self._passwords),
            request.HTTPDefaultErrorHandler(),
            request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)

    def open_source(self) -> "HttpFile":
        """Request the source's URL. Raises `SourceError` with the cause."""
        try:
            return HttpFile(self, self._url)
        except _REQUEST_ERRORS as error:
            raise self.record_error(error) from None

    def open_nested(self, url: str, _flags: int, options: Mapping[str, str]) -> io.IOBase:
        """FFmpeg's `io_open` callback: open an HLS playlist, key or segment."""
        if self.error is None:
            try:
                start, end = int(options.get("offset", 0)), int(options.get("end_offset", 0))
                file = HttpFile(self, url.removeprefix("crypto+"), start, end or None)
                if url.startswith("crypto+"):
                    return io.BytesIO(_decrypt_segment(file.read_and_close(), options))
                return file.read_playlist() if file.is_playlist else file
            except (*_REQUEST_ERRORS, av.error.FFmpegError) as error:
                self.record_error(error)
        return io.BytesIO()

    def send_request(self, url: str, offset: int) -> HTTPResponse:
        """GET `url` from byte `offset`. Its user information goes to its own host and port only."""
        parts = urlsplit(url)
        if "@" in parts.netloc:
            username, password = unquote(parts.username or ""), unquote(parts.password or "")
            parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
            self._passwords.add_password(
                None, f"{parts.scheme}://{parts.netloc}/", username, password
            )
        url = quote(parts.geturl(), safe=string.punctuation)
        headers = {"Range": f"bytes={offset}-", "User-Agent": "abc-edge", "Accept": "*/*"}
        return self._opener.open(request.Request(url, headers=headers), timeout=self._timeout)

    def record_error(self, error: Exception) -> SourceError:
        """Store `error` as a `SourceError` unless one is stored, and return the stored one."""
        self.error = self.error or _convert_error(error, self._timeout)
        return self.error


class HttpFile(io.RawIOBase):
    """A response body from byte `start` up to `end`. It is seekable if it is a finite file."""

    def __init__(
        self, session: HttpSession, url: str, start: int = 0, end: int | None = None
    ) -> None:
        self._session, self._url, self._position, self._end = session, url, start, end
        self._response = session.send_request(url, start)
        is_partial = self._response.status == 206
        self._response_position = start if is_partial else 0
        headers, length = self._response.headers, self._response.length
        self.is_multipart = headers.get_content_maintype() == "multipart"
        first_bytes = self._response.peek(16)
        self.is_playlist = first_bytes.removeprefix(codecs.BOM_UTF8).startswith(b"#EXTM3U")
        self.is_jpeg = first_bytes.startswith(b"\xff\xd8\xff")
        self._supports_ranges = is_partial or headers.get("Accept-Ranges") == "bytes"
        self._header, self._size = bytearray(), None
        if total_size := re.search(r"/(\d+)$", headers.get("Content-Range", "")):
            self._size = int(total_size[1])
        elif length is not None and (self._supports_ranges or length <= _MAX_SIZE_WITHOUT_RANGES):
            self._size = length

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._size is not None and not self.is_multipart

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size or 0)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        """Return up to `size` bytes as soon as any arrive, or b"" at the end or after an error."""
        if size < 0:
            return self.readall()
        end = self._end or (self._size if self.seekable() else None)
        size = size if end is None else min(size, end - self._position)
        if size <= 0 or self._session.error:
            return b""
        if cached := self._header[self._position : self._position + size]:
            self._position += len(cached)
            return bytes(cached)
        try:
            self._advance_response()
            data = self._response.read1(size)
            if not data and end is not None:
                raise ConnectionError(f"the response ended at byte {self._position} of {end}")
        except _REQUEST_ERRORS as error:
            self._session.record_error(error)
            return b""
        if self._position == len(self._header) < _CACHED_HEADER_BYTES:
            self._header += data
        self._position = self._response_position = self._position + len(data)
        return data

    def read_and_close(self) -> bytes:
        """Return the rest of the body, which must be small enough to buffer."""
        data = bytearray()
        with self:
            while chunk := self.read(2**16):
                data += chunk
                if len(data) > _MAX_BUFFERED_BYTES:
                    self._session.record_error(
                        SourceError(f"a playlist or segment exceeds {_MAX_BUFFERED_BYTES} bytes")
                    )
        return bytes(data)

    def read_playlist(self) -> io.BytesIO:
        """Return the HLS playlist with absolute URIs, since FFmpeg cannot see redirects."""
        base_url, text = self._response.url, self.read_and_close().decode("utf-8-sig", "replace")
        text = _PLAYLIST_URI.sub(lambda uri: urljoin(base_url, uri[0].strip()), text)
        playlist = io.BytesIO(text.encode())
        # FFmpeg reloads a live playlist by this name.
        playlist.name = self._url
        return playlist

    def close(self) -> None:
        if hasattr(self, "_response"):
            self._response.close()
        super().close()

    def _advance_response(self) -> None:
        """Bring the response to `_position`, by a new request or by discarding bytes."""
        distance = self._position - self._response_position
        if distance < 0 or (distance > _MAX_SKIPPED_BYTES and self._supports_ranges):
            self._response.close()
            self._response = self._session.send_request(self._url, self._position)
            distance = 0 if self._response.status == 206 else self._position
        while distance and (skipped := self._response.read(min(distance, _MAX_SKIPPED_BYTES))):
            distance -= len(skipped)


class _VerifyingHandler(request.AbstractHTTPHandler):
    """Opens https URLs. It loads the trust store on first use, so plain HTTP does not wait."""

    https_request = request.AbstractHTTPHandler.do_request_

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return create_tls_context()

    def https_open(self, req: request.Request) -> HTTPResponse:
        return self.do_open(HTTPSConnection, req, context=self._context)


class _BasicAuthHandler(request.HTTPBasicAuthHandler):
    """Leaves the 401 status of any other challenge, for which the base class raises ValueError."""

    def http_error_auth_reqed(  # type: ignore[override]
        self, authreq: str, host: str, req: request.Request, headers: HTTPMessage
    ) -> HTTPResponse | None:
        if any("basic" in challenge.lower() for challenge in headers.get_all(authreq, [])):
            return self.retry_http_basic_auth(host, req, "")
        return None


class _DigestAuthHandler(request.HTTPDigestAuthHandler):
    """Answers the MD5 challenge, and only once: cameras lock an account after a few failures."""

    def http_error_auth_reqed(  # type: ignore[override]
        self, auth_header: str, host: str, req: request.Request, headers: HTTPMessage
    ) -> HTTPResponse | None:
        for challenge in headers.get_all(auth_header, []):
            is_supported = re.match(r"(?i)digest\b(?!.*algorithm=\"?sha)", challenge)
            if is_supported and not req.has_header(self.auth_header):
                return self.retry_http_digest_auth(req, challenge)
        return None


def _convert_error(error: Exception, timeout: float) -> SourceError:
    """Return a `SourceError` with the cause of `error`, in words that do not quote the URL."""
    cause = error.reason if type(error) is URLError else error
    if isinstance(cause, TimeoutError):
        return SourceTimeoutError(f"no data for {timeout:g} s")
    if isinstance(cause, HTTPError):
        cause.close()
        return SourceError(f"the server returned {cause.code} {cause.reason}")
    if isinstance(cause, ssl.SSLError):
        return SourceError(describe_tls_error(cause))
    if isinstance(cause, AbcEdgeError | str):
        return SourceError(str(cause))
    if isinstance(cause, OSError | av.error.FFmpegError):
        return SourceError(cause.strerror or str(cause))
    if isinstance(cause, InvalidURL | ValueError):
        return SourceError("invalid URL; percent-encode any /, ? or # in its password")
    return SourceError(f"invalid HTTP response ({type(cause).__name__})")


def _decrypt_segment(data: bytes, options: Mapping[str, str]) -> bytes:
    """Decrypt an AES-128 HLS segment with FFmpeg, given the `key` and `iv` in `options`."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        cipher_options = {"key": options["key"], "iv": options["iv"]}
        with av.open(f"crypto:file:{file.name}", format="data", options=cipher_options) as plain:
            return b"".join(bytes(packet) for packet in plain.demux())
