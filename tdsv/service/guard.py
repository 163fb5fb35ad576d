"""What surrounds every call of the API: one BLAS thread while it runs, and TdsvError for any fault."""

import os
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from threadpoolctl import LibController, ThreadpoolController

from tdsv.errors import TdsvError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _OneBlasThread:
    """On matrices this small, more threads only cost time. The host's setting is back when the last call ends."""

    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0
        self._hosts_threads: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._hosts_threads = [library.num_threads for library in _blas_libraries()]
                _set_threads([1] * len(self._hosts_threads))
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                _set_threads(self._hosts_threads)

    def after_fork(self) -> None:
        """The threads whose calls were running do not exist in the child."""
        if self._calls:
            _set_threads(self._hosts_threads)
        self._lock, self._calls = threading.Lock(), 0


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers  # finding them takes milliseconds


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)
        # Recent threadpoolctl lets only this thread change the limit again, and the last call may end in another.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


_ONE_BLAS_THREAD = _OneBlasThread()
os.register_at_fork(after_in_child=_ONE_BLAS_THREAD.after_fork)


def api_call(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            with _ONE_BLAS_THREAD:
                return function(*arguments, **options)
        except TdsvError:
            raise
        except Exception as error:
            raise TdsvError(f"unexpected {type(error).__name__}: {error}", code="internal_error") from error

    return guarded
