"""`abc-edge train`."""

from collections.abc import Iterator
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from abc_edge.cli import options
from abc_edge.cli.terminal import escape_control_characters
from abc_edge.errors import OptionError, require_extra
from abc_edge.graph import model
from abc_edge.runtime.spotter import DEFAULT_MODEL

if TYPE_CHECKING:
    from abc_edge.training import TrainingResult

_DATASET_SUFFIXES = (".json", ".txt", ".tsv", "")
_METRIC_NAMES = {
    "detection": "detection H-mean",
    "end_to_end": "end-to-end H-mean",
    "words_right": "word accuracy",
}


class Part(str, Enum):
    DETECTOR = model.DETECTOR
    RECOGNIZER = model.RECOGNIZER


class Device(str, Enum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


def run_train(
    sources: Annotated[
        list[Path],
        Argument(metavar="DATASET... | RECIPE", help="Labeled datasets, or one TOML recipe."),
    ],
    output_directory: Annotated[
        Path | None,
        Option("-o", "--run", metavar="DIR", help="For state and results. Default: runs/NAME."),
    ] = None,
    initial: Annotated[
        str | None,
        Option(
            "--from",
            metavar="CKPT",
            help=f"A run, a checkpoint or AdelaiDet's .pth. Default for datasets: {DEFAULT_MODEL}.",
        ),
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="Datasets: the preset of the .pth file.")
    ] = None,
    fonts: Annotated[
        Path | None, Option(metavar="PATH", help="Datasets: also train on words in these fonts.")
    ] = None,
    words: Annotated[
        Path | None, Option(metavar="PATH", help="Datasets: a word list to render in those fonts.")
    ] = None,
    bits: Annotated[
        int | None, Option(metavar="N", help="Datasets: the final bit width, 8, 4, 3, 2 or 1.")
    ] = None,
    steps: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Datasets: the step count. Default: from the labels."),
    ] = None,
    alphabet: options.Alphabet = None,
    data: Annotated[
        Path, Option(metavar="DIR", help="Recipes: the directory of the datasets.")
    ] = Path("data"),
    assets: Annotated[
        Path, Option(metavar="DIR", help="Recipes: the directory of fonts and word lists.")
    ] = Path("assets"),
    part: Annotated[
        Part | None, Option(help="Train one part, so that two processes can share a run.")
    ] = None,
    device: Annotated[Device, Option(help="auto selects a GPU if there is one.")] = Device.AUTO,
    threads: Annotated[
        int | None,
        Option(min=1, max=256, metavar="N", help="Default: the core count, or 1 with --part."),
    ] = None,
    workers: Annotated[
        int | None,
        Option(min=0, max=64, metavar="N", help="Data loaders. Default: up to 8 with a GPU."),
    ] = None,
) -> None:
    """Fine-tune a model on labeled datasets, or train by a recipe. The same command resumes."""
    with require_extra("train", "training"):
        from abc_edge.training import ComputeOptions, FineTuneOptions, fine_tune, train_recipe
    if sources[0].is_dir() or sources[0].suffix.lower() in _DATASET_SUFFIXES:
        tuning = FineTuneOptions(fonts, words, bits, steps)
        initial = initial or DEFAULT_MODEL
        run_training = partial(fine_tune, sources, initial=initial, preset=preset, options=tuning)
    elif len(sources) > 1 or any(v is not None for v in (preset, fonts, words, bits, steps)):
        raise OptionError(
            f"the recipe {sources[0]} sets its own datasets, preset, fonts, words, bits and steps"
        )
    else:
        run_training = partial(
            train_recipe, sources[0], initial=initial, data_directory=data, assets_directory=assets
        )
    result = run_training(
        output_directory,
        alphabet_path=alphabet,
        part=part.value if part else None,
        compute=ComputeOptions(device.value, threads, workers),
        on_start=_print_line,
    )
    if result.is_main_process:
        for line in _format_result(result):
            _print_line(line)


def _print_line(line: str) -> None:
    print(escape_control_characters(line), flush=True)


def _format_result(result: "TrainingResult") -> Iterator[str]:
    if not result.step_count:
        yield f"{result.output_directory} was already trained; for a new run, name another with -o"
    if result.model_path is None:
        yield "This part is finished. The model is written when the other part is finished too."
        return
    yield f"Wrote {result.model_path}, and its checkpoint and plot in the same directory"
    scores, initial_scores = result.scores, result.initial_scores
    if not scores:
        yield "No image was held out, so there is no validation score"
        return
    scope = f"scored on {scores['new_texts']} labels whose text is not in training"
    if not scores["new_texts"]:
        scope = "whose texts are all in training, so new texts may score lower"
    yield f"Validation on {scores['pictures']} held-out images, {scope}:"
    keys = [key for key in _METRIC_NAMES if key in scores]
    for key in keys:
        comparison = f" (before training, {initial_scores[key]})" if initial_scores else ""
        yield f"  {_METRIC_NAMES[key]} {scores[key]}{comparison}"
    if initial_scores and scores[keys[-1]] < initial_scores[keys[-1]]:
        yield "The initial model scored higher: use that one, or add training images"
