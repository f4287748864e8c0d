"""USB cameras, CSI cameras and pipelines, against a mock of `cv2.VideoCapture`."""

import threading
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from abc_edge import OptionError, SourceError, SourceTimeoutError
from abc_edge.runtime.video.sources import cameras

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def video_capture(monkeypatch):
    """The mocked class. Its instance delivers three frames."""
    mock = Mock()
    mock.return_value.get.return_value = 30.0
    image = np.zeros((48, 64, 3), np.uint8)
    mock.return_value.read.side_effect = [(True, image)] * 3 + [(False, None)]
    monkeypatch.setattr(cv2, "VideoCapture", mock)
    monkeypatch.setattr(cameras, "get_gstreamer_version", lambda: "1.20")
    return mock


def test_missing_gstreamer_is_reported_with_the_remedy(spotter, monkeypatch):
    monkeypatch.setattr(cameras, "get_gstreamer_version", lambda: "")
    with pytest.raises(SourceError, match=r"CSI camera needs GStreamer.*pip uninstall opencv"):
        spotter.stream("csi://0")


def test_invalid_csi_url_is_refused(spotter):
    with pytest.raises(OptionError, match="csi://0/1920x1080@30, got 'csi://front'"):
        spotter.stream("csi://front")


def test_file_pipeline_yields_every_frame(spotter, video_capture):
    assert len(list(spotter.stream("filesrc location=a ! decodebin"))) == 3
    assert "drop" not in video_capture.call_args.args[0]


def test_csi_url_becomes_a_live_pipeline_that_drops_old_frames(spotter, video_capture):
    with pytest.raises(SourceError, match="csi://1/1920x1080@60: the stream stopped"):
        list(spotter.stream("csi://1/1920x1080@60", reconnect=0))
    pipeline, api, _ = video_capture.call_args.args
    for part in ("sensor-id=1", "width=1920", "60/1", "appsink max-buffers=1 drop=true"):
        assert part in pipeline
    assert api == cv2.CAP_GSTREAMER


def test_camera_index_opens_a_live_device_and_releases_it(spotter, video_capture):
    with pytest.raises(SourceError, match="stopped"):
        list(spotter.stream(2, reconnect=0))
    video_capture.assert_called_once_with(2, cv2.CAP_V4L2)
    video_capture.return_value.release.assert_called_once()


@pytest.mark.parametrize("source", ["0", "/dev/video0"])
def test_usb_camera_delivers_mjpg_although_opencv_prefers_gstreamer(monkeypatch, source):
    class JetPackCapture(Mock):
        """Its default API is GStreamer, where raw 720p over USB 2 has 9 frames per second."""

        def __init__(self, source=None, api=cv2.CAP_GSTREAMER, **options):
            super().__init__(**options)
            self.api, self.properties = api, {}

        def set(self, name, value):
            if self.api == cv2.CAP_V4L2:
                self.properties[name] = value

        def get(self, name):
            is_mjpg = self.properties.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter_fourcc(*"MJPG")
            return 60 if is_mjpg else 9

        def read(self):
            return True, np.zeros((48, 64, 3), np.uint8)

    monkeypatch.setattr(cv2, "VideoCapture", JetPackCapture)
    assert next(cameras.capture_frames(source, "camera", 1)).frame_rate == 60


def test_hanging_pipeline_raises_a_timeout(spotter, video_capture):
    finished = threading.Event()
    video_capture.return_value.read.side_effect = lambda: (not finished.wait(), None)
    with pytest.raises(SourceTimeoutError):
        next(spotter.stream("csi://0", timeout=0.1))
    finished.set()
