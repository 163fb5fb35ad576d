"""Forked worker processes for stage 0."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

from tqdm import tqdm

from tdsv.errors import TdsvError

Item = TypeVar("Item")
Result = TypeVar("Result")
_job: Callable[[int], Any]


@contextmanager
def pool(size: int, job: Callable[[int], Any] = int) -> Iterator[ProcessPoolExecutor]:
    """Workers that inherit `job` by forking, so that it need not be picklable."""
    executor = ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _start, (job,))
    try:
        yield executor
    except BrokenProcessPool:
        raise TdsvError("a worker process died, perhaps for lack of memory; try a smaller --nj") from None
    finally:
        executor.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], nj: int, label: str) -> list[Result]:
    with pool(nj, lambda index: function(items[index])) as executor:
        results = executor.map(_run_job, range(len(items)), chunksize=32)
        return list(tqdm(results, label, len(items), leave=False, disable=None, unit="utt"))


def _start(job: Callable[[int], Any]) -> None:
    global _job
    _job = job
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A worker that outlived a killed run would go on writing, and hold that run's locks."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_job(index: int) -> Any:
    return _job(index)
