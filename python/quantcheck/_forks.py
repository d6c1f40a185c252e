"""Lets the quantcheck program run a function that exists only in this process, such as a closure.

The program starts a worker whenever it needs one. Here it starts _relay.py instead, which passes
its connection to this process. A thread of this process forks, and the fork becomes an ordinary
worker on that connection. It has its own copy of the function and of all that the function uses.

The thread is a new one for the sake of GNU OpenMP, which keeps a pool of threads for each thread
that has used it. A fork of such a thread would wait for ever for a pool that it does not have.
"""

import contextlib
import contextvars
import gc
import os
import select
import shlex
import signal
import socket
import stat
import sys
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NoReturn

from quantcheck import _command, _worker
from quantcheck._bridge import Export
from quantcheck._plugin import Kernel

LIBRARY = _command.PREFIX / "lib/quantcheck/python/quantcheck-worker.so"
RELAY = Path(__file__).with_name("_relay.py")
DESCRIPTORS_OF_RELAY = 4
SAMPLES_OF_A_HANG = 20
SECONDS_BETWEEN_SAMPLES = 0.01
SECONDS_UNTIL_ALARM = 10  # These count from the end of the timeout.

Outcome = Literal["returns", "fails", "waits", "spins"]


def disconnect(kept: Sequence[int] = ()) -> None:
    """Makes each use of an inherited pipe, socket or serial port an error in this fork.

    Forks that shared a connection would read each other's replies, and one that is killed would
    leave it in the middle of a message. The numbers stay taken, since objects still refer to them.
    """
    unusable = os.open(os.devnull, os.O_PATH)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, *kept}:
        with contextlib.suppress(OSError):  # The list includes the descriptor that read it.
            mode = os.fstat(descriptor).st_mode
            if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor):
                os.dup2(unusable, descriptor, inheritable=False)
    os.close(unusable)


def become_worker(kernel: Kernel, descriptors: Sequence[int], callers: socket.socket) -> NoReturn:
    *streams, status = descriptors
    try:
        os.setsid()  # Ctrl-C is for the program, which then ends its workers.
        gc.freeze()  # The original's garbage may own files, which this copy must not delete.
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        for target, stream in enumerate(streams):
            os.dup2(stream, target)
            os.close(stream)
        disconnect(kept=(status, callers.fileno()))
        # The old streams stay alive, since they would flush what the original has written.
        _ = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = (
            open(stream, "w", buffering=1, errors="replace", closefd=False) for stream in (1, 2)
        )
        ended = _worker.serve(LIBRARY, lambda library: [Export(kernel, library)])
        os.write(status, bytes([ended]))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


@contextlib.contextmanager
def allowing_forks() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
        yield


def is_running(process: int) -> bool:
    """Says whether one of its threads has a processor or is in line for one, whatever the load."""
    for status in Path(f"/proc/{process}/task").glob("*/status"):
        with contextlib.suppress(OSError):  # The thread may have ended.
            if b"\nState:\tR" in status.read_bytes():
                return True
    return False


def watch(child: int, timeout: float) -> Outcome:
    """A child that outlasts the timeout spins if it was running in each of the last samples."""
    deadline = time.monotonic() + timeout
    samples: deque[bool] = deque(maxlen=SAMPLES_OF_A_HANG)
    while not samples or time.monotonic() < deadline:
        time.sleep(SECONDS_BETWEEN_SAMPLES)
        samples.append(is_running(child))
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return "returns" if status == 0 else "fails"
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return "spins" if all(samples) else "waits"


def outcome_in_a_fork(action: Callable[[], object], timeout: float) -> Outcome:
    """Runs the action in a fork that is made as a worker is."""

    def fork_and_watch() -> Outcome:
        if (child := os.fork()) == 0:
            try:
                gc.freeze()
                disconnect()
                # The alarm ends a child whose parent has been killed.
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.setitimer(signal.ITIMER_REAL, timeout + SECONDS_UNTIL_ALARM)
                action()
                os._exit(0)
            finally:
                os._exit(1)
        return watch(child, timeout)

    with allowing_forks(), ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, fork_and_watch).result()


class Forks:
    """Serves one run of the program. A fork reaches this process only through `callers`."""

    def __init__(self, kernel: Kernel, callers: socket.socket) -> None:
        self.kernel = kernel
        self.callers = callers
        self.workers: list[int] = []
        self.failure: OSError | None = None

    def fork_on_request(self, requests: socket.socket, when_done: Callable[[], None]) -> None:
        try:
            while descriptors := socket.recv_fds(requests, 1, DESCRIPTORS_OF_RELAY)[1]:
                try:
                    if (worker := os.fork()) == 0:
                        requests.close()
                        become_worker(self.kernel, descriptors, self.callers)
                    self.workers.append(worker)
                except OSError as error:
                    self.failure = error
                for descriptor in descriptors:
                    os.close(descriptor)
        finally:
            when_done()

    def run(
        self, words: Sequence[str], on_call: Callable[[], None], calls: socket.socket
    ) -> _command.Output:
        """Calls `on_call` in this thread whenever `calls` has something to read."""
        requests, relays = socket.socketpair(type=socket.SOCK_SEQPACKET)
        done, tells_done = socket.socketpair()
        forker = threading.Thread(
            target=contextvars.copy_context().run,
            args=(self.fork_on_request, requests, lambda: tells_done.shutdown(socket.SHUT_WR)),
        )

        def serve_calls() -> None:
            relays.close()  # The requests now end when the program and its relays have.
            waiting = select.poll()
            for one in (calls, done):
                waiting.register(one, select.POLLIN)
            while done.fileno() not in dict(waiting.poll()):
                on_call()

        options = _command.options_of(
            runner=shlex.join([sys.executable, "-I", "-S"]), worker=RELAY, plugin=relays.fileno()
        )
        with requests, relays, done, tells_done, allowing_forks():
            forker.start()
            try:
                return _command.run([*words, *options], [relays.fileno()], serve_calls)
            finally:
                requests.shutdown(socket.SHUT_RDWR)
                forker.join()
                for worker in self.workers:
                    with contextlib.suppress(ChildProcessError):
                        os.waitpid(worker, 0)
                if self.failure:
                    raise _command.RunError(f"cannot fork a worker: {self.failure}")
