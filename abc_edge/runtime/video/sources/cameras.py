"""USB cameras, Jetson CSI cameras and GStreamer pipelines, through OpenCV."""

import re
import sys
import time
from collections.abc import Generator
from functools import partial
from itertools import count

import cv2

from abc_edge.errors import OptionError, SourceError, SourceTimeoutError
from abc_edge.image.color import to_bgr
from abc_edge.runtime.video.sources.addresses import SourceKind
from abc_edge.runtime.video.sources.frames import DEFAULT_FRAME_RATE, CapturedFrame
from abc_edge.utils.jetson import IS_JETSON, format_install_hint
from abc_edge.utils.redaction import redact_source

_CSI_PIPELINE = (
    "nvarguscamerasrc sensor-id={} ! video/x-raw(memory:NVMM),width={},height={},framerate={}/1"
    " ! nvvidconv ! video/x-raw,format=BGRx"
)
_DEFAULT_CSI_MODE = "0", "1280", "720", "30"
_DEFAULT_SINK = " ! videoconvert ! video/x-raw,format=BGR ! appsink sync=false"


def get_gstreamer_version() -> str:
    """Return the GStreamer version of this OpenCV build, or "" if it has none."""
    match = re.search(r"GStreamer:\s+YES \((.*)\)", cv2.getBuildInformation())
    return match[1] if match else ""


def build_pipeline(source: str, kind: SourceKind) -> str:
    """Return the complete GStreamer pipeline for a `csi://` URL or a user's pipeline."""
    if kind == "csi":
        match = re.fullmatch(r"csi://(\d*)(?:/(\d+)x(\d+)(?:@(\d+))?)?", source.strip().lower())
        if not match:
            raise OptionError(f"expected csi://0 or csi://0/1920x1080@30, got {source!r}")
        fields = zip(match.groups(), _DEFAULT_CSI_MODE, strict=True)
        source = _CSI_PIPELINE.format(*(value or default for value, default in fields))
    if not get_gstreamer_version():
        install_hint = format_install_hint("libopencv-python" if IS_JETSON else "python3-opencv")
        raise SourceError(
            f"{'a CSI camera' if kind == 'csi' else 'a pipeline'} needs GStreamer, which this "
            f"OpenCV lacks: pip uninstall opencv-python-headless opencv-python, {install_hint}"
        )
    pipeline = source if re.search(r"!\s*appsink\b", source) else source + _DEFAULT_SINK
    # A live sink keeps only the newest frame. The user's own properties follow and override these.
    properties = "max-buffers=1 drop=true" if _is_live(source) else "max-buffers=2"
    return re.sub(r"!\s*appsink\b", f"! appsink {properties}", pipeline)


def capture_frames(
    source: str, kind: SourceKind, timeout: float
) -> Generator[CapturedFrame, None, None]:
    """Yield the frames of a camera index, a device path or a pipeline from `build_pipeline`.

    `timeout` is in seconds. Raises `SourceError`, whose message has the cause but not the source.
    """
    capture = _open_camera(source) if kind == "camera" else _open_pipeline(source, timeout)
    is_live = _is_live(source)
    try:
        if not capture.isOpened():
            raise SourceError(
                "cannot open the camera: check that it is connected and not in use, and that this "
                "user is in the video group"
                if kind == "camera"
                else "the pipeline does not start: test it with gst-launch-1.0"
            )
        rate = capture.get(cv2.CAP_PROP_FPS)
        rate = rate if 0 < rate < 1000 else DEFAULT_FRAME_RATE
        for index in count():
            read_start_time = time.monotonic()
            has_frame, image = capture.read()
            if not has_frame:
                if time.monotonic() - read_start_time > 0.9 * timeout:
                    raise SourceTimeoutError(f"no frame for {timeout:g} s")
                if not index:
                    raise SourceError("the source opened but delivered no frame")
                return
            get_image = partial(to_bgr, image)
            yield CapturedFrame(get_image, index / rate, rate, time.monotonic(), is_live)
    finally:
        capture.release()


def _is_live(source: str) -> bool:
    return not re.search(r"filesrc\b|\buri=.?file:|\bnum-buffers=", source)


def _open_camera(source: str) -> cv2.VideoCapture:
    # JetPack's OpenCV would select GStreamer, which ignores the request for MJPG.
    api = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
    capture = cv2.VideoCapture(int(source) if source.strip().isdigit() else source, api)
    # Drivers default to 640x480, too coarse for text, and USB 2 needs compression for more.
    capture.set(cv2.CAP_PROP_FOURCC, int.from_bytes(b"MJPG", "little"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, 1280)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, 720)
    # One buffer is read while the driver fills the other; more would only hold older frames.
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)
    return capture


def _open_pipeline(pipeline: str, timeout: float) -> cv2.VideoCapture:
    if redact_source(pipeline) != pipeline:
        # OpenCV's warnings quote the pipeline. The module of `setLogLevel` depends on the version.
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)
    parameters = []
    if tuple(map(int, cv2.__version__.split(".")[:2])) >= (4, 7):
        for name in (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC):
            parameters += [name, round(1000 * timeout)]
    return cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER, parameters)
