import json

import numpy as np
import pytest

from abc_edge import ImageError, OptionError
from abc_edge.export.verification import count_matching_words
from tests.support.environment import SAMPLE


def test_overlapping_regions_return_each_word_once_in_image_coordinates(spotter, sample):
    words = spotter(sample, regions=[(620, -50, 9000, 330), (620, 200, 1200, 600)])
    assert count_matching_words(words, spotter(sample)) == (6, 10)
    assert spotter(sample, regions=[]) == []


def test_region_option_is_parsed_or_rejected(cli):
    status, out, _ = cli("spot", SAMPLE, "--region", "(620, 230, 1200, 330)", "--lines", "--json")
    assert status == 0 and [line["text"] for line in json.loads(out)["lines"]] == ["Espresso $2.50"]
    status, _, err = cli("spot", SAMPLE, "--region", "1,2,3")
    assert status == 1 and "LEFT,TOP,RIGHT,BOTTOM" in err


@pytest.mark.parametrize(
    "regions", [[(620, 230, 300, 100)], [(0.1, 0.1, 0.9, 0.9)], [(1, 2, 3)], "all", [[np.nan] * 4]]
)
def test_invalid_regions_raise(spotter, sample, regions):
    with pytest.raises(OptionError, match="left, top, right, bottom"):
        spotter(sample, regions=regions)


def test_region_outside_the_image_raises(spotter, sample):
    with pytest.raises(ImageError, match="outside the 1200x600 image"):
        spotter(sample, regions=(1300, 0, 1400, 50))
