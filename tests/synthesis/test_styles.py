import itertools
import re
from random import Random

import cv2
import numpy as np
import pytest

from abc_edge.synthesis.patches import Layout
from abc_edge.synthesis.segment_fonts import ALL_SEGMENTS, SegmentFont
from abc_edge.synthesis.styles import (
    DEFAULT_STYLE_WEIGHTS,
    STYLES,
    container,
    segment_display,
    sign,
)
from abc_edge.synthesis.typesetting import arrange_words, resize_line


def render_patches(name, resources, count):
    return [STYLES[name].render_patch(resources, Random(seed)) for seed in range(count)]


def get_box_slices(box):
    left, top, right, bottom = box
    return slice(top, bottom), slice(left, right)


@pytest.mark.parametrize("name", DEFAULT_STYLE_WEIGHTS)
def test_patch_depends_only_on_the_seed(name, resources):
    first, second = (render_patches(name, resources, 3) for _ in range(2))
    assert [patch.lines for patch in first] == [patch.lines for patch in second]
    assert all(np.array_equal(a.image, b.image) for a, b in zip(first, second, strict=True))
    assert first[0].lines != first[1].lines


@pytest.mark.parametrize("name", DEFAULT_STYLE_WEIGHTS)
def test_lines_are_disjoint_ordered_and_inside_the_patch(name, resources):
    for patch in render_patches(name, resources, 40):
        assert patch.lines and patch.image.dtype == np.uint8 and patch.image.shape[2] == 3
        line_counts = np.zeros(patch.image.shape[:2], np.uint8)
        for line in patch.lines:
            left, top, right, bottom = line.box
            assert 0 <= left < right <= patch.image.shape[1], line
            assert 0 <= top < bottom <= len(patch.image), line
            assert [text for text, _ in line.words] == line.text.split()
            starts = [box[line.is_vertical] for _, box in line.words]
            assert starts == sorted(starts)
            line_counts[get_box_slices(line.box)] += 1
        assert line_counts.max() == 1, patch.lines


def test_word_boxes_contain_all_glyph_pixels_and_are_tight(resources):
    for seed in range(100):
        random = Random(seed)
        line = resources.typeset_text(
            " ".join(resources.phrases.sample_phrase(random)), resources.fonts[0], random
        )
        layout = Layout()
        layout.add_line(resize_line(line, random.uniform(0.4, 1.3), random.uniform(0.7, 1.3)), 9, 5)
        mask = layout.render_mask(7, 7)
        outside = mask.copy()
        for _, box in layout.lines[0].words:
            outside[get_box_slices(box)] = 0
            columns = mask[get_box_slices(box)].any(0)
            assert columns[:3].any() and columns[-3:].any()
        assert outside.max() < 64


def test_stacked_words_start_at_the_top_right(resources, monkeypatch):
    monkeypatch.setattr(sign, "_STACK_PROBABILITY", 1)
    mask, (line,) = sign.lay_out_sign(resources, Random(0))
    x, y, width, height = cv2.boundingRect(mask)
    assert line.is_vertical and line.thickness == width < height
    assert line.corners[:2].tolist() == [[x + width, y], [x + width, y + height]]


@pytest.mark.parametrize("seed", range(30))
def test_seven_segment_digits_light_the_standard_segments(seed):
    font = SegmentFont(seed, False)
    all_segments = arrange_words([ALL_SEGMENTS], font, 0, 0)
    centers = [font._compute_polygon(name).mean(0) for name in "abcdefg"]
    # Bit 0 is segment a. Displays differ in the tails of 6, 7 and 9.
    expected = [{63}, {6}, {91}, {79}, {102}, {109}, {125, 124}, {7, 39}, {127}, {111, 103}]
    for digit, bit_patterns in enumerate(expected):
        line = arrange_words([str(digit)], font, 0, 0)
        mask, bits = np.pad(line.mask, 60), 0
        for index, (x, y) in enumerate(centers):
            height = font.cap_height - y
            column, row = line.origin[0] + x + font._slant * height, line.origin[1] - height
            bits |= int(mask[int(row) + 60, int(column) + 60] > 100) << index
        assert bits in bit_patterns and line.width <= all_segments.width


def test_lit_segments_coincide_with_unlit_segments():
    for seed in range(60):
        font = SegmentFont(seed, seed % 2 == 0)
        lit, unlit, offset = segment_display._typeset_row(["-10:47", "23"], font, Random(seed))
        x, y = np.subtract(unlit.origin, lit.origin) + np.array([offset, 0])
        assert (unlit.mask[y : y + lit.height, x : x + lit.width] >= lit.mask).all()


def test_container_check_digits_follow_iso_6346(resources):
    assert container.compute_check_digit("CSQU305438") == "3"
    patches = render_patches("container", resources, 20)
    assert {patch.lines[0].is_vertical for patch in patches} == {False, True}
    for patch in patches:
        code = "".join(line.text for line in patch.lines).replace(" ", "")
        assert re.match(r"[A-Z]{3}U\d{7}", code)
        assert code[10] == container.compute_check_digit(code[:10])


def test_color_contrast_vanishes_in_gray(resources):
    for patch in render_patches("color-contrast", resources, 20):
        assert np.ptp(cv2.cvtColor(patch.image, cv2.COLOR_BGR2GRAY)) <= 2
        assert np.ptp(patch.image, axis=(0, 1)).max() > 60


def test_plates_have_one_or_two_rows_without_emblem_characters(resources):
    row_counts = set()
    for patch in render_patches("plate", resources, 60):
        rows = list(itertools.takewhile(lambda line: line.thickness > 30, patch.lines))
        assert all(re.fullmatch(r"[A-Z0-9 .-]+", row.text) for row in rows)
        row_counts.add(len(rows))
    assert row_counts == {1, 2}
