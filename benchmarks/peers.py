"""The OCR engines that the benchmarks compare with. Setup: docs/reference/benchmarks.md."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from abc_edge import Spotter, group_lines
from abc_edge.evaluation.scoring import Prediction


class Output(NamedTuple):
    lines: list[str]
    words: Sequence[Prediction] | None
    """None if the engine has no word outlines."""


Engine = Callable[[np.ndarray], Output]


class PeerWord(NamedTuple):
    text: str
    polygon: np.ndarray


def wrap_spotter(spotter: Spotter) -> Engine:
    def read_image(image: np.ndarray) -> Output:
        words = spotter(image)
        return Output([line.text for line in group_lines(words)], words)

    return read_image


def create_rapidocr_engine(thread_count: int) -> Engine:
    """Return RapidOCR with its default settings and word boxes."""
    from rapidocr import RapidOCR

    settings = {"EngineConfig.onnxruntime.intra_op_num_threads": thread_count}
    rapidocr = RapidOCR(params={"Global.log_level": "critical", **settings})

    def read_image(image: np.ndarray) -> Output:
        result = rapidocr(image, return_word_box=True)
        lines = list(getattr(result, "txts", None) or ())
        words = (word for line in (result.word_results if lines else ()) for word in line)
        return Output(
            lines, [PeerWord(text, np.array(box, float)) for text, _, box in words if box]
        )

    return read_image


def create_tiny_engine() -> Engine:
    """Return PP-OCRv6 tiny with the long side limited to 640 pixels."""
    from faster_paddle import OcrEngine

    engine = OcrEngine("tiny", det_max_side=640, det_min_side=0)

    def read_image(image: np.ndarray) -> Output:
        # The engine accepts only encoded images, and BMP is the cheapest to write and to read.
        result = engine.ocr(cv2.imencode(".bmp", image)[1].tobytes())
        return Output([line["text"] for line in result["bounds"].values()], None)

    return read_image
