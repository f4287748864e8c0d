import numpy as np
import pytest

from abc_edge import OptionError, draw
from tests.support.environment import SAMPLE, require_tool
from tests.support.images import make_word

pytestmark = pytest.mark.unsanitized


def count_distinct_renderings(font=None):
    image = np.zeros((120, 300, 3), np.uint8)
    words = [make_word(t, 50, 60, 250, 110) for t in ("\u0416", "\u042f", "\u03a9", "?")]
    return len({draw(image, [word], font=font).tobytes() for word in words})


def test_non_ascii_labels_use_a_font_that_covers_them():
    require_tool("fc-match")
    assert count_distinct_renderings() == 4


def test_explicit_font_overrides_fontconfig(font):
    assert count_distinct_renderings(font) < 4


def test_invalid_font_raises_option_error():
    with pytest.raises(OptionError, match=r"sample\.jpg: not a usable font"):
        count_distinct_renderings(SAMPLE)


def test_outline_and_label_are_drawn_on_a_copy():
    image = np.zeros((120, 300, 3), np.uint8)
    is_green = draw(image, [make_word("EXIT", 50, 60, 250, 110)])[..., 1] > 150
    assert is_green[110, 60:240].all() and is_green[35:55].any()
    assert not is_green[70:100, 60:240].any() and not image.any()


def test_label_wider_than_the_image_is_clipped():
    annotated = draw(np.zeros((8, 8, 3), np.uint8), [make_word("W" * 50, 0, 0, 8, 8)])
    assert annotated.shape == (8, 8, 3) and annotated.any()


@pytest.mark.parametrize("image_width", [280, 700])
def test_labels_do_not_cover_the_words_of_a_dense_label(image_width):
    boxes = [(x, y, x + 80, y + 18) for y in range(30, 200, 22) for x in (10, 100, 190)]
    image = np.full((240, image_width, 3), 255, np.uint8)
    annotated = draw(image, [make_word("Sugar", *box) for box in boxes])
    for left, top, right, bottom in boxes:
        assert (annotated[top + 3 : bottom - 3, left + 3 : right - 3] == 255).all()
    assert (annotated[10:26] != 255).any()
    # Where there is room, the inner rows have their three labels beside them.
    if image_width == 700:
        for _, top, _, _ in boxes[3:-3]:
            is_label = annotated[top + 9, 275:, 0] != 255
            assert np.count_nonzero(np.diff(np.r_[0, is_label]) == 1) == 3
