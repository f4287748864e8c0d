"""Scores engines on rotated, dark, dense, close-up, vertical and numeric text, and on backgrounds.

Usage: python -m benchmarks.camera_text DATA ASSETS [ENGINE...]
ASSETS is the output of recipes/fetch-assets.sh. An engine is a model or `rapidocr`, which is slow
and skips the low-light, close-up and rotated images.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from abc_edge import Spotter
from abc_edge.cli.terminal import format_table
from abc_edge.datasets.annotations import Annotation
from abc_edge.datasets.loading import load_dataset
from abc_edge.datasets.text_files import read_words
from abc_edge.evaluation.protocols import PROTOCOLS, Protocol, matches_with_optional_punctuation
from abc_edge.evaluation.scoring import MatchCounts, Prediction, Score
from abc_edge.runtime.spotter import get_default_thread_count
from benchmarks import camera_scenes, peers
from benchmarks.camera_scenes import Sample

Engine = Callable[[np.ndarray], Sequence[Prediction]]

TOTAL_TEXT = PROTOCOLS["total-text"]
EXACT = Protocol(bool, str.__eq__)
WITH_DIGITS = Protocol(lambda text: any(map(str.isdigit, text)), matches_with_optional_punctuation)

Outputs = list[tuple[list[Annotation], Sequence[Prediction]]]
"""The annotations and the predictions of each image."""


def run_engine(engine: Engine, samples: Iterable[Sample]) -> Outputs:
    return [(annotations, engine(image)) for image, annotations in samples]


def count_matches(outputs: Outputs, protocol: Protocol) -> MatchCounts:
    score = Score(protocol)
    for annotations, predictions in outputs:
        score.add_image(annotations, predictions)
    return score.end_to_end


def format_hmean(outputs: Outputs) -> str:
    return f"{count_matches(outputs, TOTAL_TEXT).hmean:.1f}"


def format_recall(outputs: Outputs, protocol: Protocol) -> str:
    counts = count_matches(outputs, protocol)
    return f"{100 * counts.correct_count / counts.label_count:.1f}% of {counts.label_count}"


def compute_recall_mask(outputs: Outputs) -> np.ndarray:
    """Return, for each label that the protocol scores, whether it is a true positive."""
    is_recalled = []
    for annotations, predictions in outputs:
        missed_ids = set(
            map(id, Score(TOTAL_TEXT).add_image(annotations, predictions).false_negatives)
        )
        is_recalled += [
            id(annotation) not in missed_ids
            for annotation in annotations
            if TOTAL_TEXT.includes_label(TOTAL_TEXT.normalize_label(annotation.text or ""))
        ]
    return np.array(is_recalled)


class CameraBenchmark:
    """The images of all conditions. The `measure_` methods yield (condition, result)."""

    def __init__(self, data: Path, assets: Path) -> None:
        decode = camera_scenes.decode_samples
        self._curved = decode(load_dataset(data / "total-text/train", "validation"))
        self._straight = decode(load_dataset(data / "icdar2003/validation"))
        self._small = decode(load_dataset(data / "icdar2015/train", "validation"))
        self._photos = self._curved + self._straight
        self._backgrounds = list(camera_scenes.crop_backgrounds(self._photos))
        fonts, words = assets / "held-out-fonts", read_words(assets / "words/english-words.10.txt")
        self._codes = camera_scenes.render_codes(fonts, self._backgrounds, 200)
        self._pages = list(camera_scenes.render_pages(fonts, words, 5))
        self._vertical = list(camera_scenes.render_vertical_words(fonts, words, 50))
        self._characters = list(camera_scenes.render_single_characters(fonts, 200))

    def measure_engine(self, engine: Engine) -> Iterator[tuple[str, str]]:
        datasets = {
            "Total-Text validation": run_engine(engine, self._curved),
            "ICDAR 2003": run_engine(engine, self._straight),
            "ICDAR 2015 validation": run_engine(engine, self._small),
        }
        yield from ((name, format_hmean(outputs)) for name, outputs in datasets.items())
        yield "printed pages", format_hmean(run_engine(engine, self._pages))
        yield "vertical words", format_hmean(run_engine(engine, self._vertical))
        yield "prices, dates, serials", format_recall(run_engine(engine, self._codes), EXACT)
        is_exact = [
            [word.text for word in words] == [annotation.text]
            for (annotation,), words in run_engine(engine, self._characters)
        ]
        yield "single characters", f"{np.mean(is_exact):.1%} of {len(is_exact)}"
        real_outputs = [output for outputs in datasets.values() for output in outputs]
        yield "real labels with digits", format_recall(real_outputs, WITH_DIGITS)
        word_counts = [len(engine(image)) for image in self._backgrounds]
        yield f"words per background crop, of {len(word_counts)}", f"{np.mean(word_counts):.3f}"

    def measure_model(self, model: str) -> Iterator[tuple[str, str]]:
        spotter = Spotter(model)
        yield from self.measure_engine(spotter)
        outputs = run_engine(Spotter(model, size=1280), self._small)
        yield "ICDAR 2015 validation, size 1280", format_hmean(outputs)
        dark = (camera_scenes.simulate_low_light(*sample) for sample in self._photos)
        yield "low light", format_hmean(run_engine(spotter, dark))
        close_ups = (camera_scenes.crop_largest_word(*sample) for sample in self._photos)
        yield "close-up", format_hmean(run_engine(spotter, filter(None, close_ups)))
        upright_mask = compute_recall_mask(run_engine(spotter, self._photos))
        for turns in (1, 2, 3):
            rotated = (camera_scenes.rotate_sample(*sample, turns) for sample in self._photos)
            mask = compute_recall_mask(run_engine(spotter, rotated))[upright_mask]
            yield f"retained at {90 * turns} degrees", f"{mask.mean():.1%} of {len(mask)}"


def _list_words(engine: peers.Engine, image: np.ndarray) -> Sequence[Prediction]:
    return engine(image).words or ()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("assets", type=Path)
    parser.add_argument("engines", nargs="*", default=["edge-w4a4", "edge-w1a1", "rapidocr"])
    arguments = parser.parse_args()
    benchmark, columns = CameraBenchmark(arguments.data, arguments.assets), []
    for name in arguments.engines:
        if name == "rapidocr":
            rapidocr = peers.create_rapidocr_engine(get_default_thread_count())
            results = benchmark.measure_engine(partial(_list_words, rapidocr))
        else:
            results = benchmark.measure_model(name)
        columns.append(dict(results))
    conditions = max(columns, key=len)
    rows = [(name, *(column.get(name, "") for column in columns)) for name in conditions]
    print(format_table([("", *arguments.engines), *rows]))


if __name__ == "__main__":
    main()
