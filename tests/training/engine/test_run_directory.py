"""A run destroys no unrelated file, and a full disk leaves its last state intact."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from abc_edge.training.checkpoints.checkpoint import load_checkpoint
from abc_edge.training.engine.run_directory import RunDirectory
from tests.support.training import ONE_STEP, read_log, write_scenes

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize(
    "name",
    [
        "model.safetensors",
        "checkpoint.safetensors",
        "progress.png",
        "validation.json",
        "sources.json",
        "detector.lock",
        "detector.log.jsonl",
        "detector.state.safetensors",
    ],
)
@pytest.mark.parametrize("uses_recipe", [True, False])
def test_unrelated_file_is_not_overwritten(cli, make_command, run_directory, name, uses_recipe):
    run_directory.mkdir()
    (run_directory / name).write_text("unrelated\n")
    scenes = run_directory.parent / "scenes"
    command = (
        make_command() if uses_recipe else ["train", scenes, "-o", run_directory, "--steps", 1]
    )
    status, _, err = cli(*command)
    assert status == 1 and name in err
    assert (run_directory / name).read_text() == "unrelated\n"


def test_directory_of_another_run_is_refused(cli, make_command, run_directory, tmp_path):
    command = make_command(ONE_STEP, ONE_STEP)
    assert cli(*command)[0] == 0
    model = (run_directory / "model.safetensors").read_bytes()
    moved_recipe = shutil.copy(command[1], tmp_path / "moved.toml")
    for sources in ([moved_recipe, *command[2:]], [write_scenes(tmp_path / "other")]):
        status, _, err = cli("train", *sources, "-o", run_directory)
        assert status == 1 and "holds a run on" in err
    assert (run_directory / "model.safetensors").read_bytes() == model
    (run_directory / "sources.json").unlink()
    assert cli("train", moved_recipe, *command[2:])[0] == 0


def test_run_that_stopped_before_its_first_save_starts_again(cli, make_command, run_directory):
    command = [*make_command(ONE_STEP, ONE_STEP), "--part", "detector"]
    assert cli(*command)[0] == 0
    (run_directory / "detector.state.safetensors").unlink()
    with (run_directory / "detector.log.jsonl").open("a") as log:
        log.write('{"step": 2, "bi')
    assert cli(*command)[0] == 0
    assert [record["step"] for record in read_log(run_directory, "detector")] == [1]


def test_second_process_cannot_train_a_locked_part(cli, make_command, run_directory):
    run_directory.mkdir()
    with RunDirectory(run_directory).lock_part("detector"):
        status, _, err = cli(*make_command())
    assert status == 1 and "another process is training its detector" in err


@pytest.mark.parametrize(
    "name",
    [
        "cache",
        "detector.log.jsonl",
        "detector.state.safetensors",
        "checkpoint.safetensors",
        "model.safetensors",
        "progress.png",
        "validation.json",
    ],
)
def test_full_disk_names_the_path_and_keeps_the_last_state(
    cli, make_command, run_directory, monkeypatch, name
):
    assert cli(*make_command(ONE_STEP, ONE_STEP))[0] == 0
    shutil.rmtree(run_directory / "cache")
    target, with_name = run_directory / name, Path.with_name
    old_content = target.read_bytes() if target.exists() else None

    def redirect_temporary_file(path, new_name):
        """Link the temporary file of `target` to /dev/full, where each write fails with ENOSPC."""
        if new_name.endswith(".partial") and target in (path, path.parent):
            with_name(path, new_name).symlink_to("/dev/full")
        return with_name(path, new_name)

    command = make_command(f"{ONE_STEP}, {ONE_STEP}", ONE_STEP)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "with_name", redirect_temporary_file)
        status, _, err = cli(*command)
    assert status == 1 and str(target) in err and os.strerror(errno.ENOSPC) in err
    assert old_content is None or target.read_bytes() == old_content
    assert not list(run_directory.rglob("*.partial"))
    state_path = run_directory / "detector.state.safetensors"
    assert load_checkpoint(state_path).progress["detector"].step in (1, 2)
    assert cli(*command)[0] == 0
    assert load_checkpoint(state_path).progress["detector"].step == 2
