"""Worker processes: spawned, never forked, and kept for the next job.

A worker is a plain `python -c` process, so it does not import the caller's script. It holds one end of a pipe whose
other end closes when this process dies, however it dies, and the kernel then kills the worker.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from typing import Any, Self

from arrowset.config import cpu_count, is_caching_enabled
from arrowset.errors import WorkerError
from arrowset.run.callee import open_reply
from arrowset.run.shipping import pack
from arrowset.run.worker import IDLE_SECONDS, Setting

_START = "import sys; sys.path[:] = sys.argv[3:]; from arrowset.run.worker import main; main(*map(int, sys.argv[1:3]))"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
_CHECK_SECONDS = 0.5
_REUSE_SECONDS = IDLE_SECONDS * 0.9

_mutex = threading.RLock()  # The collector may close workers while it is held.
_alive: list["_Worker"] = []


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        self.connection, far_end = Pipe()
        watched, self._lifeline = os.pipe()
        self.idle_since: float | None = None
        self.calls = 0
        try:
            passed = (far_end.fileno(), watched)
            command = [sys.executable, "-c", _START, *map(str, (*passed, *sys.path))]
            # Its own process group keeps Ctrl-C for us to handle, and lets us stop what the worker started.
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=passed, env=environment, process_group=0
            )
        finally:
            far_end.close()
            os.close(watched)

    def disconnect(self) -> None:
        self.connection.close()
        os.close(self._lifeline)

    def stop(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def kill(self) -> None:
        self.stop()
        self.process.wait()
        self.disconnect()
        _alive.remove(self)


def _disown() -> None:
    """A forked child must not keep its parent's workers alive, nor use them."""
    global _mutex
    _mutex = threading.RLock()
    while _alive:
        worker = _alive.pop()
        worker.disconnect()
        worker.process.returncode = 0


os.register_at_fork(after_in_child=_disown)


@atexit.register
def stop_idle_workers() -> None:
    """End the workers that wait for a job."""
    with _mutex:
        for worker in [worker for worker in _alive if worker.idle_since is not None]:
            worker.kill()


def _hire(count: int, environment: dict[str, str]) -> list[_Worker]:
    """Idle workers first, and oldest first, so that a rank stays with the process that has set up its GPU."""
    with _mutex:
        for worker in list(_alive):
            since = worker.idle_since
            if since is not None and (time.monotonic() - since > _REUSE_SECONDS or worker.process.poll() is not None):
                worker.kill()
        hired = [worker for worker in _alive if worker.idle_since is not None][:count]
        while len(hired) < count:
            hired.append(_Worker(environment))
            hired[-1].idle_since = time.monotonic()
            _alive.append(hired[-1])
        for worker in hired:
            worker.idle_since = None
        return hired


class Workers:
    """`count` processes that each hold a copy of `function`, and run the calls submitted to them in order.

    They see this process's environment, working folder and `sys.path`. With `keep=False`, closing ends them all.
    """

    def __init__(self, function: Any, count: int, *, keep: bool = True) -> None:
        self._parcel = pack(function)
        self._keep = keep
        self._receiving = threading.RLock()
        threads = str(max(cpu_count() // count, 1))
        environment = {**dict.fromkeys(_THREAD_VARIABLES, threads), **os.environ}
        self._workers = _hire(count, environment)
        try:
            for rank in range(count):
                setting = Setting(rank, environment, os.getcwd(), sys.path, sys.argv, is_caching_enabled())
                self._send(rank, pickle.dumps(("job", setting)), self._parcel.data)
        except BaseException:
            self._keep = False
            self.close()
            raise

    def __len__(self) -> int:
        return len(self._workers)

    def submit(self, rank: int, *arguments: Any) -> None:
        """Have one worker call its function with these arguments, which go by plain `pickle`."""
        self._workers[rank].calls += 1
        self._send(rank, pickle.dumps(("call", arguments), 5))

    def receive(self, rank: int | None = None) -> tuple[int, Any]:
        """Wait for the next call of one worker, or of any, to end. Returns the worker and the result, or raises."""
        with self._receiving:
            if not self._workers:
                raise WorkerError("The workers have been closed.")
            rank = self._ready(
                [rank] if rank is not None else [n for n, each in enumerate(self._workers) if each.calls]
            )
            try:
                reply = self._workers[rank].connection.recv_bytes()
            except (EOFError, OSError):
                raise self._death(rank) from None
            self._workers[rank].calls -= 1
        return rank, open_reply(reply, self._parcel.classes)

    def _ready(self, ranks: list[int]) -> int:
        connections = {self._workers[rank].connection: rank for rank in ranks}
        while not (ready := wait(connections, _CHECK_SECONDS)):
            for rank in ranks:  # A child of the worker may hold its connection open.
                if self._workers[rank].process.poll() is not None:
                    raise self._death(rank)
        return next(rank for connection, rank in connections.items() if connection in ready)

    def close(self) -> None:
        """Kill the workers that are busy, and keep the others for later. A thread that waits in `receive` raises."""
        doomed = [worker for worker in self._workers if worker.calls or not self._keep]
        for worker in doomed:
            worker.stop()
        with self._receiving, _mutex:
            workers, self._workers = self._workers, []
            for worker in (worker for worker in workers if worker in _alive):
                if worker in doomed:
                    worker.kill()
                else:
                    with suppress(OSError):
                        worker.connection.send(("end", None))
                    worker.idle_since = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, rank: int, *messages: bytes) -> None:
        try:
            for message in messages:
                self._workers[rank].connection.send_bytes(message)
        except ConnectionError:
            raise self._death(rank) from None

    def _death(self, rank: int) -> WorkerError:
        process = self._workers[rank].process
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        code = process.returncode
        if code is None or code >= 0:
            fate = "closed its connection" if code is None else f"exited with status {code}"
        else:
            fate = f"was killed by {signal.Signals(-code).name if -code in list(signal.Signals) else f'signal {-code}'}"
        hint = " That often means too little memory: use fewer workers or smaller batches." * (code == -signal.SIGKILL)
        return WorkerError(f"Worker {rank} (process {process.pid}) {fate}.{hint}")
