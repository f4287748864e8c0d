"""HTTP and TCP servers on the loopback interface, optionally with TLS."""

import re
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import NamedTuple

from tests.support.environment import require_tool


class Certificate(NamedTuple):
    path: str
    key_path: str


def generate_certificate(directory, name, alternative_name="IP:127.0.0.1", issuer=None):
    """Return a new certificate, signed by the certificate `issuer` or else self-signed."""
    certificate = Certificate(f"{directory}/{name}.pem", f"{directory}/{name}.key")
    command = [require_tool("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-addext", f"subjectAltName={alternative_name}"]
    command += ["-out", certificate.path, "-keyout", certificate.key_path]
    if issuer:
        command += ["-CA", issuer.path, "-CAkey", issuer.key_path]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, check=True, capture_output=True)
    return certificate


@contextmanager
def serve_tcp(handle_connection, certificate=None):
    """Call `handle_connection(socket)` in a thread for each client; yield `host:port`."""

    def handle_request(connection, *_):
        with suppress(OSError):
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(*certificate)
                connection = context.wrap_socket(connection, server_side=True)
            with connection:
                handle_connection(connection)

    with ThreadingTCPServer(("127.0.0.1", 0), handle_request) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextmanager
def serve_http(routes, certificate=None, supports_ranges=False):
    """Serve `routes` and yield the base URL.

    `routes` maps a path to its body, to a redirect's URL, or to a function of the request handler.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = routes.get(self.path.partition("?")[0])
            if callable(route):
                route(self)
            elif isinstance(route, str):
                self.respond(302, {"Location": route})
            elif route is None:
                self.respond(404, {})
            elif supports_ranges:
                start, size = int(re.search(r"\d+", self.headers["Range"])[0]), len(route)
                headers = {"Content-Range": f"bytes {start}-{size - 1}/{size}"}
                self.respond(206, headers | {"Content-Length": size - start}, route[start:])
            else:
                self.respond(200, {"Content-Length": len(route)}, route)

        def respond(self, status, headers, body=b""):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with serve_tcp(lambda connection: Handler(connection, ("", 0), None), certificate) as address:
        yield f"{'https' if certificate else 'http'}://{address}"
