"""A thread that drains a live stream, so that no backlog builds up in FFmpeg or the socket."""

import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

import av

# Reached only if decoding is too slow and the stream has no keyframe to skip to.
_MAX_PACKETS = 1024
# Time for the thread to take over the packets that FFmpeg buffered while it probed the stream.
_STARTUP_DELAY_SECONDS = 0.05


class PacketBatch(NamedTuple):
    packets: list[av.Packet]
    """The packets to decode, in order. After skipped ones, the first is a keyframe."""
    skipped_count: int
    """Number of packets that a later keyframe made unnecessary."""
    arrival_time: float
    """Of the last packet, in seconds by `time.monotonic`."""


class PacketQueue:
    """Iterates over the batches of `packets` that arrive while the caller decodes.

    As a context manager it runs the thread; the container must stay open until it exits.
    """

    def __init__(self, packets: Iterator[av.Packet]) -> None:
        self._condition = threading.Condition()
        self._packets: list[av.Packet] = []
        self._skipped_count, self._arrival_time = 0, 0.0
        self._error: Exception | None = None
        self._is_finished = False
        self._thread = threading.Thread(
            target=self._receive_packets, args=(packets,), name="abc_edge demuxer", daemon=True
        )

    def __enter__(self) -> "PacketQueue":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finish()
        self._thread.join()

    def __iter__(self) -> Iterator[PacketBatch]:
        time.sleep(_STARTUP_DELAY_SECONDS)
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._packets or self._is_finished)
                batch = PacketBatch(self._packets, self._skipped_count, self._arrival_time)
                self._packets, self._skipped_count = [], 0
                self._condition.notify_all()
            if not batch.packets:
                break
            yield batch
        if self._error:
            raise self._error

    def _receive_packets(self, packets: Iterator[av.Packet]) -> None:
        try:
            for packet in packets:
                with self._condition:
                    if packet.is_keyframe:
                        self._skipped_count += len(self._packets)
                        self._packets = []
                    self._packets.append(packet)
                    self._arrival_time = time.monotonic()
                    self._condition.notify_all()
                    self._condition.wait_for(
                        lambda: len(self._packets) < _MAX_PACKETS or self._is_finished
                    )
                    if self._is_finished:
                        return
        except Exception as error:
            self._error = error
        finally:
            self._finish()

    def _finish(self) -> None:
        with self._condition:
            self._is_finished = True
            self._condition.notify_all()
