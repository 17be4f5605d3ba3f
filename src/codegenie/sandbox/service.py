"""Runs one of our own modules as a process that answers each line of its input with a line."""

import fcntl
import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

from codegenie.errors import OutOfMemory, Unavailable
from codegenie.sandbox.workers import ReportStep, TaskFailure, Workers, readable
from codegenie.secrets.redact import short


@contextmanager
def open_service(module: str, name: str) -> Iterator["Service"]:
    """Starts a module as a service. It must exit when its input ends, which tells it that this process has died."""
    with tempfile.TemporaryFile() as errors:
        # -P keeps the current folder, which may be a repository, off the import path.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )
        try:
            yield Service(name, child, errors)
        finally:
            with suppress(BrokenPipeError), child:  # closing its input flushes a line that it did not live to read
                child.kill()


def answer_in_forks(
    handle: Callable[[bytes], bytes], on_death: Callable[[str], bytes], prepare: Callable[[], None] = lambda: None
) -> None:
    """A service's main loop. Each line gets a fork, which starts with all imports done and leaves nothing behind.

    `prepare` runs before each fork, for work that several forks can share.
    """

    def end(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.killpg(0, signal.SIGTERM)

    def task(line: bytes, report_step: ReportStep) -> bytes:
        for number in (signal.SIGIO, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        return handle(line)

    for number in (signal.SIGIO, signal.SIGTERM):
        signal.signal(number, end)
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    workers = Workers[None]()
    while line := sys.stdin.buffer.readline():
        fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)  # no thread may watch the input of a process that forks
        if select.select([sys.stdin], [], [], 0)[0]:
            end()
        prepare()
        workers.start(None, partial(task, line), math.inf)
        try:
            answer = workers.next()[1]
        except OutOfMemory as error:
            answer = TaskFailure(str(error), step=-1)
        fcntl.fcntl(sys.stdin, fcntl.F_SETFL, 0)
        sys.stdout.buffer.write((on_death(answer.cause) if isinstance(answer, TaskFailure) else answer) + b"\n")
        sys.stdout.flush()


class Service:
    def __init__(self, name: str, child: "subprocess.Popen[bytes]", errors: IO[bytes]) -> None:
        self.pid = child.pid
        self._name, self._child, self._errors = name, child, errors
        self._lock = threading.Lock()

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, line: bytes, cancelled: threading.Event | None = None) -> bytes:
        assert self._child.stdin and self._child.stdout
        with self._lock:
            try:
                self._child.stdin.write(line + b"\n")
                self._child.stdin.flush()
                while cancelled and not readable([self._child.stdout.fileno()], 0.2):
                    if cancelled.is_set():
                        self._child.terminate()
                answer = self._child.stdout.readline()
            except (BrokenPipeError, ValueError):  # ValueError: another thread has closed the service
                answer = b""
            except BaseException:
                self._child.kill()  # its answer would be taken for the next one's
                raise
            if not answer.endswith(b"\n"):
                raise Unavailable(f"{self._name} has stopped ({self._cause()}); run again")
            return answer

    def _cause(self) -> str:
        code = self._child.wait()
        if code < 0:
            return f"signal {-code}"
        self._errors.seek(0)
        return short(self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]) or f"exit code {code}"
