"""Files, snapshots, MJPEG and HLS over HTTP."""

import base64
import json
import threading
from contextlib import closing
from hashlib import md5
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np
import pytest

from abc_edge import SourceError, SourceTimeoutError
from tests.runtime.video.sources.media import (
    decode_images,
    encode_image,
    make_noise_images,
    open_frames,
    write_hls,
    write_video,
)
from tests.support.environment import SAMPLE_TEXTS
from tests.support.loopback_servers import serve_http

pytestmark = pytest.mark.unsanitized
JPEG = encode_image(make_noise_images(1)[0])
MULTIPART_HEADERS = {"Content-Type": "multipart/x-mixed-replace; boundary=frame"}


def format_part(jpeg):
    headers = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
    return headers.encode() + jpeg + b"\r\n"


@pytest.mark.parametrize("supports_ranges", [False, True])
@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts", "h264"])
def test_file_over_http_yields_the_same_frames_as_on_disk(tmp_path, suffix, supports_ranges):
    path = write_video(tmp_path / f"a.{suffix}", make_noise_images(20, 240, 320))
    with serve_http({"/a%20b": path.read_bytes()}, supports_ranges=supports_ranges) as url:
        frames = list(open_frames(f"{url.upper()}/a b"))
    assert not any(frame.is_live for frame in frames)
    np.testing.assert_array_equal([frame.get_image() for frame in frames], decode_images(path))


def test_http_failures_name_their_cause(spotter, tmp_path):
    data = write_video(tmp_path / "a.mkv", make_noise_images(20)).read_bytes()
    routes = {
        "/truncated": data[:-9000],
        "/interrupted": lambda http: http.respond(200, {"Content-Length": len(data)}, data[:-9000]),
        "/page": b"<html>Sign in</html>",
        "/snapshot": JPEG[:-900],
        "/local": (tmp_path / "a.mkv").as_uri(),
    }
    causes = {
        "/absent?token=abc": r"token=\*\*\*.*404",
        "/truncated": "truncated: the file has",
        "/interrupted": "the response ended at byte",
        "/page": "not a video",
        "/snapshot": "truncated|damaged",
        "/local": "302",
    }
    with serve_http(routes) as url:
        for path, cause in causes.items():
            with pytest.raises(SourceError, match=cause):
                list(spotter.stream(url + path))


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_snapshot_url_is_requested_once_and_yields_one_frame(cli, sample, suffix, has_length):
    data, requests = encode_image(sample, suffix), []

    def send_snapshot(http):
        requests.append(http.path)
        http.respond(200, {"Content-Length": len(data)} if has_length else {}, data)

    with serve_http({"/snapshot.cgi": send_snapshot}) as url:
        status, stdout, stderr = cli("spot", f"{url}/snapshot.cgi", "--json", "--reconnect", 0)
    assert (status, stderr, len(requests)) == (0, "", 1)
    assert sorted(word["text"] for word in json.loads(stdout)["words"]) == SAMPLE_TEXTS


@pytest.mark.parametrize(
    ("headers", "body"),
    [(MULTIPART_HEADERS, format_part(JPEG)), ({"Content-Type": "image/jpeg"}, 5 * JPEG)],
    ids=["multipart", "concatenated"],
)
def test_mjpeg_stream_is_live(spotter, headers, body):
    with (
        serve_http({"/": lambda http: http.respond(200, headers, body)}) as url,
        pytest.raises(SourceError, match="the stream stopped"),
    ):
        list(spotter.stream(url, reconnect=0))


def test_mjpeg_frame_is_delivered_before_the_next_one_is_sent():
    semaphore = threading.Semaphore(1)

    def send_frames(http):
        http.respond(200, MULTIPART_HEADERS)
        for index in range(4):
            semaphore.acquire(timeout=30)
            http.wfile.write(format_part(encode_image(np.full((48, 64), 50 * index, np.uint8))))

    with serve_http({"/": send_frames}) as url, closing(open_frames(url)) as frames:
        for index in range(4):
            assert next(frames).get_image().mean() == pytest.approx(50 * index, abs=2)
            semaphore.release()


def test_concatenated_jpeg_stream_starts_without_probing_many_frames():
    finished = threading.Event()

    def send_three_frames(http):
        http.respond(200, {}, 3 * JPEG)
        finished.wait(30)

    with serve_http({"/": send_three_frames}) as url, closing(open_frames(url)) as frames:
        assert next(frames).is_live
        finished.set()


