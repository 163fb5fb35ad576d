"""Jobs as Slurm job arrays."""

import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from tdsv.errors import TdsvError
from tdsv.recipe.config import Slurm
from tdsv.recipe.outputs import Job
from tdsv.recipe.tasks import Task, run_task, write_tasks
from tdsv.recipe.workers import Workers

_MOST_FAILED_POLLS = 20


class SlurmWorkers(Workers):
    """Each round is one array of at most `count` tasks."""

    def __init__(self, title: str, count: int, settings: Slurm, folder: Path, plugins: Sequence[Path]) -> None:
        if not shutil.which("sbatch"):
            raise TdsvError("--cmd slurm needs Slurm's sbatch on the PATH; use --cmd local here")
        super().__init__(title)
        self._count, self._settings, self._folder, self._plugins = count, settings, folder, plugins
        self._executor = submitit.SlurmExecutor(folder)
        self._executor.update_parameters(
            job_name="tdsv", partition=settings.partition, mem=settings.memory, time=settings.minutes,
            cpus_per_task=1, array_parallelism=count, additional_parameters=settings.sbatch_options,
        )  # fmt: skip

    def run(self, jobs: Sequence[Job]) -> None:
        tasks = write_tasks(jobs, self._count, self._folder, self._plugins)
        try:
            submitted = self._executor.map_array(run_task, [task.path for task in tasks])
        except FailedJobError as error:
            cause = " ".join(str(error).split())
            raise TdsvError(f"Slurm refused the jobs; check the slurm settings in conf/: {cause}") from None
        pending = dict(zip(submitted, tasks, strict=True))
        try:
            self._wait(pending)
        finally:
            for slurm_job in pending:
                slurm_job.cancel(check=False)

    def _wait(self, pending: dict[Any, Task]) -> None:
        """Take each task out as it finishes. squeue may miss a task, and a shared disk may show its results late."""
        last_seen = dict.fromkeys(pending, time.monotonic())
        while pending:
            time.sleep(self._settings.poll_seconds)
            queued, now = self._queued(), time.monotonic()
            for slurm_job, task in list(pending.items()):
                unfinished = task.unfinished()
                if not unfinished:
                    del pending[slurm_job]
                    self.progress.update(len(task.jobs))
                elif slurm_job.job_id in queued:
                    last_seen[slurm_job] = now
                elif now - last_seen[slurm_job] > self._settings.patience_seconds + self._settings.poll_seconds:
                    what = f"failed, was cancelled or ran out of time or memory (see {slurm_job.paths.stderr})"
                    raise TdsvError(unfinished[0].failure(what))

    def _queued(self) -> list[str]:
        """Asked of squeue, since sacct knows nothing on a cluster without accounting."""
        for _ in range(_MOST_FAILED_POLLS):
            queue = subprocess.run(["squeue", "-h", "-r", "--me", "-o", "%i"], capture_output=True, text=True)
            if not queue.returncode:
                return queue.stdout.split()
            time.sleep(self._settings.poll_seconds)
        cause = " ".join(queue.stderr.split())
        raise TdsvError(f"squeue failed {_MOST_FAILED_POLLS} times in a row, so the jobs were cancelled: {cause}")
