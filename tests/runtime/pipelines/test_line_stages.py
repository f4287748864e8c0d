"""The line stages, on a backend that detects given spans and transcribes a known line."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.bezier import fit_box
from abc_edge.graph.config import RecognitionConfig
from abc_edge.runtime.backends.base import HostSession
from abc_edge.runtime.decoding.decoder import CtcDecoder
from abc_edge.runtime.pipelines.edge.boxes import recognize_boxes
from abc_edge.runtime.pipelines.edge.linking import link_lines
from abc_edge.runtime.pipelines.edge.recognition import recognize_lines, recognize_outlines
from abc_edge.runtime.pipelines.edge.scheduling import DetectRequest, run_stages
from abc_edge.runtime.pipelines.edge.spacing import favor_spaces
from abc_edge.runtime.pipelines.edge.splitting import split_lines
from abc_edge.runtime.pipelines.records import Detections

ALPHABET = "0123456789.ab "
CHARACTER_WIDTH, HEIGHT = 12, 16
CONFIG = RecognitionConfig(space_bias=8)
NARROW_GAP = "_"
"""A gap in which the space's logit is 4 below the blank's."""


class MonospaceSession(HostSession):
    """Emits each character of `line` at the time step that contains its center."""

    def __init__(self, line):
        super().__init__([np.zeros((HEIGHT, 100, 3), np.uint8)])
        self.line, self.calls = line, []

    def detect(self, inputs, threshold):
        self.calls.append("detect")
        return list(inputs)

    def recognize(self, sources, outlines, widths, source_indices=None):
        self.calls.append("recognize")
        return [
            self.transcribe(*outline[[0, 3], 0], w)
            for outline, w in zip(outlines, widths, strict=True)
        ]

    def transcribe(self, left, right, width):
        logits = np.zeros((width // 4, len(ALPHABET) + 1), np.float32)
        logits[:, -1] = 20
        for index, character in enumerate(self.line):
            pixel = ((index + 0.5) * CHARACTER_WIDTH - left) / (right - left) * width
            if 0 <= (step := int((pixel - 1) // 4)) < len(logits):
                is_gap = character == NARROW_GAP
                logits[step, ALPHABET.index(" " if is_gap else character)] = 16 if is_gap else 40
        return logits


def make_box(start, stop):
    return fit_box(CHARACTER_WIDTH * start, 0, CHARACTER_WIDTH * stop, HEIGHT)


def read_spans(line, spans, config=CONFIG, scores=0.9):
    outlines = np.array([make_box(*span) for span in spans])
    detections = Detections(outlines, np.full(len(spans), scores))
    lines, session = link_lines(detections, config), MonospaceSession(line)
    stage = recognize_lines(None, lines, config.add_margins(lines.outlines), config, ALPHABET)
    logits = favor_spaces(run_stages(session, [stage])[0], ALPHABET, config.space_bias)
    return split_lines(logits, CtcDecoder(ALPHABET), config.splits_words).transcriptions


@pytest.mark.parametrize(
    ("line", "spans", "expected"),
    [
        ("12.03.2027", [(0, 2), (3, 5), (6, 10)], ["12.03.2027"]),
        ("1234567890", [(0, 6), (3, 10), (4, 8)], ["1234567890"]),
        ("1.50 2.50", [(0, 4), (5, 9)], ["1.50", "2.50"]),
        ("aba bb", [(0, 6)], ["aba", "bb"]),
        ("aba_bb", [(0, 3.4), (3.6, 6)], ["aba", "bb"]),
        ("aba_bb", [(0, 6)], ["ababb"]),
        ("123_45", [(0, 3.4), (3.6, 6)], ["12345"]),
    ],
)
def test_word_boundaries_follow_the_transcription(line, spans, expected):
    words = read_spans(line, spans)
    assert [item.text for item in words.items] == expected
    ends = words.detections.outlines[:, [0, 3], 0] / CHARACTER_WIDTH
    np.testing.assert_allclose([ends[0, 0], ends[-1, 1]], [0, len(line)], atol=0.5)
    np.testing.assert_allclose(np.diff(ends)[:, 0], list(map(len, expected)), atol=1.2)


def test_line_stays_whole_for_a_model_of_lines():
    words = read_spans("aba bb", [(0, 6)], CONFIG.replace(splits_words=False))
    assert [item.text for item in words.items] == ["aba bb"]


@given(st.text("0123456789ab", min_size=20, max_size=400), st.sampled_from([226, 354, 1026]))
def test_windows_neither_drop_nor_repeat_characters(line, max_width):
    config = CONFIG.replace(crop_widths=(66, max_width), crop_stretch=1.0)
    stage = recognize_outlines(
        None, config.add_margins(make_box(0, len(line))[None]), config, ALPHABET
    )
    ((logits,),) = run_stages(MonospaceSession(line), [stage])
    assert CtcDecoder(ALPHABET)(logits).text == line


def test_stages_share_their_calls_and_keep_their_results():
    def read_character(index, detection_count):
        for _ in range(detection_count):
            assert (yield DetectRequest([index] * index, 0.5)) == [index] * index
        (logits,) = yield from recognize_outlines(
            None, make_box(index, index + 1)[None], CONFIG, ALPHABET
        )
        return CtcDecoder(ALPHABET)(logits).text

    session = MonospaceSession("0123")
    stages = [read_character(index, count) for index, count in [(3, 2), (1, 0), (2, 1)]]
    assert run_stages(session, stages) == ["3", "1", "2"]
    assert session.calls == ["detect", "detect", "recognize"]


def test_bands_that_cut_off_a_decimal_point_do_not_outvote_the_box():
    def make_logits(text, peak):
        path = [index for character in text for index in (ALPHABET.index(character), -1)]
        return peak * np.eye(len(ALPHABET) + 1, dtype=np.float32)[path]

    stage = recognize_boxes(None, make_box(0, 5)[None], CtcDecoder(ALPHABET), CONFIG)
    next(stage)
    request = stage.send([make_logits("12.50", 5.5)])
    with pytest.raises(StopIteration) as stop:
        stage.send([make_logits("1250", 20)] * len(request.widths))
    assert [item.text for item in stop.value.value[0]] == ["12.50"]


def test_long_word_has_the_median_score_of_its_short_detections():
    spans = [(start, start + 5) for start in range(0, 20, 4)]
    words = read_spans("1234567890" * 2 + "1", spans, scores=[0.9, 0.7, 0.3, 0.8, 0.6])
    assert words.detections.scores == pytest.approx([0.7])
