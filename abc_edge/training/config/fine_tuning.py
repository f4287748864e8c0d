"""The recipe for fine-tuning, derived from the labels and the initial checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from typing import Any

from msgspec.structs import asdict

from abc_edge.datasets.annotations import UNKNOWN_TEXT
from abc_edge.errors import ModelError, OptionError
from abc_edge.graph.model import RECOGNIZER
from abc_edge.graph.nodes import BIT_WIDTHS
from abc_edge.synthesis.styles import DEFAULT_STYLE_WEIGHTS
from abc_edge.training.checkpoints.checkpoint import Checkpoint
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.config.schedule import Phase, Schedule
from abc_edge.training.config.settings import EDGE, JOINT
from abc_edge.training.data.labels import Labels, read_word_lists

_JOINT_STEPS, _JOINT_LEARNING_RATE = 5000, 1e-3
_RECOGNIZER_STEPS_PER_DETECTOR_STEP = 6
_NEW_CLASS_STEPS, _NEW_CLASS_LEARNING_RATE = 150, 3e-2
_WARMUP_STEPS = 20
_STEPS_PER_WORD, _MIN_STEPS, _MAX_STEPS = 0.25, 200, 4000
_MIN_STEPS_PER_NEW_BIT_WIDTH = 1000
# Synthetic words are unlimited, so their step count follows the number of new characters.
_NEW_SCRIPT_STEPS, _STEPS_PER_NEW_CHARACTER = 2000, 10
_LEARNING_RATE, _NEW_SCRIPT_LEARNING_RATE, _NEW_BIT_WIDTH_LEARNING_RATE = 1e-4, 1.2e-3, 1e-3
# If more of the texts contain a space, they label lines, which the model must not split.
_MAX_FRACTION_WITH_SPACES = 0.02
_MIN_LINE_OVERLAP = -0.5
# Rendered text is replayed even without fonts, so that the model retains what the labels lack.
_DETECTOR_REPLAY_FRACTION, _RECOGNIZER_REPLAY_FRACTION, _FONT_FRACTION = 0.2, 0.4, 0.55
# The user's fonts and words appear mostly in this style.
_SIGN_WEIGHT_WITH_FONTS = 240


@dataclass(frozen=True)
class FineTuneOptions:
    fonts: str | PathLike[str] | None = None
    """A font file or directory. The synthetic text uses these instead of the built-in font."""
    words: str | PathLike[str] | None = None
    """A word list, or a directory of lists, for the synthetic words."""
    bits: int | None = None
    """The final bit width. The default is that of the initial checkpoint."""
    steps: int | None = None
    """The recognizer's step count. The default depends on the labels."""

    def __post_init__(self) -> None:
        if self.bits not in (None, *BIT_WIDTHS):
            raise OptionError(f"--bits must be one of {BIT_WIDTHS}, got {self.bits}")
        if self.steps is not None and self.steps < 1:
            raise OptionError(f"--steps must be at least 1, got {self.steps}")
        if self.words and not self.fonts:
            raise OptionError(f"--words {self.words} needs --fonts, to render the words")


@dataclass(frozen=True)
class _LabelStatistics:
    word_count: int
    new_characters: str
    new_word_fraction: float
    """The fraction of words with a new character, so that a rare accent changes little."""
    has_scenes: bool


def make_recipe(name: str, labels: Labels, initial: Checkpoint, options: FineTuneOptions) -> Recipe:
    """Return the recipe that fine-tunes `initial` on `labels`, which have a legible word."""
    if not initial.is_complete:
        raise ModelError(
            f"{initial.source}: expected the parts {list(initial.settings.parts)}, "
            f"got {list(initial.progress)}"
        )
    is_edge = initial.settings.preset == EDGE
    if not is_edge and (labels.crops or options.fonts):
        raise OptionError(
            f"the preset {initial.settings.preset} trains on scenes only, without word crops or "
            "--fonts; `abc-edge synth` generates scenes"
        )
    fonts, word_lists = (str(path) if path else None for path in (options.fonts, options.words))
    texts = labels.list_texts()
    all_words = texts + [word for words in read_word_lists(word_lists) for word in words]
    new_characters = _find_new_characters(all_words, initial.alphabet, both_cases=bool(fonts))

    settings = initial.settings
    if is_edge:
        if sum(" " in text for text in texts) > _MAX_FRACTION_WITH_SPACES * len(texts):
            recognition = settings.recognition.replace(
                splits_words=False, max_link_gap=_MIN_LINE_OVERLAP
            )
            settings = settings.replace(recognition=recognition)
        new_word_count = sum(not set(word).isdisjoint(new_characters) for word in all_words)
        statistics = _LabelStatistics(
            len(texts), new_characters, new_word_count / len(all_words), bool(labels.scenes)
        )
        schedules = _make_edge_schedules(initial.progress[RECOGNIZER].bits, options, statistics)
    else:
        schedules = {"joint": _make_joint_schedule(initial.progress[JOINT].bits, options)}
    fields: dict[str, Any] = asdict(settings) | schedules
    try:
        return Recipe(
            **fields,
            name=name,
            alphabet=initial.alphabet + new_characters,
            scenes=tuple(source for source, _ in labels.scenes),
            word_crops=tuple(directory for directory, _ in labels.crops),
            fonts=fonts,
            word_lists=word_lists,
            styles=DEFAULT_STYLE_WEIGHTS | {"sign": _SIGN_WEIGHT_WITH_FONTS} if fonts else {},
        )
    except ValueError as error:
        raise ModelError(f"{initial.source}: cannot fine-tune it: {error}") from error


