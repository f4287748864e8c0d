from pathlib import Path
from random import Random

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, features

from abc_edge.synthesis import fonts
from abc_edge.synthesis.fonts import Font, load_fonts
from abc_edge.text.bidi import compute_visual_order
from tests.support.environment import skip_or_fail

DEJAVU = Path("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf")


def test_joining_scripts_are_shaped():
    if not (DEJAVU.exists() and features.check("raqm")):
        skip_or_fail("DejaVu Sans and FriBiDi")
    text = "\u0633\u0644\u0627\u0645"
    (glyph,) = Font(DEJAVU).get_glyphs(text)
    reference = Image.new("L", (400, 200))
    ImageDraw.Draw(reference).text((20, 20), text, 255, ImageFont.truetype(DEJAVU, 100))
    expected = cv2.resize(np.array(reference.crop(reference.getbbox())), glyph.mask.shape[::-1])
    assert np.corrcoef(expected.ravel(), glyph.mask.ravel())[0, 1] > 0.8
    assert (
        len(Font(DEJAVU).get_glyphs("\u0434\u0430")) == 2
        and Font(DEJAVU).get_glyphs("\u4e2d") is None
    )


@given(st.text("ab12 .\u05d0\u05d1\u0633", max_size=12))
def test_visual_order_is_an_involution(text):
    visual_text = "".join(text[i] for i in compute_visual_order(text))
    assert "".join(visual_text[i] for i in compute_visual_order(visual_text)) == text


def test_subset_files_are_joined_and_missing_glyphs_are_refused(font, tmp_path):
    if not DEJAVU.exists():
        skip_or_fail("DejaVu Sans")
    assert Font(font).get_glyphs("a\u0142") is None
    (tmp_path / "plain-latin-400-normal.woff2").write_bytes(font.read_bytes())
    (tmp_path / "plain-latin-ext-400-normal.woff2").write_bytes(DEJAVU.read_bytes())
    (joined,) = load_fonts(tmp_path)
    assert np.array_equal(joined.get_glyph("a").mask, Font(font).get_glyph("a").mask)
    assert len(joined.get_glyphs("a\u0142")) == 2 and joined.get_glyph("\u4e2d") is None


def test_accented_letter_drawn_without_its_accent_counts_as_missing(font, monkeypatch):
    render_glyph = fonts._render_glyph
    monkeypatch.setattr(
        fonts, "_render_glyph", lambda face, text: render_glyph(face, text.replace("é", "e"))
    )
    assert Font(font).get_glyph("é") is None and Font(font).get_glyph("e") is not None


def test_label_omits_characters_that_no_font_has(resources):
    line = resources.typeset_text("12.50 \u4e2d 7\u4e2d", resources.fonts[0], Random(0))
    assert [text for text, _ in line.words] == ["12.50", "7"]
