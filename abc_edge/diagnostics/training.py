"""A short fine-tuning run on generated images, on a GPU if PyTorch has one."""

import json
import tempfile
import time
from pathlib import Path

import cv2

from abc_edge.bench.isolation import Result
from abc_edge.bench.sensors import SensorMonitor
from abc_edge.errors import require_extra
from abc_edge.export.verification import count_matching_words
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime.spotter import DEFAULT_MODEL, Spotter

STEP_COUNT = 12
_IMAGE_COUNT = 6
_MIN_RETAINED_FRACTION = 0.5


def check_training(step_count: int) -> Result:
    """Fine-tune the default model on its own results, which the trained model must retain."""
    with require_extra("train", "training"):
        from abc_edge.training import FineTuneOptions, fine_tune

    spotter, descriptions = Spotter(DEFAULT_MODEL, "native"), list[str]()
    with tempfile.TemporaryDirectory() as directory:
        labels_path = _write_dataset(Path(directory), spotter)
        start_time = time.monotonic()
        with SensorMonitor() as monitor:
            result = fine_tune(
                labels_path,
                Path(directory, "run"),
                options=FineTuneOptions(steps=step_count),
                on_start=descriptions.append,
            )
        seconds = time.monotonic() - start_time
        assert result.model_path, "both parts were trained"
        image = make_test_image()
        trained_words = Spotter(result.model_path, "native")(image)
    retained_count, word_count = count_matching_words(spotter(image), trained_words)
    summary = f"{retained_count} of {word_count} words are retained"
    return {
        "description": descriptions[0],
        "summary": f"{result.step_count} steps in {seconds:.1f} s; {summary}",
        "steps": result.step_count,
        **monitor.summarize_samples(),
    } | ({} if retained_count > _MIN_RETAINED_FRACTION * word_count else {"error": summary})


def _write_dataset(directory: Path, spotter: Spotter) -> Path:
    """Write images and a PaddleOCR label file with the words of `spotter`, and return its path."""
    lines = []
    for index in range(_IMAGE_COUNT):
        name, image = f"{index}.png", make_test_image(word_count=7 + index)
        cv2.imwrite(str(directory / name), image)
        words = [{"points": w.polygon.tolist(), "transcription": w.text} for w in spotter(image)]
        lines.append(f"{name}\t{json.dumps(words)}\n")
    labels_path = directory / "Label.txt"
    labels_path.write_text("".join(lines))
    return labels_path
