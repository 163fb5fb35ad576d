"""Where jobs run: in this process, or in several on this machine."""

from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import ExitStack
from typing import Any

from tqdm import tqdm

from tdsv.errors import TdsvError
from tdsv.pool import process_pool
from tdsv.recipe.outputs import Job


class Workers:
    """Call it with each round of jobs, inside a `with`. On its own it runs them in this process."""

    def __init__(self, title: str) -> None:
        self._open = ExitStack()
        self.progress = tqdm(desc=title, total=0, unit="job", leave=False, disable=None, delay=1)
        self._open.enter_context(self.progress)

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._open.__exit__(*failure)

    def __call__(self, jobs: Sequence[Job]) -> None:
        self.progress.total = (self.progress.total or 0) + len(jobs)
        self.run(jobs)

    def run(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            job.run()
            self.progress.update()


class LocalWorkers(Workers):
    def __init__(self, title: str, count: int) -> None:
        super().__init__(title)
        self._pool = self._open.enter_context(process_pool(count))

    def run(self, jobs: Sequence[Job]) -> None:
        try:
            for future in as_completed([self._pool.submit(job.run) for job in jobs]):
                future.result()
                self.progress.update()
        except BrokenExecutor:
            unfinished = [job for job in jobs if not job.is_done()] or jobs
            raise TdsvError(unfinished[0].failure("was killed, perhaps for lack of memory")) from None
