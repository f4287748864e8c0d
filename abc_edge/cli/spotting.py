"""The image and video loops of `abc-edge spot`."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby, islice, repeat
from pathlib import Path
from typing import NamedTuple

from abc_edge import ImageError, LiveView, Result, SourceError, Spotter, Stream, VideoWriter, draw
from abc_edge.cli.spot_output import SpotPrinter
from abc_edge.cli.terminal import print_error
from abc_edge.image.io import OUTPUT_FORMATS, Page, read_pages, write_image
from abc_edge.runtime.constraints import Regions
from abc_edge.runtime.inputs import MAX_DECODING_THREADS
from abc_edge.runtime.media_files import is_video_source
from abc_edge.runtime.spotter import get_default_thread_count
from abc_edge.runtime.video.sources.addresses import classify_source
from abc_edge.utils.prefetching import prefetch_results

# A shell reports a process that signal N ended with the status 128 + N.
_SIGNAL_STATUS_BASE = 128


class SpotInput(NamedTuple):
    source: str
    output_paths: Sequence[Path] = ()
    """With `--save`, the path of the video, or one path for each page."""


@dataclass
class SpotRunner:
    """Runs a spotter over the inputs. An input that fails is reported, and the others still run."""

    spotter: Spotter
    printer: SpotPrinter
    regions: Regions | None
    view: LiveView | None
    overwrite: bool
    max_frames: int | None
    timeout: float
    reconnect: float
    _exit_status: int = field(default=0, init=False)
    _stream: Stream | None = field(default=None, init=False)

    def process_inputs(self, inputs: Sequence[SpotInput]) -> int:
        """Process the files in order and then the live sources, and return the exit status."""
        file_inputs, live_inputs = list[SpotInput](), list[SpotInput]()
        for item in inputs:
            (file_inputs if classify_source(item.source) == "file" else live_inputs).append(item)
        with self._handle_stop_signals():
            for is_video, group in groupby(file_inputs, lambda item: is_video_source(item.source)):
                if is_video:
                    for item in group:
                        self._process_videos([item])
                else:
                    self._process_images(list(group))
            # Live sources never end, so they run last, and concurrently.
            if live_inputs:
                self._process_videos(live_inputs)
        return self._exit_status

    @property
    def _is_interrupted(self) -> bool:
        return self._exit_status > _SIGNAL_STATUS_BASE

    @contextmanager
    def _handle_stop_signals(self) -> Iterator[None]:
        """Finish the current frame after the first SIGINT or SIGTERM, so outputs are valid."""

        def request_stop(signal_number: int, _: object) -> None:
            self._exit_status = _SIGNAL_STATUS_BASE + signal_number
            signal.signal(signal_number, signal.SIG_DFL)
            if self._stream:
                self._stream.stop()

        previous_handlers = {
            number: signal.signal(number, request_stop)
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            yield
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)

    def _process_images(self, inputs: Sequence[SpotInput]) -> None:
        for (source, output_paths), page in _prefetch_pages(inputs):
            if self._is_interrupted:
                return
            if isinstance(page, ImageError):
                self._report_error(page)
                continue
            try:
                words = self.spotter(page.image, regions=self.regions)
                self.printer.print_page(source, page, words)
                if page.page_index < len(output_paths):
                    write_image(output_paths[page.page_index], draw(page.image, words))
                elif output_paths:
                    # The pages of a pipe cannot be counted when the outputs are planned.
                    raise ImageError(f"{source}: page {page.page_index + 1} was not saved")
            except ImageError as error:
                self._report_error(error)

    def _process_videos(self, inputs: Sequence[SpotInput]) -> None:
        if self._is_interrupted:
            return
        sources, on_event = [item.source for item in inputs], self.printer.print_event
        try:
            with ExitStack() as stack:
                self._stream = stream = stack.enter_context(
                    self.spotter.stream(
                        sources, self.regions, self.timeout, self.reconnect, on_event
                    )
                )
                writers = {
                    name: self._open_writer(path, stack)
                    for name, item in zip(stream.sources, inputs, strict=True)
                    for path in item.output_paths
                }
                for result in islice(stream, self.max_frames):
                    self.printer.print_result(result)
                    if writers:
                        writers[result.source].write(result)
                    if self.view:
                        self.view.show(result)
        except (ImageError, SourceError) as error:
            self._report_error(error)

    def _open_writer(self, path: Path, stack: ExitStack) -> "VideoWriter | _SnapshotWriter":
        if path.suffix.lower() in OUTPUT_FORMATS:
            return _SnapshotWriter(path)
        return stack.enter_context(VideoWriter(path, overwrite=self.overwrite))

    def _report_error(self, error: Exception) -> None:
        print_error(error)
        self._exit_status = self._exit_status or 1


class _SnapshotWriter:
    """Saves the only result of a snapshot URL as an image."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_written = path, False

    def write(self, result: Result) -> None:
        if self._is_written:
            raise ImageError(
                f"--save {self._path} holds one frame, but {result.source} is a video; "
                "name a video file"
            )
        write_image(self._path, draw(result.image, result.words))
        self._is_written = True


def _prefetch_pages(inputs: Sequence[SpotInput]) -> Iterator[tuple[SpotInput, Page | ImageError]]:
    """Yield the pages of each input, while other threads decode those of the next inputs.

    A 12-megapixel photo takes longer to decode than to read, so one thread would not keep up.
    """
    thread_count = min(get_default_thread_count(), MAX_DECODING_THREADS)
    tasks = (partial(_start_decoding, item.source) for item in inputs)
    for item, pages in zip(inputs, prefetch_results(tasks, thread_count), strict=True):
        for page in pages:
            yield item, page


def _start_decoding(source: str) -> Iterator[Page | ImageError]:
    """Decode the first page of `source` now, and each other page while its predecessor is used."""
    pages = _decode_pages(source)
    first_page = next(pages)
    if isinstance(first_page, ImageError) or first_page.page_count == 1:
        return iter([first_page])
    tasks = repeat(partial(next, pages, None))
    return chain([first_page], iter(prefetch_results(tasks, 1).__next__, None))


def _decode_pages(source: str) -> Iterator[Page | ImageError]:
    """Yield the pages of `source`, followed by its error if it has one."""
    try:
        yield from read_pages(source)
    except ImageError as error:
        yield error
