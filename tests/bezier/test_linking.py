"""Linking and line fitting, against lines of known geometry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.bezier import (
    change_order,
    compute_bernstein_basis,
    compute_dimensions,
    fit_box,
    fit_sides,
    sample_sides,
    to_polygon,
)
from abc_edge.bezier.line_fitting import fit_lines
from abc_edge.bezier.linking import link_outlines


def make_arc(start, stop, radius=200, height=20):
    directions = np.exp(1j * np.linspace(start, stop, 20))
    top, bottom = (directions * r for r in (radius + height / 2, radius - height / 2))
    return fit_sides(*(np.column_stack([side.real, side.imag]) for side in (top, bottom)))


@given(st.integers(0, 2**32), st.floats(-np.pi, np.pi))
def test_shuffled_fragments_of_a_rotated_page_give_its_rows(seed, angle):
    rng, outlines, expected = np.random.default_rng(seed), [], []
    for row in range(5):
        lengths, gaps = rng.uniform(50, 120, 6), rng.uniform(-20, 18, 6)
        lefts = np.cumsum(lengths + gaps) - lengths
        top, bottom = 24 * row, 24 * row + 20
        outlines += [fit_box(a, top, a + n, bottom) for a, n in zip(lefts, lengths, strict=True)]
        expected.append(fit_box(lefts[0], top, lefts[-1] + lengths[-1], bottom))
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    order = rng.permutation(len(outlines))
    shuffled = (np.array(outlines) @ rotation)[order]

    chains = link_outlines(shuffled, max_gap=1)
    rows = [order[chain].tolist() for chain in chains.to_lists()]
    assert sorted(rows) == np.arange(30).reshape(5, 6).tolist()
    expected = (np.array(expected) @ rotation)[[row[0] // 6 for row in rows]]
    np.testing.assert_allclose(fit_lines(shuffled, chains).outlines, expected, atol=0.01)


@pytest.mark.parametrize(
    ("box", "max_gap", "is_linked"),
    [
        ((110, 0, 200, 20), 1, True),
        ((130, 0, 200, 20), 1, False),
        ((110, 14, 200, 34), 1, False),
        ((110, -15, 200, 35), 1, False),
        ((105, 0, 200, 20), -0.5, False),
        ((80, 0, 200, 20), -0.5, True),
    ],
)
def test_gap_offset_and_height_limit_a_link(box, max_gap, is_linked):
    chains = link_outlines(np.array([fit_box(0, 0, 100, 20), fit_box(*box)]), max_gap)
    assert len(chains.counts) == 2 - is_linked


def test_words_on_an_arc_give_that_arc():
    words = np.array([make_arc(start, start + 0.45) for start in (0, 0.5, 1)])
    lines = fit_lines(words, link_outlines(words, max_gap=1))
    radii = np.hypot(*to_polygon(lines.outlines[0]).T)
    np.testing.assert_allclose(radii, np.repeat([210, 190], 10), atol=1.5)
    np.testing.assert_allclose(lines.spans * 1.45, [(0, 0.45), (0.5, 0.95), (1, 1.45)], atol=0.01)


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_curved_line_is_the_least_squares_fit_of_its_words(seed, order):
    rng = np.random.default_rng(seed)
    starts = np.arange(4) * 0.4 + rng.uniform(0, 0.05, 4)
    words = change_order(np.array([make_arc(a, a + rng.uniform(0.3, 0.35)) for a in starts]), order)
    lines = fit_lines(words, link_outlines(words, max_gap=2))
    t = np.linspace(*lines.spans.T, 5, axis=1)
    weights = compute_dimensions(words)[0][:, None, None] ** 0.25
    basis = (compute_bernstein_basis(order, t) * weights).reshape(20, -1)
    centers = (np.mean(sample_sides(words, 5), axis=0) * weights).reshape(20, 2)
    expected = (
        compute_bernstein_basis(order, np.linspace(0, 1, 9))
        @ np.linalg.lstsq(basis, centers, rcond=None)[0]
    )
    np.testing.assert_allclose(
        np.mean(sample_sides(lines.outlines[0], 9), axis=0), expected, atol=1
    )


def test_line_stays_straight_and_covers_its_tallest_word():
    words = np.array([fit_box(0, 0, 80, 26), fit_box(88, 6, 140, 20), fit_box(148, 0, 240, 26)])
    (outline,) = fit_lines(words, link_outlines(words, max_gap=1)).outlines
    np.testing.assert_allclose(outline, fit_box(0, 0, 240, 26), atol=0.5)


@given(st.lists(st.tuples(*[st.sampled_from([0, 1e-9, 1e-4, 20])] * 4), min_size=1, max_size=4))
def test_outlines_without_length_or_height_give_finite_lines(boxes):
    words = np.array([fit_box(x, y, x + width, y + height) for x, y, width, height in boxes])
    lines = fit_lines(words, link_outlines(words, max_gap=1))
    assert np.isfinite(lines.outlines).all()
    assert np.isfinite(lines.residuals).all()
    np.testing.assert_allclose([lines.spans.min(), lines.spans.max()], (0, 1))


def test_outline_that_is_not_finite_is_rejected():
    with pytest.raises(ValueError, match="word 0 is not finite"):
        link_outlines(np.full((1, 8, 2), np.nan), max_gap=1)
