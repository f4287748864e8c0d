import pytest

from tests.support.clips import write_sign_clip


@pytest.fixture(scope="session")
def sign_clip(tmp_path_factory):
    """Six frames of NORTH, then six of SOUTH."""
    return write_sign_clip(tmp_path_factory.mktemp("clips") / "sign.mp4", ["NORTH", "SOUTH"])
