"""One worker process: uvicorn, with AudioSocket on the same event loop."""

import asyncio
import multiprocessing
import os
import signal
import socket
from contextlib import suppress
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from tdsv.errors import InputError, TdsvError
from tdsv.server import audiosocket
from tdsv.server.accepting import Acceptor
from tdsv.server.backend import Backend
from tdsv.server.connections import timed_protocol
from tdsv.server.faults import log_if_ours
from tdsv.server.settings import MAX_FRAME_BYTES

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
_SWEEP_SECONDS = 60
_FETCH_SECONDS = 1  # after the last call of a server that is stopping, for the application to get its result


class Worker(uvicorn.Server):
    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        settings = backend.settings
        self._protocol = timed_protocol(settings.stall_seconds)
        config = uvicorn.Config(
            app,
            http=self._protocol,
            ws="websockets-sansio",
            ws_max_size=MAX_FRAME_BYTES,
            ws_ping_interval=None,  # a call has its own deadlines
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,
            log_level="warning",  # below this uvicorn logs paths, which hold names and attempts' ids
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        try:
            config.load()
        except OSError as error:
            raise InputError(str(settings.tls_cert), f"cannot be used with its key ({error.strerror})") from None
        super().__init__(config)
        self._backend, self._acceptor = backend, Acceptor(settings.workers)

    def work(self, number: int, http: socket.socket, telephony: socket.socket) -> None:
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        self._backend.start_worker(number)
        self._acceptor.start_worker(number, self.server_state.connections)
        _settle_on_core(number, self._backend.settings.workers)
        self.run([http, telephony])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        supervisor = multiprocessing.parent_process()
        assert sockets and supervisor
        http, telephony = sockets
        asyncio.get_running_loop().add_reader(supervisor.sentinel, os._exit, 1)  # an orphan would hold the ports
        await super().startup([])
        take_call = partial(audiosocket.take_call, self._backend)
        self._audiosocket = asyncio.create_task(self._acceptor.accept(telephony, take_call))
        self._http = asyncio.create_task(self._acceptor.accept(http, self._hand_to_uvicorn))
        self._sweeper = asyncio.create_task(self._sweep())

    async def on_tick(self, counter: int) -> bool:
        self._acceptor.publish_count()
        return await super().on_tick(counter)

    async def _hand_to_uvicorn(self, connection: socket.socket) -> None:
        protocol = partial(self._protocol, config=self.config, server_state=self.server_state, app_state={})
        await asyncio.get_running_loop().connect_accepted_socket(protocol, connection, ssl=self.config.ssl)

    async def _sweep(self) -> None:
        """So that the takes of a forgotten enrolment are erased even if no call comes."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            try:
                await self._backend.for_store(self._backend.voices.sweep)
            except TdsvError as error:
                log_if_ours(error)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn would cut the WebSockets off, so it is told only when the calls are over."""
        self._backend.stopping = True
        self._audiosocket.cancel()
        if self._backend.calls.in_this_worker:
            while self._backend.calls.in_this_worker and not self.force_exit:
                await asyncio.sleep(0.1)
            await asyncio.sleep(_FETCH_SECONDS)
        self._backend.stopped = True
        self._http.cancel()
        await super().shutdown()


def _settle_on_core(worker: int, workers: int) -> None:
    """Threads that wake each other across cores, at each of NumPy's releases of the GIL, triple a busy call's delay."""
    with suppress(OSError):  # a sandbox may forbid either
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # a thread that wakes waits for its turn
        cores = sorted(os.sched_getaffinity(0))
        if workers % len(cores) == 0:  # otherwise the kernel shares them out better
            os.sched_setaffinity(0, {cores[worker % len(cores)]})
