import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from abc_edge.bezier import (
    add_margins,
    change_order,
    compute_bernstein_basis,
    compute_dimensions,
    fit_box,
    fit_polygon,
    fit_sides,
    sample_sides,
    to_polygon,
)
from abc_edge.bezier.curves import extract_section, split_sides
from abc_edge.bezier.overlap import compute_intersection_areas, group_by_overlap, suppress
from abc_edge.datasets.loading import load_dataset

generators = st.integers(0, 2**32).map(np.random.default_rng)


def make_arc(radius, height, span, count=7):
    angles = np.linspace(-span / 2, span / 2, count)
    rays = np.column_stack([np.sin(angles), -np.cos(angles)])
    return rays * (radius + height), rays * radius


def make_star_polygon(rng):
    count = rng.integers(4, 15)
    angles = (np.arange(count) + rng.random(count) * 0.8) * 2 * np.pi / count
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(5, 40, (count, 1))
    return (points + rng.uniform(-20, 20, 2))[:: rng.choice([1, -1])]


@given(generators, st.integers(1, 5))
def test_sampling_agrees_with_de_casteljau(rng, order):
    outline = rng.normal(0, 100, (2 * order + 2, 2))
    for points, sampled in zip(
        (outline[: order + 1], outline[:order:-1]), sample_sides(outline, 5), strict=True
    ):
        while len(points) > 1:
            points = 0.75 * points[:-1] + 0.25 * points[1:]
        np.testing.assert_allclose(sampled[1], points[0], atol=1e-9)


@given(st.floats(40, 400), st.floats(0.2, 2.5))
def test_fit_follows_an_arc_and_keeps_its_ends(radius, span):
    top, bottom = make_arc(radius, 20, span)
    fitted = sample_sides(fit_sides(top, bottom), 30)[1]
    assert np.abs(np.hypot(*fitted.T) - radius).max() < 0.02 * radius
    np.testing.assert_allclose(fitted[[0, -1]], bottom[[0, -1]], atol=1e-9)


@given(st.integers(3, 8), st.integers(0, 15), st.floats(1, 2))
def test_fit_is_invariant_to_winding_and_first_point(count, start, span):
    top, bottom = make_arc(100, 25, span, count)
    polygon = np.vstack([top, bottom[::-1]])
    scrambled = np.roll(polygon[::-1], start, axis=0)
    np.testing.assert_allclose(fit_polygon(scrambled), fit_polygon(polygon), atol=1e-6)


@pytest.mark.parametrize(
    "polygon",
    [
        [(0, 0), (90, 30)],
        [(0, 0), (90, 0), (90, 30)],
        [(0, 0), (90, 0), (90, 30), (0, 30)],
        [(0, 0), (90, 0), (90, 30), (0, 30), (0, 0)],
        [(0, 30), (0, 0), (90, 0), (90, 30)],
        [(0, 0), (45, 0), (90, 0), (90, 30), (0, 30)],
    ],
)
def test_degenerate_polygons_of_a_box_give_its_outline(polygon):
    np.testing.assert_allclose(fit_polygon(polygon, characters=5), fit_box(0, 0, 90, 30), atol=1e-6)


@given(generators, st.integers(1, 5), st.sampled_from([(), (0,), (3,), (2, 3)]))
def test_dimensions_agree_with_sampled_sides(rng, order, batch_shape):
    outlines = rng.normal(0, 100, (*batch_shape, 2 * order + 2, 2))
    top, bottom = sample_sides(outlines, 7)
    expected = (
        np.linalg.norm(np.diff(top + bottom, axis=-2) / 2, axis=-1).sum(-1),
        np.linalg.norm(top - bottom, axis=-1).mean(-1),
    )
    np.testing.assert_allclose(compute_dimensions(outlines), expected, strict=True)


