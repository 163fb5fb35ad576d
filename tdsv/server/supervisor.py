"""The first process: it warms up, opens the ports, forks the workers and replaces any that dies."""

import gc
import multiprocessing
import os
import resource
import secrets
import signal
import socket
import tempfile
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

from tdsv.errors import TdsvError
from tdsv.server.app import make_app
from tdsv.server.backend import Backend
from tdsv.server.faults import log, start_log
from tdsv.server.settings import AUDIOSOCKET_PORT, Settings
from tdsv.server.worker import STOP_SIGNALS, Worker
from tdsv.service import Voices

_BACKLOG = 2048
_OPEN_FILES = 65536
_WATCH_SECONDS = 0.2
_LAST_DECISION_SECONDS = 5


def serve(voices: Voices, settings: Settings) -> None:
    """Until SIGTERM or SIGINT. Workers are forked warm, and so share the models' memory."""
    start_log()
    _allow_many_connections()
    given_key = os.environ.get("TDSV_API_KEY", "").strip()
    key = given_key or secrets.token_urlsafe(32)
    with tempfile.TemporaryDirectory(prefix="tdsv-metrics-") as metrics_directory:
        backend = Backend(voices, settings, metrics_directory)
        worker = Worker(make_app(backend, key, os.environ.get("TWILIO_AUTH_TOKEN")), backend)
        voices.warm()
        voices.close()
        gc.freeze()  # or each worker's collector would copy the shared pages, and pause its calls to walk them
        with _listener(settings.host, settings.port) as http, _audiosocket_listener(settings) as audiosocket:
            supervisor = _Supervisor(worker, backend, http, audiosocket)
            if not given_key:
                print(f"TDSV_API_KEY is not set, so the key until this server stops is: {key}")
            url = f"{'https' if settings.tls_cert else 'http'}://{_address(http)}"
            print(f"Serving {url}, and AudioSocket on {_address(audiosocket)}", flush=True)
            supervisor.watch()
        supervisor.stop()


class _Supervisor:
    def __init__(self, worker: Worker, backend: Backend, *listeners: socket.socket) -> None:
        self._worker, self._backend, self._listeners = worker, backend, listeners
        self._stopping = False
        for number in STOP_SIGNALS:
            signal.signal(number, self._ask_to_stop)
        self._processes = [self._start(number) for number in range(backend.settings.workers)]

    def watch(self) -> None:
        while not self._stopping:
            for number, process in enumerate(self._processes):
                if not process.is_alive() and not self._stopping:
                    log.error("a worker ended with status %s, and is being replaced", process.exitcode)
                    self._backend.metrics.restarts.inc()
                    self._processes[number] = self._start(number)
            time.sleep(_WATCH_SECONDS)

    def stop(self) -> None:
        deadline = time.monotonic() + self._backend.longest_call_seconds + _LAST_DECISION_SECONDS
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            process.join(max(deadline - time.monotonic(), 0))
            if process.is_alive():
                log.error("a worker did not finish in time, and is being killed")
                process.kill()

    def _start(self, number: int) -> BaseProcess:
        process = multiprocessing.get_context("fork").Process(target=self._worker.work, args=(number, *self._listeners))
        process.start()
        return process

    def _ask_to_stop(self, *_: object) -> None:
        self._stopping = True


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise TdsvError(f"cannot listen on port {port} of {host}: {error.strerror}") from None


def _audiosocket_listener(settings: Settings) -> socket.socket:
    if settings.audiosocket_port is None:
        with suppress(TdsvError):  # a second server on this host need not name a port that it may never use
            return _listener(settings.audiosocket_host, AUDIOSOCKET_PORT)
    return _listener(settings.audiosocket_host, settings.audiosocket_port or 0)


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
