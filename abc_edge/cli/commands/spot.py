"""`abc-edge spot`."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from abc_edge import LiveView, OptionError, Spotter
from abc_edge.cli import options
from abc_edge.cli.inputs import expand_inputs
from abc_edge.cli.saving import plan_spot_outputs
from abc_edge.cli.spot_output import SpotPrinter
from abc_edge.cli.spotting import SpotInput, SpotRunner
from abc_edge.cli.terminal import print_error
from abc_edge.datasets.text_files import read_words
from abc_edge.runtime.media_files import is_video_source
from abc_edge.runtime.region_syntax import load_region, parse_region
from abc_edge.runtime.spotter import DEFAULT_MODEL, DEFAULT_TIMEOUT


def run_spot(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...",
            help="Images, videos, directories, cameras (0, csi://0), URLs or pipelines.",
        ),
    ],
    model: options.Model = DEFAULT_MODEL,
    backend: options.Backend = "auto",
    size: options.Size = None,
    tile: Annotated[
        bool, typer.Option("--tile", help="Detect at full resolution, for small text.")
    ] = False,
    threads: options.Threads = None,
    min_score: options.MinScore = None,
    allow: Annotated[
        str | None,
        typer.Option(metavar="CHARS", help="The allowed characters, such as 0-9 or A-Z0-9."),
    ] = None,
    lexicon: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The allowed words, one per line.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="A pattern that a whole text must match.")
    ] = None,
    region: Annotated[
        list[str] | None,
        typer.Option(
            metavar="L,T,R,B",
            help="Read only this box, in pixels. May be repeated. Append :allow=CHARS, "
            ":lexicon=FILE or :pattern=REGEX to constrain only this box.",
        ),
    ] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Group the words into lines.")] = False,
    as_json: options.Json = False,
    save: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Draw the words into this image, video or directory."),
    ] = None,
    overwrite: options.Overwrite = False,
    view: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Show videos in a browser.")
    ] = None,
    frames: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop a video after N results.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="S", help="Seconds without data until a stream is stalled.")
    ] = DEFAULT_TIMEOUT,
    reconnect: Annotated[
        float, typer.Option(metavar="S", help="Seconds to keep reconnecting a lost stream.")
    ] = math.inf,
) -> None:
    """Read the words in images, videos and cameras."""
    sources, has_input_errors = expand_inputs(inputs)
    region_options = list(map(parse_region, region or ()))
    regions = [load_region(box, constraints) for box, constraints in region_options] or None
    lexicon_paths = [lexicon, *(constraints.get("lexicon") for _, constraints in region_options)]
    if save is None:
        spot_inputs = list(map(SpotInput, sources))
    else:
        output_paths = plan_spot_outputs(sources, save, [model, *lexicon_paths], overwrite)
        spot_inputs = list(map(SpotInput, sources, output_paths))
    entries = None if lexicon is None else read_words(lexicon)
    with ExitStack() as stack:
        spotter = Spotter(model, backend, threads, size, min_score, allow, entries, pattern, tile)
        runner = SpotRunner(
            spotter=stack.enter_context(spotter),
            printer=SpotPrinter(as_json, lines),
            regions=regions,
            view=stack.enter_context(_open_view(view, sources)) if view else None,
            overwrite=overwrite,
            max_frames=frames,
            timeout=timeout,
            reconnect=reconnect,
        )
        exit_status = runner.process_inputs(spot_inputs)
    raise typer.Exit(exit_status or int(has_input_errors))


def _open_view(address: str, sources: list[str]) -> LiveView:
    host, _, port = address.rpartition(":")
    if not port.isdecimal():
        raise OptionError(f"--view takes a port such as 8000, or HOST:PORT, not {address!r}")
    if not any(map(is_video_source, sources)):
        raise OptionError("--view shows videos and cameras, but all inputs are images")
    view = LiveView(int(port), host or "127.0.0.1")
    print_error(f"the view is at {view.url}")
    return view
