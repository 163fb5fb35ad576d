"""Jobs for another machine: a task is some jobs in a file, which one process there runs in turn."""

import pickle
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tdsv.errors import TdsvError
from tdsv.files import read_text, write_lines
from tdsv.methods import load_plugins
from tdsv.recipe.outputs import Job


@dataclass(frozen=True)
class Task:
    path: Path
    jobs: Sequence[Job]

    def unfinished(self) -> list[Job]:
        """Its jobs that are not done yet. If one has failed, this raises its error."""
        error = self.path.with_suffix(".error")
        if error in self.path.parent.iterdir():
            raise TdsvError(read_text(error).strip())
        unfinished = [job for job in self.jobs if not job.is_done()]
        if not unfinished:
            self.path.unlink(missing_ok=True)
        return unfinished


def write_tasks(jobs: Sequence[Job], most: int, folder: Path, plugins: Sequence[Path]) -> list[Task]:
    """As the files 1.task, 2.task and so on, in a new directory under `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix="round.", dir=folder))
    tasks = [Task(directory / f"{first + 1}.task", jobs[first::most]) for first in range(min(most, len(jobs)))]
    for task in tasks:
        with task.path.open("wb") as stream:
            pickle.dump(plugins, stream)  # apart, since they must be loaded before the jobs that use their classes
            pickle.dump(task.jobs, stream)
    return tasks


def run_task(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            load_plugins(pickle.load(stream))
            jobs = pickle.load(stream)
        for job in jobs:
            job.run()
    except (TdsvError, OSError) as error:
        write_lines(path.with_suffix(".error"), [str(error)])
        raise
