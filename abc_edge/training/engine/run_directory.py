"""The files of a run. See docs/guides/training.md."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from abc_edge.errors import DataError, OptionError
from abc_edge.graph.model import DETECTOR, RECOGNIZER
from abc_edge.training.checkpoints.checkpoint import Checkpoint, load_checkpoint
from abc_edge.training.config.settings import JOINT
from abc_edge.utils.files import write_atomically
from abc_edge.utils.schema import decode_record

LogRecord = dict[str, float | None]

# The parts that depend on the alphabet come first.
_PARTS = (JOINT, RECOGNIZER, DETECTOR)


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model_path = path / "model.safetensors"
        self.checkpoint_path = path / "checkpoint.safetensors"
        self.plot_path = path / "progress.png"
        self.scores_path = path / "validation.json"
        self.cache_directory = path / "cache"
        self._sources_path = path / "sources.json"

    def get_state_path(self, part: str) -> Path:
        return self.path / f"{part}.state.safetensors"

    def get_log_path(self, part: str) -> Path:
        return self.path / f"{part}.log.jsonl"

    def _get_lock_path(self, part: str) -> Path:
        return self.path / f"{part}.lock"

    def load_state(self, part: str) -> Checkpoint | None:
        """Return the checkpoint from which `part` resumes, if it has been saved."""
        path = self.get_state_path(part)
        return load_checkpoint(path) if path.exists() else None

    def load_any_state(self) -> Checkpoint | None:
        """Return a saved state, for the settings and the alphabet that the run started with."""
        return next(filter(None, map(self.load_state, _PARTS)), None)

    def claim(self, sources: Sequence[Path]) -> None:
        """Create the directory for a run on `sources`, or check that it holds that run.

        Raises OptionError if it holds another run, or files that training would overwrite.
        """
        if os.path.lexists(self.path) and not self.path.is_dir():
            raise OptionError(f"{self.path} is not a directory: name another with -o")
        expected, recorded = [str(path.resolve()) for path in sources], self._read_sources()
        if not any(self.get_state_path(part).exists() for part in _PARTS):
            if path := next(self._find_unrelated_files(), None):
                raise OptionError(
                    f"training would overwrite {path}, and {self.path} holds no run to resume: "
                    "name another directory with -o, or move that file"
                )
        elif recorded not in (None, expected):
            raise OptionError(
                f"{self.path} holds a run on {recorded}, not on {expected}: name another directory "
                f"with -o, or if those have only moved, delete {self._sources_path}"
            )
        self.path.mkdir(parents=True, exist_ok=True)
        if recorded != expected:
            write_text(self._sources_path, json.dumps(expected))

    @contextmanager
    def lock_part(self, part: str) -> Iterator[None]:
        """Exclude other processes from `part`. The lock is released if this process is killed."""
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self._get_lock_path(part), timeout=0))
            except Timeout as error:
                raise DataError(f"{self.path}: another process is training its {part}") from error
            yield

    def read_log(self, part: str) -> list[LogRecord]:
        """Return the records of `part` by ascending step, without any truncated line."""
        path, records = self.get_log_path(part), {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, KeyError):
                record = decode_record(dict, json.loads(line))
                # A resumed run repeats the steps since its last save. The later record is kept.
                records[record["step"]] = record
        return [records[step] for step in sorted(records)]

    def append_log(self, part: str, record: LogRecord) -> None:
        """Rewrite the log with `record` added, so that a failed write leaves no truncated line."""
        records = [old for old in self.read_log(part) if old["step"] != record["step"]] + [record]
        write_text(self.get_log_path(part), "".join(f"{json.dumps(r)}\n" for r in records))

    def _read_sources(self) -> list[str] | None:
        try:
            return decode_record(list[str], json.loads(self._sources_path.read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def _find_unrelated_files(self) -> Iterator[Path]:
        """Yield the files with this class's names that a run without a state cannot have left."""
        paths = [self.model_path, self.checkpoint_path, self.plot_path, self.scores_path]
        if self._sources_path.exists() and self._read_sources() is None:
            paths.append(self._sources_path)
        yield from filter(os.path.lexists, paths)
        for part in _PARTS:
            lock_path, log_path = self._get_lock_path(part), self.get_log_path(part)
            if lock_path.exists() and lock_path.stat().st_size:
                yield lock_path
            if log_path.exists() and log_path.stat().st_size and not self.read_log(part):
                yield log_path


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically. Raises OSError, naming `path`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, "utf-8")
