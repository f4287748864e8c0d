"""The recipe of a run: its data, model settings and schedules. See docs/reference/recipes.md."""

from msgspec import field

from abc_edge.graph.config import MAX_SIZE, MIN_SIZE
from abc_edge.graph.language_model import MAX_SLOT_COUNT
from abc_edge.graph.model import DETECTOR, RECOGNIZER
from abc_edge.nn.abcnet.presets import get_preset
from abc_edge.synthesis.styles import STYLES
from abc_edge.text.charsets import PRINTABLE_ASCII, UNKNOWN_CHARACTER
from abc_edge.training.config.schedule import Schedule
from abc_edge.training.config.settings import EDGE, JOINT, ModelSettings
from abc_edge.utils.schema import Record, require


class SceneSource(Record, frozen=True):
    """A dataset of whole images with labeled words."""

    path: str = field(name="folder")
    weight: float = 1.0
    """The relative probability that an `edge` network samples one of its labels."""
    hold_out: bool = True
    """Whether every tenth image is held out for validation."""
    has_punctuation: bool = field(default=True, name="punctuation")
    """False if the labels omit some punctuation, or break words at it."""
    has_lines: bool = field(default=False, name="lines")
    """Whether the labels are lines of scanned documents, which the detector learns as words."""

    def __post_init__(self) -> None:
        require(self.weight > 0, f"weight must be above 0, got {self.weight}")


class Augmentation(Record, frozen=True):
    """The augmentation of joint training. Sides are in pixels."""

    short_sides: tuple[int, ...] = tuple(range(640, 897, 32))
    long_side: int = 1600
    crop: bool = True
    max_rotation_degrees: float = field(default=0.0, name="rotation")

    def __post_init__(self) -> None:
        self.check_range(MIN_SIZE, MAX_SIZE, "long_side")
        sides = self.short_sides
        require(
            bool(sides) and MIN_SIZE <= min(sides) <= max(sides) <= MAX_SIZE,
            f"short_sides must list sides from {MIN_SIZE} to {MAX_SIZE}, got {sides[:16]}",
        )


class Recipe(ModelSettings, frozen=True, kw_only=True):
    name: str
    scenes: tuple[SceneSource, ...]
    detector: Schedule | None = field(default=None, name=DETECTOR)
    recognizer: Schedule | None = field(default=None, name=RECOGNIZER)
    joint: Schedule | None = field(default=None, name=JOINT)
    fonts: str | None = None
    word_crops: tuple[str, ...] = ()
    word_lists: str | None = field(default=None, name="words")
    foreign_fonts: str | None = None
    foreign_word_lists: str | None = field(default=None, name="foreign_words")
    """With `foreign_fonts`, text in scripts outside the alphabet."""
    cjk_fonts: str | None = None
    cjk_word_lists: str | None = field(default=None, name="cjk_words")
    """With `cjk_fonts`, the words of the style `cjk`, each list by descending frequency."""
    styles: dict[str, float] = field(default_factory=dict)
    """The relative frequencies of the synthetic styles. By default, each style's own."""
    language_model_size: int = field(default=0, name="language_model")
    """The slots of a new language model. With 0, that of the initial checkpoint is kept."""
    pretrained_backbone: str | None = field(default=None, name="imagenet")
    allow_partial_load: bool = field(default=False, name="graft")
    """Whether layers that the initial checkpoint lacks, or has in another shape, start anew."""
    teacher: str | None = None
    """The teacher model for knowledge distillation."""
    alphabet: str = PRINTABLE_ASCII
    id_characters: str = PRINTABLE_ASCII
    """The characters that the class ids in AdelaiDet's JSON refer to."""
    seed: int = 0
    augmentation: Augmentation = field(default_factory=Augmentation)

    def __post_init__(self) -> None:
        require(bool(self.alphabet), "alphabet must have at least 1 character, got 0")
        self.check_range(0, MAX_SLOT_COUNT, "language_model_size")
        if self.preset != EDGE:
            get_preset(self.preset)
        for name, weight in self.styles.items():
            require(name in STYLES, f"styles: expected names among {list(STYLES)}, got {name!r}")
            require(weight > 0, f"styles.{name} must be above 0, got {weight}")
        require(
            "cjk" not in self.styles or bool(self.cjk_fonts and self.cjk_word_lists),
            "styles.cjk needs cjk_fonts and cjk_words",
        )
        if self.recognizer_network.embedding_size:
            require(
                UNKNOWN_CHARACTER in self.alphabet,
                "recogniser_network.embedding needs the unknown character, U+FFFD, in alphabet",
            )
            require(not self.teacher, "recogniser_network.embedding excludes a teacher")
        schedules = self.schedules
        require(
            tuple(schedules) == self.parts,
            f"the preset {self.preset} needs the sections {list(self.parts)}, "
            f"got {list(schedules)}",
        )
        if self.preset != EDGE:
            require(
                not (self.word_crops or self.fonts or schedules[JOINT].synthetic_fraction),
                f"the preset {self.preset} trains on scenes only: "
                "remove word_crops, fonts and rendered_share",
            )
            return
        for part, schedule in schedules.items():
            require(
                all(phase.bits for phase in schedule.phases[-1:]),
                f"{part}: the last phase must set bits, because the model runs in integers",
            )

    @property
    def schedules(self) -> dict[str, Schedule]:
        """The schedules by part."""
        sections = {DETECTOR: self.detector, RECOGNIZER: self.recognizer, JOINT: self.joint}
        return {part: schedule for part, schedule in sections.items() if schedule}

    @property
    def settings(self) -> ModelSettings:
        """The subset that a checkpoint stores."""
        return ModelSettings(**{key: getattr(self, key) for key in ModelSettings.__struct_fields__})
