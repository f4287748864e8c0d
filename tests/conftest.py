import importlib.util
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from PIL import ImageFont

# scripts/sanitize names its own build of the extensions; they must load before the package does.
if directory := os.environ.get("ABC_EDGE_TEST_EXTENSIONS"):
    for path in Path(directory).glob("_*.so"):
        spec = importlib.util.spec_from_file_location(f"abc_edge.{path.name.split('.')[0]}", path)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])

from abc_edge import Spotter
from abc_edge.image.io import read_image
from abc_edge.utils.gpu import has_gpu
from tests.support.environment import ROOT, SAMPLE, skip_or_fail

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# These have the longest files. If one started last, the other workers would idle until its end.
SLOW_DIRECTORIES = "packaging", "training", "diagnostics", "demos", "nn", "export"


def pytest_collection_modifyitems(items):
    ranks = {name: index - len(SLOW_DIRECTORIES) for index, name in enumerate(SLOW_DIRECTORIES)}
    items.sort(key=lambda item: ranks.get(item.path.relative_to(ROOT / "tests").parts[0], 0))


@pytest.fixture(scope="session")
def shared():
    directory = Path(os.environ.get("ABC_EDGE_SHARED", ROOT.parent / "shared"))
    if not (directory / "adelaidet").is_dir():
        skip_or_fail("the reference data in ../shared")
    return directory


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache():
    """Keep the user's cache, whose selections change what `auto` runs, out of the tests."""
    # Every build directory is then a child of build/, so ccache sees equal relative source paths.
    os.environ |= {"ABC_EDGE_CACHE": str(ROOT / "build"), "CCACHE_BASEDIR": str(ROOT)}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ABC_EDGE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def gpu():
    """The only dependency that may be missing in CI."""
    if not has_gpu():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def spotter():
    with Spotter(threads=2) as instance:
        yield instance


@pytest.fixture(scope="session")
def sample():
    image = read_image(SAMPLE)
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def font(tmp_path_factory):
    """The path of Pillow's built-in font, which covers printable ASCII."""
    path = tmp_path_factory.mktemp("fonts") / "plain.ttf"
    path.write_bytes(ImageFont.load_default(20).font_bytes)
    return path


@pytest.fixture
def cli(capsys):
    """Run `abc-edge`, and return its exit status, standard output and standard error."""
    from abc_edge.cli import main

    def run_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return exit_info.value.code, *capsys.readouterr()

    return run_command
