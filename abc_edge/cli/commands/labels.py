"""`abc-edge labels`."""

from pathlib import Path
from typing import Annotated

import typer

from abc_edge import OptionError
from abc_edge.cli import options
from abc_edge.cli.saving import check_output_paths, make_output_paths
from abc_edge.cli.terminal import escape_control_characters, show_progress
from abc_edge.image.io import write_image


def run_labels(
    dataset: options.Labels,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the fitted curves into this directory.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Draw only the first N images.")
    ] = None,
    overwrite: options.Overwrite = False,
    coco: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the labels to a new file, as AdelaiDet's JSON."),
    ] = None,
    order: options.Order = 3,
    alphabet: options.Alphabet = None,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, metavar="N", help="Class ids per word in the JSON. Default: 25 or 100."
        ),
    ] = None,
) -> None:
    """Validate a labeled dataset, draw its fitted curves, or convert it."""
    from abc_edge.datasets.alphabets import read_characters
    from abc_edge.datasets.formats.coco import write_coco
    from abc_edge.datasets.loading import load_dataset
    from abc_edge.datasets.word_crops import find_crop_table, load_word_crops
    from abc_edge.evaluation.drawing import draw_annotations

    if find_crop_table(dataset):
        if draw or coco:
            raise OptionError(f"--draw and --coco need outlines, but {dataset} has word crops")
        crops = load_word_crops(dataset)
        print(f"{len(crops)} legible word crops")
        _print_characters([text for _, text in crops])
        return
    if coco and coco.exists():
        raise OptionError(f"--coco {coco} exists, and may hold labels; name another file")
    characters = read_characters(alphabet)
    samples = load_dataset(dataset, "all", characters)
    image_paths = [str(sample.image_path) for sample in samples]
    output_paths = make_output_paths(draw, image_paths[:limit], "labels") if draw else {}
    check_output_paths("--draw", output_paths.values(), image_paths, overwrite)

    texts = [annotation.text for sample in samples for annotation in sample.annotations]
    print(f"{len(samples)} images, {len(texts)} labels, {texts.count(None)} of them illegible")
    _print_characters([text for text in texts if text])
    if coco:
        coco.parent.mkdir(parents=True, exist_ok=True)
        write_coco(coco, samples, order, characters, steps)
        print(escape_control_characters(f"Wrote {coco}"))
    if draw:
        draw.mkdir(parents=True, exist_ok=True)
        for sample in show_progress(samples[:limit]):
            write_image(output_paths[str(sample.image_path)], draw_annotations(sample, order))
        print(escape_control_characters(f"Drew into {draw}; each word must start at its red edge"))


def _print_characters(texts: list[str]) -> None:
    characters = "".join(sorted(set("".join(texts))))
    print(escape_control_characters(f"{len(characters)} characters: {characters}"))
