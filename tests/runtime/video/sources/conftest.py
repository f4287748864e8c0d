import os
import subprocess
from functools import partial

import pytest

from tests.runtime.video.sources.media import CLIP_FRAME_COUNT
from tests.support.clips import generate_moving_frames, write_clip
from tests.support.environment import skip_or_fail
from tests.support.rtsp_camera import SYSTEM_PYTHON, RtspCamera, store_frames


@pytest.fixture(scope="session")
def clip(sample, tmp_path_factory):
    """A video of the sample image, under a name that FFmpeg could take for a URL or a pattern."""
    path = tmp_path_factory.mktemp("clips") / "caf\u00e9 100%d:1.MP4"
    write_clip(path, (frame for frame, _ in generate_moving_frames(sample, 0, CLIP_FRAME_COUNT)))
    return path


@pytest.fixture(scope="session")
def create_camera(clip):
    check = "import gi; gi.require_version('GstRtspServer', '1.0')"
    if not os.path.exists(SYSTEM_PYTHON) or subprocess.call([SYSTEM_PYTHON, "-c", check]):
        skip_or_fail("python3-gi and gir1.2-gst-rtsp-server-1.0")
    return partial(RtspCamera, store_frames(clip, clip.parent))
