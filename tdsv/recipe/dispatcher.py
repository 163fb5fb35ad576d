"""Jobs through one of Kaldi's dispatchers: run.pl, queue.pl, slurm.pl and their like."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tdsv.errors import TdsvError
from tdsv.recipe.outputs import Job
from tdsv.recipe.tasks import write_tasks
from tdsv.recipe.workers import Workers

_LATE_SECONDS = 10  # how long a shared disk may take to show what a finished task wrote
# queue.pl passes on no variable but PATH.
_VARIABLES = ("TDSV_RECIPE", "PYTHONPATH", "PYTHONSAFEPATH", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")


class DispatcherWorkers(Workers):
    """Each round is one call of `DISPATCHER JOB=1:N LOG COMMAND`, with N at most `count`."""

    def __init__(self, title: str, count: int, dispatcher: str, folder: Path, plugins: Sequence[Path]) -> None:
        try:
            self._dispatcher = shlex.split(dispatcher)
        except ValueError as error:
            raise TdsvError(f"--cmd {dispatcher}: {error}") from None
        if not self._dispatcher or not shutil.which(self._dispatcher[0]):
            raise TdsvError(f"--cmd is local, slurm or a dispatcher on the PATH, not '{dispatcher}'")
        super().__init__(title)
        self._count, self._folder, self._plugins = count, folder, plugins

    def run(self, jobs: Sequence[Job]) -> None:
        tasks = write_tasks(jobs, self._count, self._folder, self._plugins)
        # Relative, since run.pl cannot write its log under a directory whose name has a space.
        directory = os.path.relpath(tasks[0].path.parent)
        variables = [f"{name}={os.environ[name]}" for name in _VARIABLES if name in os.environ]
        command = ["env", *variables, sys.executable, "-m", "tdsv.commands.run_task", f"{directory}/JOB.task"]
        call = [*self._dispatcher, f"JOB=1:{len(tasks)}", f"{directory}/JOB.log", *command]
        done = subprocess.run(call, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        deadline = time.monotonic() + _LATE_SECONDS
        while [job for task in tasks for job in task.unfinished()]:
            if done.returncode or time.monotonic() > deadline:
                said = (done.stderr or done.stdout).strip().rpartition("\n")[2] or f"see any logs in {directory}"
                raise TdsvError(
                    f"{self._dispatcher[0]} ended with status {done.returncode}, leaving jobs undone: {said}"
                )
            time.sleep(0.2)
        self.progress.update(len(jobs))
