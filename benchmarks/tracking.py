"""Compares tracked video with frame-by-frame spotting, on clips generated from labeled photos.

Usage: python -m benchmarks.tracking DATASET_DIRECTORY CLIP_DIRECTORY   (which caches the clips)
"""

import argparse
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from abc_edge import Spotter, Word
from abc_edge.datasets.annotations import AnnotatedImage, Annotation
from abc_edge.datasets.loading import load_dataset
from abc_edge.evaluation.scoring import Score
from abc_edge.image.io import read_image
from abc_edge.runtime.video.tracking.motion import apply_transform
from tests.support.clips import generate_moving_frames, write_clip


@dataclass
class Measurement:
    score: Score = field(default_factory=Score)
    frame_count: int = 0
    wall_seconds: float = 0
    cpu_seconds: float = 0

    def add_clip(
        self, lazy_words: Iterable[list[Word]], annotations: list[list[Annotation]]
    ) -> list[list[Word]]:
        """Time the iteration over the words of each frame, score them, and return them."""
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        words = list(lazy_words)
        self.wall_seconds += time.perf_counter() - wall_start
        self.cpu_seconds += time.process_time() - cpu_start
        self.frame_count += len(words)
        for frame_annotations, frame_words in zip(annotations, words, strict=True):
            self.score.add_image(frame_annotations, frame_words)
        return words

    def __str__(self) -> str:
        return (
            f"end-to-end H-mean {self.score.end_to_end.hmean:.1f}, "
            f"{self.frame_count / self.wall_seconds:.0f} frames per second, "
            f"{1000 * self.cpu_seconds / self.frame_count:.1f} ms of CPU time per frame"
        )


def prepare_clip(
    image: AnnotatedImage, seed: int, directory: Path
) -> tuple[Path, list[list[Annotation]]]:
    """Generate the clip unless it is cached. Return its path and each frame's annotations."""
    clip_path = directory / f"{image.image_path.stem}.mp4"
    transforms_path = clip_path.with_suffix(".npy")
    if not transforms_path.exists():
        photo = read_image(image.image_path)
        frames, transforms = zip(*generate_moving_frames(photo, seed), strict=True)
        write_clip(clip_path, frames)
        np.save(transforms_path, transforms)
    return clip_path, [
        [
            replace(item, polygon=apply_transform(transform, item.polygon))
            for item in image.annotations
        ]
        for transform in np.load(transforms_path)
    ]


def compute_stability(words_per_frame: list[list[Word]]) -> list[bool]:
    """Return, for each word before the last frame, whether the next has its track and text."""
    keys = [{(word.track, word.text) for word in words} for words in words_per_frame]
    return [key in following for current, following in pairwise(keys) for key in current]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset_directory", type=Path)
    parser.add_argument("clip_directory", type=Path)
    parser.add_argument("--model", default="edge-w4a4")
    parser.add_argument("--threads", type=int)
    parser.add_argument(
        "--first",
        type=int,
        default=2,
        help="every fifth validation photo from this index is used; 0 is the tuning subset",
    )
    options = parser.parse_args()
    options.clip_directory.mkdir(parents=True, exist_ok=True)
    spotter = Spotter(options.model, threads=options.threads)
    dataset = load_dataset(options.dataset_directory, "validation")
    images = list(enumerate(dataset))[options.first :: 5]
    tracked, frame_by_frame, stability = Measurement(), Measurement(), []
    for seed, image in images:
        path, annotations = prepare_clip(image, seed, options.clip_directory)
        frames = [result.image for result in spotter.stream(path)]
        words = tracked.add_clip((result.words for result in spotter.stream(path)), annotations)
        stability += compute_stability(words)
        frame_by_frame.add_clip(map(spotter, frames), annotations)
    print(f"{spotter}: {len(images)} clips, {tracked.frame_count} frames")
    print(f"tracked, with decoding: {tracked}")
    print(f"frame by frame, from memory: {frame_by_frame}")
    print(f"{np.mean(stability):.1%} of words keep their track and text into the next frame")


if __name__ == "__main__":
    main()
