"""What the routes and the calls share: the voices, threads for their slow work, and the counts kept between workers."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.sharedctypes import RawArray
from typing import Annotated, ParamSpec, TypeVar

from fastapi import Depends
from starlette.requests import HTTPConnection

from tdsv.errors import TdsvError
from tdsv.server.metrics import Metrics
from tdsv.server.settings import Settings
from tdsv.service import Voices

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Threads:
    """Calling it runs a function off the event loop."""

    def __init__(self, count: int) -> None:
        self._pool = ThreadPoolExecutor(count)  # it starts no thread until it is used, which is after the fork

    def __call__(
        self, function: Callable[Arguments, Result], *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> Awaitable[Result]:
        return asyncio.get_running_loop().run_in_executor(self._pool, partial(function, *arguments, **options))


class Quota:
    """So many at once, in all workers together. Each writes only its own count, so one that is killed holds no lock."""

    def __init__(self, things: str, most: int, workers: int) -> None:
        self.things, self._most = things, most
        self._counts, self._worker = RawArray("i", workers), 0

    def start_worker(self, number: int) -> None:
        self._worker = number
        self._counts[number] = 0

    @property
    def in_this_worker(self) -> int:
        return self._counts[self._worker]

    @property
    def in_all(self) -> int:
        return sum(self._counts)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._counts[self._worker] += 1
        try:
            if self.in_all > self._most:
                raise TdsvError(f"the server takes {self._most} {self.things} at once; try again", code="busy")
            yield
        finally:
            self._counts[self._worker] -= 1


class EndedCalls:
    """A hint, between workers, that an attempt may be done: it spares the store from being asked all the time."""

    def __init__(self) -> None:
        self._counts = RawArray("B", 1 << 16)

    def note(self, attempt: str) -> None:
        self._counts[self._slot(attempt)] += 1

    def count(self, attempt: str) -> int:
        return self._counts[self._slot(attempt)]

    def _slot(self, attempt: str) -> int:
        return zlib.crc32(attempt.encode()) % len(self._counts)


class Backend:
    def __init__(self, voices: Voices, settings: Settings, metrics_directory: str) -> None:
        self.voices, self.settings = voices, settings
        self.longest_call_seconds = voices.policy.stream_timeout_seconds + settings.stall_seconds
        self.stopping = False  # it takes no new call
        self.stopped = False  # its calls are over, so no request should wait for a result
        self._check: asyncio.Future[None] | None = None
        # Apart, so that a long enrolment delays no live call, and neither delays a look at the store.
        self.for_calls, self.for_uploads, self.for_store = Threads(2), Threads(2), Threads(4)
        self.calls = Quota("calls", settings.max_calls, settings.workers)
        self.uploads = Quota("uploads", settings.max_uploads, settings.workers)
        self.requests = Quota("requests", settings.max_requests, settings.workers)
        self.quotas = self.calls, self.uploads, self.requests
        self.ended_calls = EndedCalls()
        self.metrics = Metrics(metrics_directory)

    def start_worker(self, number: int) -> None:
        for quota in self.quotas:
            quota.start_worker(number)

    def check_store(self) -> Awaitable[None]:
        """Anyone may ask, so all who do at once share one check."""
        if self._check is None or self._check.done():
            self._check = asyncio.get_running_loop().run_in_executor(None, self.voices.check)
        return asyncio.shield(self._check)

    def refuse_if_stopping(self) -> None:
        if self.stopping:
            raise TdsvError("the server is stopping; try another", code="stopping")


async def _backend_of(connection: HTTPConnection) -> Backend:
    return connection.app.state.backend


SharedBackend = Annotated[Backend, Depends(_backend_of)]
