"""Serves a spotter on this machine: python demos/http_service.py [PORT]

curl --data-binary @docs/sample.jpg 'http://127.0.0.1:8000/?allow=0-9'
"""

import json
import sys
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from abc_edge import ImageError, OptionError, Spotter

MAX_BODY_BYTES = 32 * 2**20
spotter = Spotter()
# Bounds the memory of decoded images. Further requests wait.
inference_slots = threading.Semaphore(2)


class SpotHandler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            return self.send_json(HTTPStatus.LENGTH_REQUIRED, error="Content-Length is required")
        if float(length) > MAX_BODY_BYTES:
            message = f"the limit is {MAX_BODY_BYTES} bytes"
            return self.send_json(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, error=message)
        content = self.rfile.read(int(length))
        allow = dict(parse_qsl(urlsplit(self.path).query)).get("allow")
        try:
            with inference_slots:
                words = spotter(content, allow=allow)
        except (ImageError, OptionError) as error:
            return self.send_json(HTTPStatus.BAD_REQUEST, error=str(error))
        self.send_json(HTTPStatus.OK, words=[word.to_dict() for word in words])

    def send_json(self, status: HTTPStatus, **record: object) -> None:
        body = json.dumps(record).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


port = int(sys.argv[1]) if sys.argv[1:] else 8000
with suppress(KeyboardInterrupt), ThreadingHTTPServer(("127.0.0.1", port), SpotHandler) as server:
    print(f"Listening at http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