def plan_bit_widths(initial_bits: int | None, final_bits: int | None) -> list[int | None]:
    """Return the bit widths to train at in turn: the paper's 4 and 2, if they lie in between."""
    between = [bits for bits in (4, 2) if final_bits and final_bits < bits < (initial_bits or 32)]
    return [*between, final_bits]


def _find_new_characters(words: Sequence[str], alphabet: str, both_cases: bool) -> str:
    used = "".join(set("".join(words)))
    if both_cases:
        used += used.upper() + used.lower()
    return "".join(sorted(c for c in set(used) - {*alphabet, UNKNOWN_TEXT} if c.isprintable()))


def _make_phases(
    bit_widths: list[int | None], step_count: int, learning_rate: float, decay: bool
) -> tuple[Phase, ...]:
    """Return phases of equal length. With `decay`, the last one's learning rate falls to 0."""
    bounds = [step_count * index // len(bit_widths) for index in range(len(bit_widths) + 1)]
    *phases, last = (
        Phase(max(stop - start, 1), learning_rate, learning_rate, bits)
        for (start, stop), bits in zip(pairwise(bounds), bit_widths, strict=True)
    )
    return (*phases, last.replace(final_learning_rate=0.0) if decay else last)


def _make_joint_schedule(initial_bits: int | None, options: FineTuneOptions) -> Schedule:
    step_count = options.steps or _JOINT_STEPS
    bit_widths = plan_bit_widths(initial_bits, options.bits or initial_bits)
    phases = _make_phases(bit_widths, step_count, _JOINT_LEARNING_RATE, decay=False)
    return Schedule(8, phases, warmup_steps=step_count // 5, micro_batch_size=2)


def _choose_steps_per_bit_width(
    statistics: _LabelStatistics, has_fonts: bool, changes_bits: bool
) -> int:
    return max(
        min(max(round(statistics.word_count * _STEPS_PER_WORD), _MIN_STEPS), _MAX_STEPS),
        round(_NEW_SCRIPT_STEPS * statistics.new_word_fraction * (1 if has_fonts else 0.25)),
        _STEPS_PER_NEW_CHARACTER * len(statistics.new_characters) * has_fonts,
        _MIN_STEPS_PER_NEW_BIT_WIDTH * changes_bits,
    )


def _make_edge_schedules(
    initial_bits: int | None, options: FineTuneOptions, statistics: _LabelStatistics
) -> dict[str, Schedule]:
    """Return the `Recipe` fields `detector` and `recognizer`."""
    has_fonts, has_scenes = bool(options.fonts), statistics.has_scenes
    bit_widths = plan_bit_widths(initial_bits, options.bits or initial_bits or 4)
    changes_bits = bit_widths != [initial_bits]
    if changes_bits and not has_scenes:
        raise OptionError(f"--bits {bit_widths[-1]} needs labeled scenes, to train the detector")
    steps_per_width = _choose_steps_per_bit_width(statistics, has_fonts, changes_bits)
    step_count = options.steps or steps_per_width * len(bit_widths)
    learning_rate = _NEW_BIT_WIDTH_LEARNING_RATE if changes_bits else _LEARNING_RATE

    recognizer_rate = max(learning_rate, _NEW_SCRIPT_LEARNING_RATE * statistics.new_word_fraction)
    *phases, last = _make_phases(bit_widths, step_count, recognizer_rate, decay=True)
    phases.append(last.replace(adaptive=has_scenes))
    if characters := statistics.new_characters:
        # The large gradients of untrained classes would damage the features.
        phase = Phase(_NEW_CLASS_STEPS, _NEW_CLASS_LEARNING_RATE, bits=initial_bits)
        phases.insert(0, phase.replace(only_characters=characters))

    detector_steps = step_count // (1 if changes_bits else _RECOGNIZER_STEPS_PER_DETECTOR_STEP)
    detector_phases = _make_phases(bit_widths, detector_steps, learning_rate, decay=True)
    return {
        "detector": Schedule(
            8, detector_phases if has_scenes else (), _DETECTOR_REPLAY_FRACTION, _WARMUP_STEPS
        ),
        "recognizer": Schedule(
            64,
            tuple(phases),
            _FONT_FRACTION if has_fonts else _RECOGNIZER_REPLAY_FRACTION,
            _WARMUP_STEPS,
        ),
    }
