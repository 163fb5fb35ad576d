"""Jobs as Slurm job arrays."""

import pickle
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from tdsv.errors import TdsvError
from tdsv.methods import load_plugins
from tdsv.recipe.config import Slurm
from tdsv.recipe.outputs import Job
from tdsv.recipe.workers import Workers


class SlurmWorkers(Workers):
    """Each round is one array of at most `count` tasks."""

    def __init__(self, title: str, count: int, settings: Slurm, folder: Path, plugins: Sequence[Path]) -> None:
        if not shutil.which("sbatch"):
            raise TdsvError("--cmd slurm needs Slurm's sbatch on the PATH; use --cmd local here")
        super().__init__(title)
        self._count, self._plugins, self._poll_seconds = count, plugins, settings.poll_seconds
        self._executor = submitit.SlurmExecutor(folder)
        self._executor.update_parameters(
            job_name="tdsv", partition=settings.partition, mem=settings.memory, time=settings.minutes,
            cpus_per_task=1, array_parallelism=count, additional_parameters=settings.sbatch_options,
        )  # fmt: skip

    def run(self, jobs: Sequence[Job]) -> None:
        groups = [jobs[first :: self._count] for first in range(min(self._count, len(jobs)))]
        try:
            # Pickled by hand, so that a task can load the plugins before it meets their classes.
            tasks = self._executor.map_array(_run_group, [self._plugins] * len(groups), map(pickle.dumps, groups))
        except FailedJobError as error:
            raise TdsvError(f"Slurm refused the jobs; check the slurm settings in conf/: {error}") from None
        pending: dict[Any, Sequence[Job]] = dict(zip(tasks, groups, strict=True))
        try:
            while pending:
                time.sleep(self._poll_seconds)
                # Asked of squeue, since sacct knows nothing on a cluster without accounting.
                queue = subprocess.run(["squeue", "-h", "-r", "--me", "-o", "%i"], capture_output=True, text=True)
                if queue.returncode:
                    continue
                queued = queue.stdout.split()
                for task in [task for task in pending if task.job_id not in queued]:
                    group = pending.pop(task)
                    if unfinished := [job for job in group if not job.is_done()]:
                        what = f"failed, was cancelled or ran out of time or memory (see {task.paths.stderr})"
                        raise TdsvError(unfinished[0].failure(what))
                    self.progress.update(len(group))
        finally:
            for task in pending:
                task.cancel(check=False)


def _run_group(plugins: Sequence[Path], pickled_jobs: bytes) -> None:
    load_plugins(plugins)
    for job in pickle.loads(pickled_jobs):
        job.run()
