"""Decoding of video files, network streams and snapshot URLs with FFmpeg."""

import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import av
from av.container import InputContainer
from av.stream import Disposition

from abc_edge.errors import ImageError, SourceError, SourceTimeoutError
from abc_edge.image.io import MAX_PIXELS, read_image
from abc_edge.runtime.video.sources.containers import open_source
from abc_edge.runtime.video.sources.display import FrameConverter
from abc_edge.runtime.video.sources.frames import DEFAULT_FRAME_RATE, CapturedFrame
from abc_edge.runtime.video.sources.packet_queue import PacketQueue

# Demuxers for images without a container, which may be one image or an endless sequence.
_IMAGE_FORMATS = "jpeg_pipe", "mjpeg", "png_pipe", "bmp_pipe", "tiff_pipe", "webp_pipe"


def decode_video(
    source: str, is_file: bool, timeout: float
) -> Generator[CapturedFrame, None, None]:
    """Yield every frame of a finite `source`, or the newest frames of a live one.

    `timeout` is in seconds and applies to URLs. Raises `SourceError`, whose message has the cause
    but not the source, after the frames that could be decoded.
    """
    with open_source(source, is_file, timeout) as (container, is_live):
        stream = _select_video_stream(container)
        packets: Iterator[av.Packet] = container.demux(stream)
        if container.format.name in _IMAGE_FORMATS:
            first_packets = list(islice(packets, 2))
            if len(first_packets) == 2 and not first_packets[1].size:
                yield _decode_snapshot(bytes(first_packets[0]))
                return
            packets = chain(first_packets, packets)
        if is_live:
            yield from _decode_live(stream, packets, timeout)
        else:
            yield from _decode_finite(stream, packets)


def _select_video_stream(container: InputContainer) -> av.VideoStream:
    """Return the first decodable video stream; cover art only if there is no other."""
    streams = [stream for stream in container.streams.video if stream.codec_context is not None]
    if not streams:
        raise SourceError("no video stream that can be decoded")
    stream = min(streams, key=lambda stream: Disposition.attached_pic in stream.disposition)
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    return stream


def _decode_snapshot(data: bytes) -> CapturedFrame:
    """Decode one encoded image exactly as an image file is decoded."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        try:
            image = read_image(file.name)
        except ImageError as error:
            raise SourceError(str(error).removeprefix(f"{file.name}: ")) from None
    return CapturedFrame(image.view, 0.0, DEFAULT_FRAME_RATE, time.monotonic(), is_live=False)


def _decode_finite(stream: av.VideoStream, packets: Iterator[av.Packet]) -> Iterator[CapturedFrame]:
    """Yield every frame, then raise `SourceError` if packets within the video were invalid.

    Invalid packets before the first frame or at the very end are normal in a recording.
    """
    converter, rate = FrameConverter(stream), float(stream.guessed_rate or DEFAULT_FRAME_RATE)
    frame_count = invalid_count = 0
    is_previous_invalid = False
    timestamp, time_offset = -1 / rate, None
    for packet in packets:
        arrival_time = time.monotonic()
        invalid_count += is_previous_invalid and packet.size > 0
        try:
            frames, is_previous_invalid = stream.decode(packet), False
        except av.error.InvalidDataError:
            frames, is_previous_invalid = [], frame_count > 0
        for frame in frames:
            if frame.time is None:
                timestamp += 1 / rate
            else:
                # Timestamps start anywhere, and restart where recordings were concatenated.
                if time_offset is None or frame.time + time_offset < timestamp:
                    time_offset = timestamp + 1 / rate - frame.time
                timestamp = frame.time + time_offset
            frame_count += 1
            get_image = partial(converter.convert, frame)
            yield CapturedFrame(get_image, timestamp, rate, arrival_time, is_live=False)
    if not frame_count:
        raise SourceError("damaged: no frame could be decoded")
    if invalid_count:
        raise SourceError(f"damaged: {invalid_count} invalid packets, {frame_count} frames decoded")


def _decode_live(
    stream: av.VideoStream, packets: Iterator[av.Packet], timeout: float
) -> Iterator[CapturedFrame]:
    """Yield the newest frame of each batch of packets, so that slow decoding adds no delay."""
    converter, rate = FrameConverter(stream), float(stream.guessed_rate or DEFAULT_FRAME_RATE)
    start_time = last_frame_time = time.monotonic()
    skipped_count = 0
    with PacketQueue(packets) as queue:
        for batch in queue:
            if batch.skipped_count:
                stream.codec_context.flush_buffers()
            skipped_count += batch.skipped_count
            newest_frame = None
            for packet in batch.packets:
                with suppress(av.error.InvalidDataError):
                    for frame in stream.decode(packet):
                        skipped_count += newest_frame is not None
                        newest_frame = frame
            if newest_frame is not None:
                get_image = partial(converter.convert, newest_frame)
                timestamp = batch.arrival_time - start_time
                yield CapturedFrame(
                    get_image, timestamp, rate, batch.arrival_time, True, skipped_count
                )
                skipped_count, last_frame_time = 0, time.monotonic()
            elif batch.arrival_time - last_frame_time > timeout:
                raise SourceTimeoutError(f"no frame for {timeout:g} s")
