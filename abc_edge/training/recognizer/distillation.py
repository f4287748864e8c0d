"""The teacher model for knowledge distillation."""

import numpy as np

from abc_edge import _native
from abc_edge.errors import ModelError
from abc_edge.graph.model import EdgeModel
from abc_edge.graph.serialization import load_model, resolve_model_path
from abc_edge.runtime.backends.native import build_program, select_kernel
from abc_edge.training.config.recipe import Recipe


class Teacher:
    """Runs a model's recognizer on the integer kernels, in the process that generates batches."""

    def __init__(self, name: str, recipe: Recipe) -> None:
        """Raises ModelError unless `name` is an `edge` model that fits `recipe`."""
        alphabet, crop_height = recipe.alphabet, recipe.recognition.crop_height
        model = load_model(resolve_model_path(name))
        if not isinstance(model, EdgeModel):
            raise ModelError(f"{name}: the teacher must be an edge model, got an ABCNet model")
        if model.class_embeddings:
            raise ModelError(f"{name}: a model with class embeddings cannot be a teacher")
        if (model.alphabet, model.recognition.crop_height) != (alphabet, crop_height):
            raise ModelError(
                f"{name}: the teacher must have the recipe's alphabet ({len(alphabet)} characters) "
                f"and crop_height ({crop_height}), got {len(model.alphabet)} characters "
                f"and {model.recognition.crop_height}"
            )
        self._channel_weights = np.array(model.sampler.node.channel_weights, np.float32)[:, None]
        if not (len(self._channel_weights) or recipe.recognizer_network.is_color):
            raise ModelError(
                f"{name}: this teacher needs color crops: set color = true in [recogniser_network]"
            )
        self._program = build_program(model.recognizer, model.crop_type, select_kernel())
        self._pool = _native.ThreadPool(1)

    def compute_logits(self, crops: np.ndarray) -> np.ndarray:
        """Map float32 crops (N, height, width, channels) to logits (N, steps, classes)."""
        if crops.shape[3] == len(self._channel_weights):
            crops = crops @ self._channel_weights
        return np.concatenate(self._program.run(self._pool, list(crops)))
