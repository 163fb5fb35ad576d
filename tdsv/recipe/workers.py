"""Where jobs run: in this process, or in several on this machine."""

import multiprocessing
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

from tqdm import tqdm

from tdsv.errors import TdsvError
from tdsv.recipe.outputs import Job


class Workers:
    """Call it with each round of jobs, inside a `with`. On its own it runs them in this process."""

    def __init__(self, title: str) -> None:
        self.progress = tqdm(desc=title, total=0, unit="job", leave=False, disable=None, delay=1)

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        self.progress.close()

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
        self._pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _exit_with_parent)

    def __exit__(self, *details: object) -> None:
        if details[0]:
            for worker in multiprocessing.active_children():
                worker.terminate()
        self._pool.shutdown(cancel_futures=True)
        super().__exit__()

    def run(self, jobs: Sequence[Job]) -> None:
        try:
            for future in as_completed([self._pool.submit(job.run) for job in jobs]):
                future.result()
                self.progress.update()
        except BrokenExecutor:
            unfinished = [job for job in jobs if not job.is_done()] or jobs
            raise TdsvError(unfinished[0].failure("was killed, perhaps for lack of memory")) from None


def _exit_with_parent() -> None:
    """A worker that outlived a killed run would hold its locks for ever."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, args=(getattr(multiprocessing.parent_process(), "pid", 0),), daemon=True).start()