@given(generators, st.integers(1, 5))
def test_sections_follow_their_outline(rng, order):
    outline, (starts, stops) = rng.normal(0, 100, (2 * order + 2, 2)), rng.uniform(-1, 2, (2, 3))
    basis = compute_bernstein_basis(order, np.linspace(starts, stops, 8, axis=1))
    expected = [basis @ side for side in split_sides(outline)]
    actual = sample_sides(extract_section(outline, starts, stops), 8)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(), (8,), (8, 3), (7, 2), (2, 2), (14, 2)])
def test_array_that_is_not_an_outline_is_rejected(shape):
    with pytest.raises(ValueError, match="4 to 12 control points"):
        compute_dimensions(np.zeros(shape))


@given(generators)
def test_each_outline_joins_the_better_leader_that_it_overlaps_most(rng):
    corners = np.sort(rng.uniform(0, 50, (12, 2, 2)), axis=1).reshape(12, 4)
    boxes, ranks, expected = shapely.box(*corners.T), rng.random(12), {}
    for index in np.argsort(-ranks):
        leaders = boxes[sorted(set(expected.values()))]
        ious = shapely.area(leaders & boxes[index]) / shapely.area(leaders | boxes[index])
        has_leader = ious.max(initial=0) > 0.2
        expected[index] = sorted(set(expected.values()))[ious.argmax()] if has_leader else index
    actual = group_by_overlap(np.array([fit_box(*box) for box in corners]), 0.2, ranks=ranks)
    assert dict(enumerate(actual)) == expected


def test_margins_are_in_word_heights():
    assert compute_dimensions(add_margins(fit_box(0, 0, 100, 20), 0.5, 0.25)) == pytest.approx(
        (120, 30)
    )


@given(generators)
def test_intersection_area_agrees_with_shapely(rng):
    a, b = make_star_polygon(rng), make_star_polygon(rng)
    expected = [shapely.Polygon(a).intersection(shapely.Polygon(p)).area for p in (a, b)]
    np.testing.assert_allclose(compute_intersection_areas([a], [a, b])[0], expected, atol=1e-6)


def test_nms_keeps_nested_arcs_and_drops_a_duplicate():
    outer, inner = fit_sides(*make_arc(120, 18, 2.6)), fit_sides(*make_arc(100, 18, 2.6))
    boxes = [shapely.Polygon(to_polygon(outline)).envelope for outline in (outer, inner)]
    assert boxes[0].intersection(boxes[1]).area > 0.6 * boxes[0].union(boxes[1]).area
    outlines = np.array([outer + 1, inner, outer])
    assert suppress(outlines, np.array([0.5, 0.7, 0.9]), 0.4).tolist() == [2, 1]


def test_nms_by_smaller_area_drops_a_fragment():
    outlines, scores = np.array([fit_box(0, 0, 100, 20), fit_box(5, 0, 30, 20)]), np.array([2, 1])
    assert suppress(outlines, scores, 0.5).tolist() == [0, 1]
    assert suppress(outlines, scores, 0.5, of_smaller=True).tolist() == [0]


def test_fits_cover_real_labels(shared):
    overlaps = []
    for annotated_image in load_dataset(shared / "data/total-text/train", "validation"):
        for label in annotated_image.annotations:
            shapes = label.area_polygon, to_polygon(label.get_outline())
            labeled, fitted = (shapely.make_valid(shapely.Polygon(shape)) for shape in shapes)
            if label.text:
                overlaps.append(labeled.intersection(fitted).area / labeled.union(fitted).area)
    assert np.mean(overlaps) > 0.95
    assert np.mean(np.less(overlaps, 0.6)) < 0.005


@given(st.integers(0, 2**32), st.integers(4, 5))
def test_changing_the_order_preserves_the_curves(seed, order):
    cubic = np.random.default_rng(seed).uniform(0, 100, (8, 2))
    higher = change_order(cubic, order)
    assert higher.shape == (2 * order + 2, 2)
    np.testing.assert_allclose(to_polygon(higher), to_polygon(cubic), atol=1e-8)
    np.testing.assert_allclose(change_order(higher, 3), cubic, atol=1e-8)
