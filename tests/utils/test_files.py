import errno
import os

import pytest

from abc_edge.utils.files import write_atomically
from tests.support.full_disk import limit_file_size

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.bin").write_bytes(b"old")
    return tmp_path / "model.bin"


def test_failed_write_names_the_path_and_keeps_the_old_file(path):
    with pytest.raises(OSError) as raised, limit_file_size(1000), write_atomically(path) as partial:
        partial.write_bytes(bytes(2000))
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


def test_missing_directory_is_reported_with_the_target_path(tmp_path):
    path = tmp_path / "absent" / "model.bin"
    with pytest.raises(FileNotFoundError) as raised, write_atomically(path) as partial:
        partial.write_bytes(b"new")
    assert raised.value.filename == str(path)


def test_error_about_another_file_keeps_its_filename(path):
    with pytest.raises(FileNotFoundError) as raised, write_atomically(path):
        path.with_name("input.bin").read_bytes()
    assert raised.value.filename == str(path.with_name("input.bin"))


def test_old_file_survives_a_disk_that_fills_during_sync(path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*model\.bin"), write_atomically(path) as partial:
        partial.write_bytes(b"new")
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


def test_replaced_file_keeps_its_permissions(path):
    path.chmod(0o600)
    with write_atomically(path) as partial:
        partial.write_bytes(b"new")
    assert path.read_bytes() == b"new" and path.stat().st_mode & 0o777 == 0o600
