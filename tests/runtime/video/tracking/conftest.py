import pytest

from abc_edge import Spotter
from abc_edge.runtime.pipelines.edge.pipeline import EdgePipeline


@pytest.fixture(scope="package")
def sign_spotter():
    """The default model at its shipped `min_score`, with a detector input that fits the signs."""
    with Spotter(size=320, threads=2) as spotter:
        yield spotter


@pytest.fixture
def read_areas(monkeypatch):
    """The pixel count of each image that a tracker reads."""
    areas, spot_images = [], EdgePipeline.spot_images

    def record_areas(pipeline, images, input_sizes):
        areas.extend(image.shape[0] * image.shape[1] for image in images)
        return spot_images(pipeline, images, input_sizes)

    monkeypatch.setattr(EdgePipeline, "spot_images", record_areas)
    return areas
