"""Write synthetic scenes as a labeled dataset, in parallel processes."""

import multiprocessing
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

import cv2
import numpy as np

from abc_edge.datasets.annotations import AnnotatedImage, Annotation, parse_text
from abc_edge.datasets.formats.coco import write_coco
from abc_edge.datasets.text_files import locate_errors, read_lines
from abc_edge.errors import DataError
from abc_edge.image.io import write_image
from abc_edge.synthesis.backgrounds import BackgroundSource
from abc_edge.synthesis.cjk_phrases import CJK_MARKS, CjkPhraseSource
from abc_edge.synthesis.fonts import Font, load_fonts
from abc_edge.synthesis.phrases import PhraseSource
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.scenes import CAP_HEIGHT, SceneConfig, SceneRenderer
from abc_edge.synthesis.styled_scenes import StyledSceneRenderer
from abc_edge.text.charsets import COMMON_SYMBOLS, PRINTABLE_ASCII

MAX_WORD_LENGTH = 100

SceneFunction = Callable[[Random], tuple[np.ndarray, list[Annotation]]]
ProgressWrapper = Callable[[Iterable[AnnotatedImage], int], Iterable[AnnotatedImage]]

_worker_state: tuple[SceneFunction, Path, int]
"""The renderer, image directory and seed. Workers inherit it: fonts cannot be pickled."""


@dataclass(frozen=True)
class SynthesisSummary:
    scene_count: int
    word_count: int
    skipped_words: list[str]
    """The entries of the word list that are too long or that no font covers."""


def synthesize_dataset(
    output_directory: Path,
    *,
    fonts: Path | None = None,
    words: Path | None = None,
    styles: Sequence[str] = (),
    backgrounds: Path | None = None,
    count: int = 100,
    size: int = 640,
    curved: float = 0.5,
    order: int = 3,
    seed: int = 0,
    workers: int | None = None,
    progress: ProgressWrapper | None = None,
) -> SynthesisSummary:
    """Write `count` scenes to `images/` and `labels.json` in the empty `output_directory`.

    The parameters are the options of `abc-edge synth`. `progress` wraps the iterator of finished
    scenes and also receives `count`. Raise DataError for an unusable input or directory.
    """
    if output_directory.exists() and any(path.is_file() for path in output_directory.rglob("*")):
        raise DataError(f"{output_directory}: the directory is not empty; specify a new one")
    if not styles and (fonts is None or words is None):
        missing_option = "--fonts" if fonts is None else "--words"
        raise DataError(f"{missing_option} is required unless a --style is given")
    loaded_fonts = load_fonts(fonts, CAP_HEIGHT) if fonts else [Font(None, CAP_HEIGHT)]
    entries = _read_words(words) if words else []
    covered_words, skipped_words = _partition_by_coverage(entries, loaded_fonts)
    if words and not covered_words:
        raise DataError(f"{words}: no font in {fonts or 'the defaults'} covers any of its words")
    config, background_source = (
        SceneConfig(size, curved, order),
        BackgroundSource(backgrounds, size),
    )
    render_scene: SceneFunction
    if styles:
        characters = "".join(covered_words)
        alphabet = "".join(
            sorted(set(PRINTABLE_ASCII + COMMON_SYMBOLS + characters + characters.upper()))
        )
        cjk_phrases = None
        if "cjk" in styles:
            latin_phrases = PhraseSource([], PRINTABLE_ASCII)
            cjk_phrases = CjkPhraseSource([covered_words], alphabet + CJK_MARKS, latin_phrases)
        resources = StyleResources(
            loaded_fonts,
            PhraseSource([covered_words], alphabet),
            cjk_fonts=loaded_fonts,
            cjk_phrases=cjk_phrases,
        )
        render_scene = StyledSceneRenderer(
            resources, styles, background_source, config
        ).render_words
    else:
        render_scene = SceneRenderer(
            loaded_fonts, covered_words, background_source, config
        ).render_scene

    global _worker_state
    _worker_state = render_scene, output_directory / "images", seed
    (output_directory / "images").mkdir(parents=True, exist_ok=True)
    thread_count, context = cv2.getNumThreads(), multiprocessing.get_context("fork")
    cv2.setNumThreads(0)  # OpenCV's thread pool is unusable after a fork.
    try:
        with ProcessPoolExecutor(min(workers or cv2.getNumberOfCPUs(), count), context) as pool:
            results = pool.map(_write_scene, range(count), chunksize=min(count // 200, 15) + 1)
            scenes = list(progress(results, count) if progress else results)
    finally:
        cv2.setNumThreads(thread_count)
    write_coco(output_directory / "labels.json", scenes, order)
    return SynthesisSummary(count, sum(len(scene.annotations) for scene in scenes), skipped_words)


def _write_scene(index: int) -> AnnotatedImage:
    """Render and save one scene. It has its own seed, so the worker count has no effect."""
    render_scene, image_directory, seed = _worker_state
    image, annotations = render_scene(Random(f"{seed}/{index}"))
    path = image_directory / f"{index:06}.jpg"
    write_image(path, image)
    return AnnotatedImage(path, annotations)


def _read_words(path: Path) -> list[str]:
    """Return the words in `path`. Phrases are split, since each word gets its own outline."""
    words = []
    for line_number, line in read_lines(path):
        with locate_errors(path, line_number):
            words += (parse_text(line) or "").split()
    return words


def _partition_by_coverage(words: list[str], fonts: list[Font]) -> tuple[list[str], list[str]]:
    """Return the words that some font has all characters of, and the remaining words."""
    charsets: list[set[str]] = [set() for _ in fonts]
    covered_words: list[str] = []
    skipped_words: list[str] = []

    def is_covered(word: str, font: Font, charset: set[str]) -> bool:
        if not charset.issuperset(word):
            charset.update(c for c in word if all(map(font.get_glyph, font.apply_case(c))))
        return charset.issuperset(word)

    for word in words:
        is_usable = len(word) <= MAX_WORD_LENGTH and any(
            is_covered(word, *pair) for pair in zip(fonts, charsets, strict=True)
        )
        (covered_words if is_usable else skipped_words).append(word)
    return covered_words, skipped_words
