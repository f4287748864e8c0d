"""Credentials appear in no source name, message, traceback or log record."""

import logging
import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abc_edge import AbcEdgeError, Spotter
from abc_edge.utils.redaction import redact_credentials, redact_source
from tests.support.loopback_servers import serve_http

pytestmark = pytest.mark.unsanitized
CASES = {
    "rtsp://admin:secret@cam:554/a": "rtsp://***@cam:554/a",
    "https://TOKEN@cam.test/a": "https://***@cam.test/a",
    "https://TO/KEN@cam.test/a": "https://***@cam.test/a",
    "rtsp://john.doe:12/34@cam": "rtsp://***@cam",
    "rtsp://me@mail.test:a b@c@cam/a": "rtsp://***@cam/a",
    "http://cam/a?loginpas=1&p=2&sig=3=&jwt=a.b": "http://cam/a?loginpas=***&p=***&sig=***&jwt=***",
    "http://cam/a?TOKEN&empty=#fragment": "http://cam/a?***&empty=#***",
    "http://u:secret@cam:80/a?p=a@b": "http://***@cam:80/a?p=***",
    "http://cam:80/a?p=a@b": "http://cam:80/a?p=***",
    "http://[::1]:80/a?p=a": "http://[::1]:80/a?p=***",
    "http://cam/a?next=http://u:secret@other/": "http://cam/a?next=***",
    "rtsp://cam/user=admin&password=secret": "rtsp://cam/user=***&password=***",
    "/home/rtsp:/admin:secret@cam/a": "/home/rtsp:/***@cam/a",
    "rtsp//admin:secret@cam/a": "rtsp//***@cam/a",
    "admin:secret@192.0.2.1/a": "***@192.0.2.1/a",
    "cam.test/a?token=secret": "cam.test/a?token=***",
    'rtspsrc user-id=me user-pw="a \\" b" ! x': "rtspsrc user-id=*** user-pw=*** ! x",
    'souphttpsrc location="http://c/?p=a b" ! x': 'souphttpsrc location="http://c/?p=***" ! x',
    "rtspsrc location=rtsp://u:a@c latency=0 ! x": "rtspsrc location=rtsp://***@c latency=0 ! x",
}
UNCHANGED = [
    "rtsp://cam:554/a",
    "http://cam.test/logo@2x.png",
    "csi://0/1920x1080@30",
    "photos/key=1&token=2/logo@2x.png",
    "/data/src copy/my key=1.jpg",
    "what?a=b.jpg",
    "12:30@gate.mp4",
    r"C:\video\a@b.mp4",
    "x264enc key-int-max=30 ! fakesink",
]


@pytest.mark.parametrize(("source", "expected"), [*CASES.items(), *((s, s) for s in UNCHANGED)])
def test_source_is_redacted_alone_and_within_a_message(source, expected):
    assert redact_source(source) == redact_source(expected) == expected
    for template in ("{}: failed", "cannot open '{}'.", "got {}, mail me@host"):
        assert redact_credentials(template.format(source)) == template.format(expected)


@settings(max_examples=500)
@given(
    st.text(st.characters(codec="ascii", categories=["L", "N", "P", "S"]), min_size=1),
    st.sampled_from(
        [
            "rtsp://{}@cam:554/a",
            "RTSP:/{}@cam",
            "rtspsrc location=rtsp://{}@cam ! x",
            "a: udp://{}@c",
        ]
    ),
)
def test_unescaped_password_is_redacted(password, template):
    assert redact_source(template.format(f"user:{password}")) == template.format("***")


def test_existing_file_named_like_a_url_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gate:1@2.mp4").touch()
    assert redact_source("gate:1@2.mp4") == "gate:1@2.mp4"
    assert redact_credentials("gate:1@2.mp4: damaged") == "gate:1@2.mp4: damaged"


def test_overlong_url_is_masked_entirely():
    assert redact_source(f"rtsp://u:{'a:/' * 100_000}@cam") == "rtsp://***"


@pytest.fixture
def url():
    with serve_http({}) as base_url:
        yield base_url.replace("//", "//hidden1:hidden2@") + "/a.jpg?p=hidden3"


def test_tracebacks_and_their_causes_are_redacted(spotter, url):
    for call in (spotter, Spotter, lambda source: next(spotter.stream(source))):
        with pytest.raises(AbcEdgeError) as caught:
            call(url)
        text = "".join(traceback.format_exception(caught.value)) + repr(caught.value)
        assert "***@127.0.0.1" in text and "hidden" not in text


@pytest.mark.parametrize(
    ("arguments", "expected_status"),
    [
        ("spot URL", 1),
        ("verify URL", 1),
        ("bench URL", 1),
        ("eval URL", 1),
        ("spot a.jpg --model URL", 1),
        ("spot a.jpg --lexicon URL", 1),
        ("doctor URL", 2),
        ("URL", 2),
    ],
)
def test_command_output_is_redacted(cli, url, arguments, expected_status):
    status, stdout, stderr = cli(*arguments.replace("URL", url).split())
    assert status == expected_status and "***@127" in stderr and "hidden" not in stdout + stderr


@pytest.mark.parametrize("prefix", ["rtsp:/", "rstp://", "rtsp//", "rtsp:", ""])
def test_mistyped_url_is_redacted(cli, prefix):
    status, _, stderr = cli("spot", f"{prefix}admin:hidden@127.0.0.1/a")
    assert status == 1 and "***@127" in stderr and "hidden" not in stderr


def test_log_records_are_redacted(caplog):
    logging.getLogger("abc_edge").warning("%s: 100%% lost", "rtsp://u:hidden@cam?p=hidden")
    assert caplog.messages == ["rtsp://***@cam?p=***: 100% lost"]
