"""Forked worker processes, which end when their parent does."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from tdsv.errors import TdsvError

Item = TypeVar("Item")
Result = TypeVar("Result")
_inherited_job: Callable[[int], Any]


@contextmanager
def process_pool(size: int, job: Callable[[int], Any] = int) -> Iterator[ProcessPoolExecutor]:
    """Workers that inherit `job` by forking, so that it need not be picklable. An error stops them at once."""
    others = set(multiprocessing.active_children())
    executor = ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _start_worker, (job,))
    try:
        yield executor
    except BrokenExecutor:
        raise TdsvError("a worker process died, perhaps for lack of memory; try a smaller --nj") from None
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        executor.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], nj: int, label: str) -> list[Result]:
    from tqdm import tqdm  # not in the base install

    with process_pool(nj, lambda index: function(items[index])) as executor:
        results = executor.map(_run_inherited_job, range(len(items)), chunksize=32)
        return list(tqdm(results, label, len(items), leave=False, disable=None, unit="utt"))


def _start_worker(job: Callable[[int], Any]) -> None:
    global _inherited_job
    _inherited_job = job
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A worker that outlived a killed run would go on writing, and hold that run's locks."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_inherited_job(index: int) -> Any:
    return _inherited_job(index)
