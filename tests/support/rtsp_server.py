"""Serves H.264 frames in a loop over RTSP on the loopback interface, with basic authentication.

Usage: /usr/bin/python3 rtsp_server.py DIRECTORY PORT PASSWORD     (it needs Debian's python3-gi)
"""

import sys
from itertools import count
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

directory, port, password = sys.argv[1:]
frames = [path.read_bytes() for path in sorted(Path(directory).glob("*.h264"))]
Gst.init(None)


def configure_media(_: object, media: GstRtspServer.RTSPMedia) -> None:
    indices = count()

    def push_frame(source: Gst.Element, _: int) -> None:
        index = next(indices)
        buffer = Gst.Buffer.new_wrapped(frames[index % len(frames)])
        buffer.pts = buffer.dts = index * Gst.SECOND // 30
        source.emit("push-buffer", buffer)

    media.get_element().get_by_name("frames").connect("need-data", push_frame)


factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    "( appsrc name=frames format=time caps=video/x-h264,stream-format=byte-stream,alignment=au"
    " ! rtph264pay name=pay0 )"
)
factory.connect("media-configure", configure_media)
role = "viewer, media.factory.access=(boolean)true, media.factory.construct=(boolean)true"
factory.add_role_from_structure(Gst.Structure.new_from_string(role))
token, auth = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
token.set_string("media.factory.role", "viewer")
auth.add_basic(GstRtspServer.RTSPAuth.make_basic("admin", password), token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(auth)
server.get_mount_points().add_factory("/camera", factory)
server.attach(None)
print("ready", flush=True)
GLib.MainLoop().run()
