"""The certificates that TLS connections trust, for Python's `ssl` and for FFmpeg."""

import os
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from abc_edge.errors import OptionError

CA_FILE_VARIABLE = "ABC_EDGE_CA_FILE"
_DEFAULT_TLS_PORTS = {"rtsps": 322, "rtmps": 443}


def create_tls_context() -> ssl.SSLContext:
    """Return a client context that checks the certificate chain and the host name.

    Raises `OptionError` if `ABC_EDGE_CA_FILE` does not name a PEM certificate file.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # A camera's own certificate is a trust anchor even if it is not self-signed.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    for path in _list_ca_files():
        context.load_verify_locations(path)
    return context


@contextmanager
def provide_ffmpeg_tls_options() -> Iterator[dict[str, str]]:
    """Yield FFmpeg options that verify against the same certificates as `create_tls_context`.

    FFmpeg takes a single file, and the default path in PyAV's wheels is absent on most systems.
    """
    with tempfile.NamedTemporaryFile(suffix=".pem") as bundle:
        bundle.write(b"\n".join(path.read_bytes() for path in _list_ca_files()))
        bundle.flush()
        yield {"tls_verify": "1", "ca_file": bundle.name}


def diagnose_tls_failure(url: str, timeout: float) -> str | None:
    """Repeat the handshake of an rtsps or rtmps `url` and return why it fails, or None.

    FFmpeg reports every TLS failure as an input/output error.
    """
    if url.startswith("rtsp:"):
        return "input/output error; if the server redirects to rtsps, open that URL for the cause"
    if not url.startswith(tuple(_DEFAULT_TLS_PORTS)):
        return None
    try:
        parts = urlsplit(url)
        address = parts.hostname, parts.port or _DEFAULT_TLS_PORTS[parts.scheme]
        with socket.create_connection(address, timeout) as connection:
            create_tls_context().wrap_socket(connection, server_hostname=parts.hostname).close()
    except ssl.SSLError as error:
        return describe_tls_error(error)
    except (OSError, ValueError):
        pass  # Not a TLS failure: FFmpeg's own message applies.
    return None


def describe_tls_error(error: ssl.SSLError) -> str:
    """Return the cause of a failed handshake, with the remedy for an unknown certificate."""
    if not isinstance(error, ssl.SSLCertVerificationError):
        return f"TLS failed: {error.reason or error.strerror}"
    cause = error.verify_message.rstrip(".")
    if "signed" in cause or "issuer" in cause:
        cause += f"; to trust it, set {CA_FILE_VARIABLE} to its PEM file"
    return f"TLS certificate verification failed: {cause}"


def _list_ca_files() -> list[Path]:
    """Return the system's CA bundle, followed by the user's file if there is one."""
    defaults = ssl.get_default_verify_paths()
    # Ubuntu 22.04 has no file at OpenSSL's default path, only the bundle in its default directory.
    system_path = Path(defaults.cafile or f"{defaults.capath}/ca-certificates.crt")
    paths = [system_path] if system_path.is_file() else []
    if user_path := os.environ.get(CA_FILE_VARIABLE):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(user_path)
        except OSError as error:
            cause = "not a PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise OptionError(f"{CA_FILE_VARIABLE}={user_path}: {cause}") from error
        paths.append(Path(user_path))
    return paths
