"""Small generated videos, and decoding without a model."""

import av
import cv2
import numpy as np

from abc_edge.runtime.video.sources.decoder import decode_video

CLIP_FRAME_COUNT = 30


def make_noise_images(count, height=48, width=64):
    return np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)


def encode_image(image, suffix=".jpg"):
    return cv2.imencode(suffix, image)[1].tobytes()


def write_video(path, images, codec="libx264", configure=None, codec_options=None, **open_options):
    """Encode BGR `images` at 10 fps and return `path`. `configure` receives the new stream."""
    with av.open(str(path), "w", **open_options) as container:
        height, width = images[0].shape[:2]
        options = {"g": "10"} | (codec_options or {})
        stream = container.add_stream(codec, 10, options, width=width, height=height)
        stream.codec_context.pix_fmt = {"gif": "rgb8", "mjpeg": "yuvj420p"}.get(codec, "yuv420p")
        if configure:
            configure(stream)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode(None))
    return path


def write_hls(directory, **hls_options):
    """Write a 30-frame HLS video and return its files' contents by URL path."""
    options = {"hls_time": "1", "hls_playlist_type": "vod"} | hls_options
    write_video(directory / "a.m3u8", make_noise_images(30), container_options=options)
    return {f"/{path.name}": path.read_bytes() for path in directory.iterdir()}


def open_frames(source, timeout=20):
    """Return the generator of `CapturedFrame` for a `Path` or a URL string."""
    return decode_video(str(source), not isinstance(source, str), timeout)


def decode_images(source):
    return [frame.get_image() for frame in open_frames(source)]
