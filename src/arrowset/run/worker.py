"""The life of a worker process: take a function, run its calls, let go of it, and wait for the next."""

import fcntl
import gc
import importlib
import os
import signal
import sys
from dataclasses import dataclass
from multiprocessing.connection import Connection

from arrowset.config import disable_caching, enable_caching
from arrowset.progress import disable_progress_bars
from arrowset.run.callee import Callee
from arrowset.run.shipping import forget_users_modules

IDLE_SECONDS = 300


@dataclass(frozen=True)
class Setting:
    """What a worker takes over from its caller for each job."""

    rank: int
    environment: dict[str, str]
    folder: str
    path: list[str]
    arguments: list[str]
    caching: bool

    def apply(self) -> None:
        for name in os.environ.keys() - self.environment.keys():
            del os.environ[name]
        os.environ.update(self.environment)
        os.chdir(self.folder)
        sys.path[:], sys.argv[:] = self.path, self.arguments
        importlib.invalidate_caches()
        (enable_caching if self.caching else disable_caching)()


def main(descriptor: int, lifeline: int) -> None:
    """Serve the connection `descriptor` until it closes or stays idle."""
    _die_with_parent(lifeline)
    os.set_inheritable(descriptor, False)
    disable_progress_bars()
    connection = Connection(descriptor)
    try:
        while connection.poll(IDLE_SECONDS):
            _, setting = connection.recv()
            setting.apply()
            _serve(connection, Callee(connection.recv_bytes()), setting.rank)
            forget_users_modules()
            gc.collect()  # A job's model or mapped files should not outlive it.
            gc.freeze()  # What is left is libraries, which the next collection can skip.
    except (EOFError, ConnectionError):
        pass


def _serve(connection: Connection, callee: Callee, rank: int) -> None:
    while (message := connection.recv())[0] == "call":
        reply = callee.call(rank, *message[1])
        sys.stdout.flush()
        connection.send_bytes(reply)


def _die_with_parent(lifeline: int) -> None:
    """Have the kernel signal our process group when the pipe closes. A watching thread could starve for the GIL."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    try:
        os.read(lifeline, 1)
    except BlockingIOError:
        return
    sys.exit()  # It closed before we watched.