def test_silent_server_raises_a_timeout():
    finished = threading.Event()

    def stall(http):
        http.respond(200, MULTIPART_HEADERS, format_part(JPEG))
        finished.wait(30)

    with serve_http({"/": stall}) as url, pytest.raises(SourceTimeoutError):
        list(open_frames(url, timeout=0.3))
    finished.set()


@pytest.mark.parametrize(
    "options",
    [{}, {"hls_flags": "single_file"}, {"hls_segment_type": "fmp4"}, {"hls_enc": "1"}],
    ids=["plain", "byte_ranges", "fmp4", "aes128"],
)
def test_hls_video_behind_a_redirect_yields_every_frame(tmp_path, options):
    if "hls_enc" in options:
        (tmp_path / "key").write_bytes(bytes(range(16)))
        (tmp_path / "key_info").write_text(f"key\n{tmp_path}/key\n")
        options = {"hls_key_info_file": str(tmp_path / "key_info")}
    routes = {f"/media{path}": body for path, body in write_hls(tmp_path, **options).items()}
    routes["/main"] = b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nvariant.m3u8\n"
    routes["/variant.m3u8"] = "/media/a.m3u8"
    with serve_http(routes) as url:
        assert len(decode_images(f"{url}/main")) == 30


def test_live_hls_playlist_is_reloaded(tmp_path):
    routes, request_count = write_hls(tmp_path), 0

    def send_playlist(http):
        nonlocal request_count
        request_count += 1
        segments = [f"#EXTINF:1,\na{index}.ts\n" for index in range(min(request_count, 3))]
        http.respond(200, {}, "".join(["#EXTM3U\n#EXT-X-TARGETDURATION:1\n", *segments]).encode())

    with serve_http(routes | {"/live": send_playlist}) as url:
        frame_count = 0
        with closing(open_frames(f"{url}/live", timeout=3)) as frames:
            while frame_count <= 20:
                frame = next(frames)
                frame_count += 1 + frame.skipped_count
    assert frame.is_live and request_count >= 3


def test_playlist_cannot_name_a_local_file(tmp_path):
    routes = write_hls(tmp_path)
    routes["/a.m3u8"] = routes["/a.m3u8"].replace(b"\na", f"\nfile://{tmp_path}/a".encode())
    with serve_http(routes) as url, pytest.raises(SourceError, match="unknown url type: file"):
        decode_images(f"{url}/a.m3u8")


def is_authorized(header, password):
    scheme, _, value = header.partition(" ")
    if scheme != "Digest":
        return base64.b64decode(value) == f"admin:{password}".encode()
    fields = parse_keqv_list(parse_http_list(value))
    secret, target = (
        md5(text.encode()).hexdigest()
        for text in (f"admin:camera:{password}", f"GET:{fields['uri']}")
    )
    text = f"{secret}:n:{fields['nc']}:{fields['cnonce']}:auth:{target}"
    return fields["response"] == md5(text.encode()).hexdigest()


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_password_from_the_environment_is_sent_once(spotter, monkeypatch, scheme):
    password, attempts = "p@ss/w#rd? 100%", []

    def send_snapshot(http):
        attempts.append(header := http.headers.get("Authorization", ""))
        if is_authorized(header, password):
            http.respond(200, {}, JPEG)
        else:
            http.respond(401, {"WWW-Authenticate": f'{scheme} realm="camera",nonce="n",qop="auth"'})

    with serve_http({"/a": send_snapshot}) as url:
        source = url.replace("//", "//admin:${ABC_EDGE_PASSWORD}@") + "/a?channel=1"
        monkeypatch.setenv("ABC_EDGE_PASSWORD", password)
        (result,) = spotter.stream(source)
        monkeypatch.setenv("ABC_EDGE_PASSWORD", "incorrect")
        with pytest.raises(SourceError, match="401"):
            next(spotter.stream(source))
    assert result.source == url.replace("//", "//***@") + "/a?channel=***"
    assert list(map(bool, attempts)) == [False, True, False, True]


def test_password_does_not_follow_a_redirect_to_another_server():
    attempts = []

    def request_password(http):
        attempts.append(http.headers.get("Authorization"))
        http.respond(401, {"WWW-Authenticate": 'Basic realm="camera"'})

    with (
        serve_http({"/": request_password}) as other_url,
        serve_http({"/": other_url}) as url,
        pytest.raises(SourceError, match="401"),
    ):
        decode_images(url.replace("//", "//admin:secret@"))
    assert attempts == [None]
