"""`allow`, `lexicon` and `pattern` as values, for a spotter, one call or one region."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from abc_edge.errors import OptionError
from abc_edge.image.device_array import Array
from abc_edge.runtime.pipelines.base import Pipeline
from abc_edge.runtime.pipelines.batching import SpotRequest, SpotTask, run_tasks
from abc_edge.runtime.pipelines.nms import apply_word_nms
from abc_edge.runtime.pipelines.regions import crop_regions, merge_regions, validate_regions
from abc_edge.runtime.results import Word

_MAX_OVERLAP = 0.5


class Constraints(NamedTuple):
    """A hashable set of constraints. None leaves one unspecified."""

    allow: str | None = None
    lexicon: tuple[str, ...] | None = None
    pattern: str | None = None

    def with_defaults(self, defaults: "Constraints") -> "Constraints":
        """Return a copy in which `defaults` supplies each unspecified constraint."""
        return defaults._replace(**{k: v for k, v in self._asdict().items() if v is not None})


def make_constraints(
    allow: str | None, lexicon: Iterable[str] | None, pattern: str | None
) -> Constraints:
    """Return the constraints, or raise OptionError for a wrong type. The decoder checks values."""
    for name, value in (("allow", allow), ("pattern", pattern)):
        if not isinstance(value, str | None):
            raise OptionError(f"{name} must be a string, got {repr(value)[:60]}")
    if lexicon is None:
        return Constraints(allow, None, pattern)
    if isinstance(lexicon, str) or not isinstance(lexicon, Iterable):
        raise OptionError(f"lexicon must be a list of words, got {repr(lexicon)[:40]}")
    entries = tuple(lexicon)
    for entry_type in set(map(type, entries)):
        if not issubclass(entry_type, str):
            raise OptionError(f"lexicon must contain strings, got {entry_type.__name__}")
    return Constraints(allow, entries, pattern)


@dataclass(frozen=True, init=False)
class Region:
    """A box (left, top, right, bottom) in pixels, with constraints that apply only inside it."""

    box: Sequence[float]
    constraints: Constraints = field(repr=False)

    def __init__(
        self,
        box: Sequence[float],
        *,
        allow: str | None = None,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
    ) -> None:
        object.__setattr__(self, "box", tuple(validate_regions([box]).ravel().tolist()))
        object.__setattr__(self, "constraints", make_constraints(allow, lexicon, pattern))


Regions = Sequence[Sequence[float] | Region] | Sequence[float] | Region


@dataclass(frozen=True)
class RegionReader:
    """Reads a whole image, or its regions, each under its own constraints."""

    pipeline: Pipeline
    """The pipeline of the constraints that no region overrides."""
    region_groups: Sequence[tuple[Pipeline, np.ndarray]] | None = None
    """Boxes (count, 4), grouped by their pipeline. None stands for the whole image."""

    @classmethod
    def from_regions(
        cls,
        get_pipeline: Callable[[Constraints], Pipeline],
        constraints: Constraints,
        regions: Regions | None,
    ) -> "RegionReader":
        """Raise OptionError for an invalid box or constraint. `constraints` are the defaults."""
        pipeline = get_pipeline(constraints)
        if regions is None:
            return cls(pipeline)
        items: Sequence[Any] = [regions] if isinstance(regions, Region) else regions
        if not (isinstance(items, Sequence) and any(isinstance(item, Region) for item in items)):
            return cls(pipeline, [(pipeline, validate_regions(items))])
        boxes = validate_regions([item.box if isinstance(item, Region) else item for item in items])
        indices: dict[Constraints, list[int]] = {}
        for index, item in enumerate(items):
            overrides = item.constraints if isinstance(item, Region) else Constraints()
            indices.setdefault(overrides.with_defaults(constraints), []).append(index)
        return cls(pipeline, [(get_pipeline(key), boxes[indices[key]]) for key in indices])

    def with_min_score(self, min_score: float) -> "RegionReader":
        groups = self.region_groups and [
            (replace(pipeline, min_score=min_score), boxes)
            for pipeline, boxes in self.region_groups
        ]
        return RegionReader(replace(self.pipeline, min_score=min_score), groups)

    def __call__(self, image: Array) -> list[Word]:
        """Return the words of a uint8 BGR image, by descending score."""
        if self.region_groups is None:
            return self.pipeline(image)
        return run_tasks([self.read_image(image)])[0]

    def read_image(self, image: Array) -> SpotTask[list[Word]]:
        """Return the task that does what a call does."""
        if self.region_groups is None:
            (words,) = yield [SpotRequest(self.pipeline, image)]
            return self.pipeline.filter_words(words)
        words, model_min_score = [], self.pipeline.model.recognition.min_score
        for pipeline, boxes in self.region_groups:
            crop_words = yield [SpotRequest(pipeline, crop) for crop in crop_regions(image, boxes)]
            words += pipeline.filter_words(merge_regions(crop_words, boxes, model_min_score))
        if len(self.region_groups) == 1:
            return words
        return apply_word_nms(words, _MAX_OVERLAP, model_min_score)
