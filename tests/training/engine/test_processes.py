"""Training in separate processes: resuming after a kill, and `torchrun`."""

import subprocess
import sys
import time

import pytest

from abc_edge.training.checkpoints.checkpoint import load_checkpoint
from tests.support.environment import TORCHRUN
from tests.support.training import SHORT_PHASES, read_log

pytestmark = [pytest.mark.unsanitized, pytest.mark.own_process]

# After each part, every process writes the sums of its weights and of its first batch.
REPORTING_PROGRAM = """
import abc_edge.cli
from abc_edge.training import run

class ReportingTrainer(run.Trainer):
    def train(self):
        step_count, task = super().train(), self._task
        weights = sum(p.double().sum().item() for p in task.network.parameters())
        batch = next(task.generate_batches(task.schedule.phases[0], 0))[0].sum()
        (self._run.path / f"{task.part}.{task.context.rank}").write_text(f"{weights} {batch}")
        return step_count

run.Trainer = ReportingTrainer
abc_edge.cli.main()
"""


def test_killed_run_resumes_and_converges(cli, make_command, run_directory):
    phases = (
        "{ steps = 300, rate = 1e-2, final_rate = 5e-3 }, { steps = 60, rate = 3e-3, bits = 4 }"
    )
    command = [*make_command(recognizer=phases, synthetic_fraction=0), "--part", "recogniser"]
    program = (
        "import abc_edge.cli, abc_edge.training.engine.loop as loop;"
        "loop.SAVE_INTERVAL_SECONDS = 0.2; abc_edge.cli.main()"
    )
    state_path = run_directory / "recogniser.state.safetensors"
    with subprocess.Popen([sys.executable, "-c", program, *command]) as process:
        while not state_path.exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    step = load_checkpoint(state_path).progress["recogniser"].step
    status, _, err = cli(*command)
    assert status == 0 and 0 < step < 360 and f" {step}/360" in err and " 0/360" not in err
    record = read_log(run_directory, "recogniser")[-1]
    # The loss starts near 20. With only three words, the validation accuracy is too noisy to check.
    assert (record["step"], record["bits"]) == (360, 4) and record["loss"] < 0.5


def test_two_processes_keep_equal_weights_on_different_batches(
    make_command, run_directory, tmp_path
):
    (tmp_path / "train.py").write_text(REPORTING_PROGRAM)
    phases = '{ steps = 2, rate = 1e-3, only_characters = "E" }, ' + SHORT_PHASES
    command = [*TORCHRUN, tmp_path / "train.py", *make_command(recognizer=phases), "--workers", "1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout.count("Wrote") == 1, result.stderr
    for part in ("detector", "recogniser"):
        reports = ((run_directory / f"{part}.{rank}").read_text().split() for rank in (0, 1))
        weight_sums, batch_sums = map(set, zip(*reports, strict=True))
        assert (len(weight_sums), len(batch_sums)) == (1, 2)
