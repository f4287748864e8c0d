"""`abc-edge eval`."""

import json
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from abc_edge import OptionError, Spotter
from abc_edge.cli import options
from abc_edge.cli.saving import check_output_paths, make_output_paths
from abc_edge.cli.terminal import escape_control_characters, format_table, show_progress
from abc_edge.evaluation.protocols import DEFAULT_PROTOCOL, PROTOCOLS, get_protocol
from abc_edge.image.io import write_image
from abc_edge.runtime.spotter import DEFAULT_MODEL

if TYPE_CHECKING:
    from abc_edge.evaluation.scoring import Score
    from abc_edge.evaluation.word_crops import WordCropScore


class Split(str, Enum):
    all = "all"
    train = "train"
    validation = "validation"


def run_eval(
    dataset: options.Labels,
    split: Annotated[
        Split, typer.Option(help="Training holds out every tenth image for validation.")
    ] = Split.all,
    protocol: Annotated[
        str | None,
        typer.Option(
            metavar="P", help=f"Scoring rule: {', '.join(PROTOCOLS)}. Default: {DEFAULT_PROTOCOL}."
        ),
    ] = None,
    lexicon: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Also score with this word list, or directory of lists."),
    ] = None,
    full_lexicon: Annotated[
        bool, typer.Option("--full-lexicon", help="Also score with all labels as the lexicon.")
    ] = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Draw the images with the most errors into DIR."),
    ] = None,
    worst: Annotated[
        int, typer.Option(min=1, metavar="N", help="The number of images that --save draws.")
    ] = 10,
    overwrite: options.Overwrite = False,
    alphabet: options.Alphabet = None,
    model: options.Model = DEFAULT_MODEL,
    backend: options.Backend = "auto",
    size: options.Size = None,
    threads: options.Threads = None,
    min_score: options.MinScore = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on a labeled dataset, or on cropped words."""
    from abc_edge.datasets.alphabets import read_characters
    from abc_edge.datasets.loading import load_dataset
    from abc_edge.datasets.word_crops import find_crop_table, load_word_crops
    from abc_edge.evaluation.drawing import draw_errors, select_worst_images
    from abc_edge.evaluation.evaluator import evaluate_model
    from abc_edge.evaluation.lexicon import build_full_lexicon, load_lexicon
    from abc_edge.evaluation.word_crops import evaluate_word_crops

    if find_crop_table(dataset):
        spotting_options = {
            "--protocol": protocol,
            "--lexicon": lexicon,
            "--full-lexicon": full_lexicon,
            "--save": save,
            "--size": size,
            "--min-score": min_score,
        }
        if names := [name for name, value in spotting_options.items() if value]:
            raise OptionError(f"{names[0]} does not apply to the word crops of {dataset}")
        crops = load_word_crops(dataset, split.value)
        with Spotter(model, backend, threads) as spotter:
            _print_crop_score(spotter, evaluate_word_crops(spotter, show_progress(crops)), as_json)
        return

    protocol_name = (protocol or DEFAULT_PROTOCOL).lower()
    rule = get_protocol(protocol_name)
    if lexicon and full_lexicon:
        raise OptionError("pass --lexicon or --full-lexicon, not both")
    characters = read_characters(alphabet)
    samples = load_dataset(
        dataset, split.value, characters, "test" if split is Split.all else "train"
    )
    get_lexicon = load_lexicon(lexicon) if lexicon else None
    if full_lexicon:
        get_lexicon = build_full_lexicon(samples, rule)
    image_paths = [str(sample.image_path) for sample in samples]
    output_paths = make_output_paths(save, image_paths, "errors") if save else {}
    check_output_paths("--save", output_paths.values(), image_paths, overwrite)
    if save:
        save.mkdir(parents=True, exist_ok=True)
    with Spotter(model, backend, threads, size, min_score) as spotter:
        score, results = evaluate_model(spotter, show_progress(samples), rule, get_lexicon)
    _print_score(spotter, score, len(samples), protocol_name, get_lexicon is not None, as_json)
    if save:
        for index in select_worst_images(results, worst):
            image = draw_errors(samples[index], results[index])
            write_image(output_paths[image_paths[index]], image)


def _print_score(
    spotter: Spotter,
    score: "Score",
    image_count: int,
    protocol_name: str,
    has_lexicon: bool,
    as_json: bool,
) -> None:
    metrics = {"detection": score.detection.to_dict(), "end_to_end": score.end_to_end.to_dict()}
    if has_lexicon:
        metrics["with_lexicon"] = score.with_lexicon.to_dict()
    one_minus_ned = round(score.one_minus_ned, 1)
    if as_json:
        header = {"model": spotter.model.name, "pictures": image_count, "protocol": protocol_name}
        print(json.dumps({**header, **metrics, "one_minus_ned": one_minus_ned}))
        return
    _print_title(spotter, f"{image_count} images, protocol {protocol_name}")
    columns = ("", "H-mean", "precision", "recall", "correct", "predictions", "labels")
    rows = [(name.replace("_", " "), *values.values()) for name, values in metrics.items()]
    print(f"{format_table([columns, *rows])}\n  1-NED {one_minus_ned}")


def _print_crop_score(spotter: Spotter, score: "WordCropScore", as_json: bool) -> None:
    accuracy, one_minus_ned = round(score.word_accuracy, 1), round(score.one_minus_ned, 1)
    if as_json:
        header = {"model": spotter.model.name, "pictures": score.crop_count}
        print(json.dumps({**header, "word_accuracy": accuracy, "one_minus_ned": one_minus_ned}))
        return
    _print_title(spotter, f"{score.crop_count} word crops")
    print(format_table([("word accuracy", accuracy), ("1-NED", one_minus_ned)]))


def _print_title(spotter: Spotter, subject: str) -> None:
    print(escape_control_characters(f"{spotter.model.name} on {spotter.description}: {subject}"))
