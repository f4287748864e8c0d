"""The settings that define a model. Recipes set them, and checkpoints store them."""

from msgspec import field

from abc_edge.graph.config import DetectionConfig, RecognitionConfig
from abc_edge.graph.model import DETECTOR, RECOGNIZER
from abc_edge.nn.edge.config import DetectorConfig, RecognizerConfig
from abc_edge.utils.schema import Record

EDGE = "edge"
"""The preset of the `edge` family."""
JOINT = "joint"
"""The only part of the paper's presets. The parts of `edge` are `DETECTOR` and `RECOGNIZER`."""


class ModelSettings(Record, frozen=True, kw_only=True):
    preset: str = EDGE
    credits: str = ""
    detector_network: DetectorConfig = field(default_factory=DetectorConfig)
    """The paper's presets use only its `order`."""
    recognizer_network: RecognizerConfig = field(
        default_factory=RecognizerConfig, name="recogniser_network"
    )
    detection: DetectionConfig = field(default_factory=DetectionConfig)
    recognition: RecognitionConfig = field(default_factory=RecognitionConfig, name="reading")

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of the separately trained networks."""
        return (DETECTOR, RECOGNIZER) if self.preset == EDGE else (JOINT,)
