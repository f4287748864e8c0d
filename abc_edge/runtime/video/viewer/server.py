"""An HTTP server that shows stream results in a browser, for headless devices."""

import base64
import ipaddress
import json
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import cv2
import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.errors import OptionError
from abc_edge.image.resizing import halve_image
from abc_edge.runtime.video.events import Result
from abc_edge.utils.redaction import redact_credentials
from abc_edge.visualization.drawing import POINTS_PER_SIDE

_STATIC_FILES = {
    "/": ("index.html", "text/html"),
    "/view.js": ("view.js", "text/javascript"),
    "/view.css": ("view.css", "text/css"),
}
_CONTENT_SECURITY_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
_MAX_IMAGE_SIDE, _MAX_CROPS, _POLL_TIMEOUT_SECONDS = 1920, 40, 2.0

_FRAME_RATE_WINDOW, _CROP_HEIGHT = 30, 32


class _SourceState(NamedTuple):
    version: int
    """The view's version when `result` was shown."""
    result: Result
    show_times: deque[float]
    """The times of the latest `show` calls, by `time.monotonic`."""


class LiveView:
    """Serves the newest result of each source at `url`. Frames are encoded only on request.

    Anyone who can reach `host` can watch, so the default is the loopback interface. Raises
    `OptionError` if the address cannot be bound. Port 0 selects a free port.
    """

    def __init__(self, port: int = 8000, host: str = "127.0.0.1") -> None:
        self._condition, self._version = threading.Condition(), 0
        self._sources: dict[str, _SourceState] = {}
        self._host_names = {"localhost", host.lower(), socket.gethostname().lower()}
        self._host_names.add(f"{socket.gethostname().lower()}.local")
        try:
            self._server = ThreadingHTTPServer(
                (host, port), type("Handler", (_RequestHandler,), {"view": self})
            )
        except (OSError, OverflowError) as error:
            raise OptionError(f"cannot serve the view at {host}:{port}: {error}") from error
        self.url = f"http://{host}:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def show(self, result: Result) -> None:
        """Make `result` the newest of its source."""
        with self._condition:
            previous = self._sources.get(result.source)
            show_times = previous.show_times if previous else deque(maxlen=_FRAME_RATE_WINDOW)
            show_times.append(time.monotonic())
            self._version += 1
            self._sources[result.source] = _SourceState(self._version, result, show_times)
            self._condition.notify_all()

    def _poll_results(self, client_version: int) -> dict[str, object]:
        """Return the results newer than `client_version`, waiting for one until the timeout."""
        with self._condition:
            self._condition.wait_for(lambda: self._version != client_version, _POLL_TIMEOUT_SECONDS)
            version = self._version
            # A client that is ahead was connected to an earlier process.
            client_version = client_version if client_version <= version else 0
            updates = [
                (state.result, list(state.show_times))
                for state in self._sources.values()
                if state.version > client_version
            ]
        return {"version": version, "results": [_serialize_result(*update) for update in updates]}

    def _is_allowed_host(self, host: str) -> bool:
        """Check a Host header against DNS rebinding: accept IP addresses and local host names."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._host_names or ipaddress.ip_address(name) is not None
        return False

    def close(self) -> None:
        """Stop the server and release its port."""
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> "LiveView":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _RequestHandler(BaseHTTPRequestHandler):
    view: LiveView
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        with suppress(ConnectionError):
            if not self.view._is_allowed_host(self.headers.get("Host", "")):
                self.send_error(HTTPStatus.FORBIDDEN, "Open the view by its IP address")
            elif path == "/results" and query.isascii() and query.isdigit() and len(query) < 20:
                self._send_body(
                    json.dumps(self.view._poll_results(int(query))).encode(), "application/json"
                )
            elif path in _STATIC_FILES:
                name, content_type = _STATIC_FILES[path]
                self._send_body(
                    (Path(__file__).with_name("page") / name).read_bytes(), content_type
                )
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

    def _send_body(self, body: bytes, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _CONTENT_SECURITY_POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _serialize_result(result: Result, show_times: list[float]) -> dict[str, object]:
    """Return `result` as JSON values for the page, with the images as data URLs."""
    image = result.image
    while max(image.shape[:2]) > _MAX_IMAGE_SIDE:
        image = halve_image(image)
    words = [
        {
            "text": word.text,
            "score": word.score,
            "track": word.track,
            "curve": to_polygon(word.bezier, POINTS_PER_SIDE).round(1).tolist(),
            "crop": _encode_data_url(word.crop(result.image, _CROP_HEIGHT))
            if index < _MAX_CROPS
            else None,
        }
        for index, word in enumerate(result.words)
    ]
    return {
        "source": redact_credentials(result.source),
        "size": result.image.shape[1::-1],
        "image": _encode_data_url(image),
        "words": words,
        "rate": (len(show_times) - 1) / max(show_times[-1] - show_times[0], 1e-6),
        "latency": result.latency,
        "dropped": result.dropped,
    }


def _encode_data_url(image: np.ndarray) -> str:
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}"
