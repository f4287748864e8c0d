"""An RTSP camera on the loopback interface, for tests and benchmarks."""

import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

import av

PASSWORD = "s3cr@t"
SYSTEM_PYTHON = "/usr/bin/python3"


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def store_frames(clip: Path, directory: Path) -> Path:
    """Write each H.264 packet of `clip` to `directory` as an Annex B file; return `directory`."""
    with av.open(str(clip)) as container:
        stream = container.streams.video[0]
        to_annex_b = av.bitstream.BitStreamFilterContext("h264_mp4toannexb", stream)
        packets = [packet for packet in container.demux(stream) if packet.size]
        packets = [converted for packet in packets for converted in to_annex_b.filter(packet)]
    for index, packet in enumerate(packets):
        (directory / f"{index:05}.h264").write_bytes(bytes(packet))
    return directory


class RtspCamera:
    """A GStreamer RTSP server in a subprocess, which can be stopped and restarted on its port."""

    def __init__(self, frame_directory: Path) -> None:
        self._frame_directory, self.port = frame_directory, find_free_port()
        self.url = f"rtsp://admin:{quote(PASSWORD)}@127.0.0.1:{self.port}/camera"

    def start(self) -> "RtspCamera":
        script = Path(__file__).with_name("rtsp_server.py")
        arguments = [str(script), str(self._frame_directory), str(self.port), PASSWORD]
        self.process = subprocess.Popen([SYSTEM_PYTHON, "-I", *arguments], stdout=subprocess.PIPE)
        if self.process.stdout is None or self.process.stdout.readline() != b"ready\n":
            raise RuntimeError(f"the RTSP server did not start on port {self.port}")
        return self

    def stop(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    __enter__, __exit__ = start, stop
