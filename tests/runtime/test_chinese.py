"""The shipped Chinese model."""

import numpy as np
import pytest
from PIL import ImageFont

from abc_edge import Spotter, group_lines
from abc_edge.export import export_model, verify_backends
from abc_edge.graph.serialization import resolve_model_path
from benchmarks.chinese_lines import LAYOUTS, render_line
from tests.support.environment import (
    SAMPLE,
    SAMPLE_TEXTS,
    get_texts,
    require_chinese_font,
    require_module,
)

MODEL = "edge-zh-w4a4"


@pytest.fixture(scope="module")
def spotter():
    return Spotter(MODEL)


def render(text, layout="horizontal"):
    return render_line(text, ImageFont.truetype(require_chinese_font(), 40), layout)


def test_alphabet_has_level_1_of_gb_2312_in_a_small_file(spotter):
    rows = (bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    level_1 = {code.decode("gb2312", "ignore") for code in rows} - {""}
    assert len(level_1) == 3755 and level_1 <= set(spotter.model.alphabet)
    assert len(spotter.model.alphabet) == 5462
    assert resolve_model_path(MODEL).stat().st_size < 6e6


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("text", ["北京欢迎你", "中国工商银行"])
def test_line_is_one_word_in_reading_order(spotter, text, layout):
    assert get_texts(spotter(render(text, layout))) == [text]


def test_line_of_separate_runs_has_no_space(spotter):
    (line,) = group_lines(spotter(render("禁止吸烟\u3000注意安全")))
    assert line.text == "禁止吸烟注意安全"


def test_latin_text_is_read_as_by_the_default_model(spotter):
    assert get_texts(spotter(SAMPLE)) == SAMPLE_TEXTS


def test_constraints_and_boxes_take_chinese(spotter):
    image = render("北京欢迎你")
    assert get_texts(spotter(image, lexicon=["北京欢迎你", "上海"])) == ["北京欢迎你"]
    assert spotter(image, allow="0-9") == []
    assert get_texts(spotter.recognize(image, [(205, 295, 435, 345)])) == ["北京欢迎你"]


@pytest.mark.unsanitized
def test_onnx_artifact_verifies_and_its_standalone_graph_reads_chinese(spotter, tmp_path):
    onnxruntime, image = require_module("onnxruntime"), np.array(render("北京欢迎你"))[..., ::-1]
    export_model(MODEL, "onnx", tmp_path / "artifact")
    assert verify_backends(tmp_path / "artifact", [image, SAMPLE]).passed
    session = onnxruntime.InferenceSession(tmp_path / "artifact/spotter.onnx")
    ((ids, *_),) = session.run(["character_ids"], {"image": image})
    assert "".join(spotter.model.alphabet[i] for i in ids if i >= 0) == "北京欢迎你"
