"""Sharing new connections among the workers. Left to the kernel, a client's whole pool often lands on one."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sized
from contextlib import suppress
from multiprocessing.sharedctypes import RawArray

Serve = Callable[[socket.socket], Awaitable[object]]

_LOOKS, _LOOK_SECONDS = 10, 0.001  # a busier worker leaves a connection to the others for so long, as they may be stuck
_SHORTAGE_SECONDS = 0.1


class Acceptor:
    """It is made before the fork. Each worker writes only its own count."""

    def __init__(self, workers: int) -> None:
        self._counts, self._worker = RawArray("i", workers), 0
        self._serving: set[asyncio.Task[None]] = set()
        self._handed_on: Sized = ()

    def start_worker(self, number: int, handed_on: Sized) -> None:
        """`handed_on` holds the connections that stay open after their `serve` has returned."""
        self._worker, self._handed_on = number, handed_on

    async def accept(self, listener: socket.socket, serve: Serve) -> None:
        """Until it is cancelled, and then it closes the listener."""
        with listener:
            listener.setblocking(False)
            while True:
                await _readable(listener)
                await self._give_way()
                try:
                    connection, _ = listener.accept()
                except BlockingIOError:  # another worker has it
                    continue
                except OSError:  # such as too many open files
                    await asyncio.sleep(_SHORTAGE_SECONDS)
                    continue
                task = asyncio.create_task(_served(connection, serve))
                self._serving.add(task)
                task.add_done_callback(self._serving.discard)
                self.publish_count()

    async def _give_way(self) -> None:
        for _ in range(_LOOKS):
            if self.publish_count() == min(self._counts):
                return
            await asyncio.sleep(_LOOK_SECONDS)

    def publish_count(self) -> int:
        """Call it now and then, since a connection closes without notice."""
        self._counts[self._worker] = count = len(self._serving) + len(self._handed_on)
        return count


async def _readable(listener: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(listener.fileno())


async def _served(connection: socket.socket, serve: Serve) -> None:
    with suppress(OSError):  # the client has gone, or failed its TLS handshake
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await serve(connection)
