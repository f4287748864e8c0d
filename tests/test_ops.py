import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abc_edge import (
    ImageError,
    LowBitConvolution,
    OptionError,
    bezier_align,
    bezier_align_features,
)
from abc_edge.bezier import fit_box
from abc_edge.bezier.sampling import align_image
from tests.support.environment import make_random_weights


def test_feature_align_matches_adelaidet(shared):
    reference = np.load(shared / "adelaidet/bezier_align.npz")
    images = reference["input"].astype(np.float32).transpose(0, 2, 3, 1)
    assert len(reference["cases"]) > 1
    for i, (height, width, scale, ratio, aligned) in enumerate(reference["cases"]):
        settings = int(height), int(width), scale, int(ratio), bool(aligned)
        for roi, expected in zip(reference["rois"], reference[f"output_{i}"], strict=True):
            actual = bezier_align_features(images[int(roi[0])], roi[1:].reshape(1, 8, 2), *settings)
            np.testing.assert_allclose(actual[0].transpose(2, 0, 1), expected, atol=1e-4)


@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([0.1, 0.5, 2]))
def test_pyramid_align_matches_reference(seed, order, spread):
    rng = np.random.default_rng(seed)
    shape = *rng.integers(1, 200, 2), rng.choice([1, 2, 3, 3, 3, 4, 5, 9])
    image = rng.integers(0, 256, shape, np.uint8)
    image = image[::-1, ::2, ::-1] if rng.integers(2) else image
    outline = rng.normal(0.5, spread, (2 * order + 2, 2)) * image.shape[1::-1]
    actual = bezier_align(image, outline[None], 8, 20)[0]
    np.testing.assert_allclose(actual, align_image(image, outline, 8, 20), atol=0.1)


def test_axis_aligned_box_equals_a_slice():
    ramp = np.tile(np.arange(200, dtype=np.uint8), (50, 1))
    crop = bezier_align(ramp, [fit_box(20, 10, 120, 30)], 20, 100)[0]
    np.testing.assert_allclose(crop, ramp[10:30, 20:120], atol=1e-3)


@pytest.mark.parametrize("period", [2, 3, 5, 7])
def test_fine_stripes_do_not_alias(period):
    stripes = np.tile((np.arange(4200) % period == 0).astype(np.uint8) * 255, (1100, 1))
    crop = bezier_align(stripes, [fit_box(50, 20, 4050, 1020)], 32, 100)
    assert np.abs(crop - 255 / period).max() < 8


def test_extreme_outlines_are_clamped_to_the_image():
    crops = bezier_align(np.full((9, 9), 7, np.uint8), [fit_box(-1e300, -1e9, 1e300, 5)], 4, 4)
    np.testing.assert_allclose(crops, 7)
    with pytest.raises(OptionError, match="finite"):
        bezier_align(np.zeros((9, 9), np.uint8), np.full((1, 8, 2), np.nan), 4, 4)


def test_convolution_returns_sums_or_requantized_values():
    rng = np.random.default_rng(0)
    weights, activations = (
        make_random_weights(rng, (5, 1, 1, 40), 4),
        rng.integers(0, 16, (6, 7, 40), np.uint8),
    )
    sums = activations.astype(int) @ weights[:, 0, 0].T.astype(int)
    assert np.array_equal(LowBitConvolution(weights)(activations), sums)
    scaled = LowBitConvolution(weights, bias=[8] * 5, multipliers=[1 / 64] * 5)(activations)
    assert np.array_equal(scaled, np.rint((sums + 8) / 64).clip(0, 15))


@pytest.mark.parametrize(
    ("weight", "cause"), [(2, "odd"), (17, "from -15 to 15"), (257, "fit int8")]
)
def test_convolution_rejects_invalid_weights(weight, cause):
    with pytest.raises(OptionError, match=cause):
        LowBitConvolution(np.full((1, 1, 1, 1), weight))


def test_convolution_rejects_activations_above_qmax():
    with pytest.raises(ImageError, match="up to 15, got 1 of values up to 16"):
        LowBitConvolution([[[[1]]]])(np.full((2, 2, 1), 16, np.uint8))
