import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor

import pytest

from abc_edge import BackendError, ImageError, Spotter
from abc_edge.graph.serialization import resolve_model_path
from tests.support.environment import get_texts
from tests.support.images import render_page

pytestmark = pytest.mark.unsanitized


def test_spawned_worker_runs_with_the_same_settings():
    spotter = Spotter(threads=1, size=320, lexicon=iter(["First", "Third"]))
    images = [render_page(text) for text in ("FIRST", "SECOND", "THIRD")]
    assert len(pickle.dumps(spotter)) < 300
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        results = list(executor.map(spotter, images))
        assert isinstance(executor.submit(spotter, b"").exception(), ImageError)
    assert list(map(get_texts, results)) == [["First"], [], ["Third"]]
    assert results[0][0].to_dict() == spotter(images[0])[0].to_dict()


def test_copies_share_the_backend_but_close_separately(spotter):
    first, second = (pickle.loads(pickle.dumps(spotter)) for _ in range(2))
    assert first.pipeline.backend is second.pipeline.backend
    first.close()
    assert get_texts(second(render_page("EXIT"))) == ["EXIT"]
    with pytest.raises(BackendError, match="closed"):
        pickle.dumps(first)


def test_relative_model_path_is_pinned_and_a_replaced_file_is_reloaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(resolve_model_path("edge-w4a4"), "model.safetensors")
    pickled = pickle.dumps(Spotter("model.safetensors"))
    monkeypatch.chdir(tmp_path.parent)
    assert pickle.loads(pickled).model.name == "edge-w4a4"
    shutil.copy(resolve_model_path("edge-w1a1"), tmp_path / "model.safetensors")
    assert pickle.loads(pickled).model.name == "edge-w1a1"
