"""Certificate verification for https, HLS segments, rtsps and rtmps."""

import re
import select
import socket
from contextlib import ExitStack, closing, contextmanager

import pytest

from abc_edge import AbcEdgeError, SourceError
from tests.runtime.video.sources.media import (
    decode_images,
    encode_image,
    make_noise_images,
    open_frames,
    write_hls,
)
from tests.support.loopback_servers import generate_certificate, serve_http, serve_tcp

pytestmark = pytest.mark.unsanitized
TRANSPORTS = ["https", "redirect", "hls", "rtsps", "rtsp_redirect", "rtmps"]


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    authority = generate_certificate(directory, "authority", "DNS:authority.test")
    return {
        "authority": authority,
        "self_signed": generate_certificate(directory, "self_signed"),
        "issued": generate_certificate(directory, "issued", issuer=authority),
        "other_host": generate_certificate(directory, "other_host", "DNS:camera.test", authority),
    }


@pytest.fixture(autouse=True)
def _trust_authority(certificates, monkeypatch):
    """Make the test authority the system's trust store."""
    monkeypatch.setenv("SSL_CERT_FILE", certificates["authority"].path)
    monkeypatch.delenv("ABC_EDGE_CA_FILE", raising=False)


@contextmanager
def serve_transport(transport, certificate, directory):
    """Yield a URL that leads to a TLS server, and the list of requests which that receives."""
    requests = []

    def record_request(connection):
        if data := connection.recv(4096):
            requests.append(data)

    with ExitStack() as stack:
        address = stack.enter_context(serve_tcp(record_request, certificate))

        def redirect_rtsp(connection):
            sequence_number = re.search(r"CSeq: \d+", connection.recv(4096).decode())[0]
            headers = f"{sequence_number}\r\nLocation: rtsps://{address}/a"
            connection.sendall(f"RTSP/1.0 302 Moved\r\n{headers}\r\n\r\n".encode())

        if transport == "redirect":
            url = stack.enter_context(serve_http({"/": f"https://{address}/a"}))
        elif transport == "hls":
            playlist = write_hls(directory)["/a.m3u8"]
            playlist = playlist.replace(b"\na", f"\nhttps://{address}/a".encode())
            url = stack.enter_context(serve_http({"/a.m3u8": playlist})) + "/a.m3u8"
        elif transport == "rtsp_redirect":
            url = f"rtsp://{stack.enter_context(serve_tcp(redirect_rtsp))}/a"
        else:
            url = f"{transport}://{address}/a/b"
        yield url, requests


@pytest.mark.parametrize(
    ("name", "cause"),
    [("self_signed", "self.signed certificate.*ABC_EDGE_CA_FILE"), ("other_host", "mismatch")],
)
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_invalid_certificate_is_refused_before_any_request(
    certificates, tmp_path, transport, name, cause
):
    if transport == "rtsp_redirect":
        cause = "redirects to rtsps"
    with (
        serve_transport(transport, certificates[name], tmp_path) as (url, requests),
        pytest.raises(SourceError, match=cause),
    ):
        decode_images(url)
    assert not requests


@pytest.mark.parametrize(
    ("name", "ca_file"),
    [("issued", None), ("issued", "self_signed"), ("self_signed", "self_signed")],
)
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_trusted_certificate_completes_the_handshake(
    certificates, monkeypatch, tmp_path, transport, name, ca_file
):
    if ca_file:
        monkeypatch.setenv("ABC_EDGE_CA_FILE", certificates[ca_file].path)
    # The server closes the connection without a response.
    with (
        serve_transport(transport, certificates[name], tmp_path) as (url, requests),
        pytest.raises(SourceError) as caught,
    ):
        decode_images(url)
    assert requests and "certificate" not in str(caught.value)


def test_hls_over_https_yields_every_frame(certificates, tmp_path):
    with serve_http(write_hls(tmp_path), certificates["issued"]) as url:
        assert len(decode_images(f"{url}/a.m3u8")) == 30


def test_rtsps_camera_yields_frames(certificates, create_camera):
    def forward_to_camera(client):
        with socket.create_connection(("127.0.0.1", camera.port)) as server:
            while True:
                sender = select.select([client, server], [], [])[0][0]
                if not (data := sender.recv(2**16)):
                    return
                (server if sender is client else client).sendall(data)

    with create_camera() as camera, serve_tcp(forward_to_camera, certificates["issued"]) as address:
        url = camera.url.replace("rtsp", "rtsps").replace(f"127.0.0.1:{camera.port}", address)
        with closing(open_frames(url)) as frames:
            assert next(frames).get_image().shape == (720, 1280, 3)


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("a.jpg", "not a PEM")])
def test_invalid_ca_file_is_reported(certificates, monkeypatch, tmp_path, scheme, name, cause):
    (tmp_path / "a.jpg").write_bytes(encode_image(make_noise_images(1)[0]))
    monkeypatch.setenv("ABC_EDGE_CA_FILE", str(tmp_path / name))
    with (
        serve_transport(scheme, certificates["issued"], tmp_path) as (url, _),
        pytest.raises(AbcEdgeError, match=f"ABC_EDGE_CA_FILE=.*{name}: {cause}"),
    ):
        decode_images(url)
