"""`abc-edge synth`."""

from pathlib import Path
from typing import Annotated

import typer

from abc_edge.cli import options
from abc_edge.cli.terminal import escape_control_characters, print_error, show_progress


def run_synth(
    output_directory: Annotated[
        Path, typer.Argument(help="A new or empty directory, for images/ and labels.json.")
    ],
    fonts: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="A font, or a directory of fonts. Optional with --style."
        ),
    ] = None,
    words: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="UTF-8 text, one word per line. Optional with --style."),
    ] = None,
    style: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="sign, plate, segment-display, dot-matrix, receipt, page, form, container, "
            "color-contrast or cjk. Repeatable. Default: words painted on the background.",
        ),
    ] = None,
    backgrounds: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Images without text. Default: generated noise."),
    ] = None,
    count: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="N", help="The number of scenes.")
    ] = 100,
    size: Annotated[
        int, typer.Option(min=128, max=4096, metavar="N", help="The long side in pixels.")
    ] = 640,
    curved: Annotated[
        float,
        typer.Option(min=0, max=1, metavar="FRACTION", help="The fraction of curved lines."),
    ] = 0.5,
    order: options.Order = 3,
    seed: Annotated[int, typer.Option(metavar="N", help="The random seed.")] = 0,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=256, metavar="N", help="Processes. Default: the usable cores."),
    ] = None,
) -> None:
    """Render words, plates, displays or documents into scenes, with exact labels."""
    from abc_edge.synthesis.dataset import synthesize_dataset

    summary = synthesize_dataset(
        output_directory,
        fonts=fonts,
        words=words,
        styles=style or (),
        backgrounds=backgrounds,
        count=count,
        size=size,
        curved=curved,
        order=order,
        seed=seed,
        workers=workers,
        progress=show_progress,
    )
    if skipped := summary.skipped_words:
        print_error(f"no font covers {len(skipped)} of the words, such as {skipped[0][:40]!r}")
    message = f"Wrote {count} scenes with {summary.word_count} words into {output_directory}"
    print(escape_control_characters(message))
