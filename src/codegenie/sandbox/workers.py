"""Runs our own functions in forked processes, so that one that crashes or hangs takes nothing with it."""

import fcntl
import gc
import mmap
import os
import select
import signal
import struct
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Generic, NoReturn, TypeVar

from codegenie.errors import OutOfMemory, is_out_of_memory

Key = TypeVar("Key")
ReportStep = Callable[[int], None]
"""Says which step a task has reached, and gives it its whole time again."""

_MOST_BATCHES = 2000  # their tickets fit in the smallest pipe
_PROGRESS = struct.Struct("qd")
_OUT_OF_MEMORY = 3  # a worker's exit code


@dataclass(frozen=True)
class TaskFailure:
    """Why a task gave no answer: it raised, crashed or ran out of time."""

    cause: str
    step: int  # the last step that the task began; -1 if none


@dataclass
class _Worker(Generic[Key]):
    key: Key
    pid: int
    seconds: float
    progress: mmap.mmap
    parts: list[bytes] = field(default_factory=list)

    @property
    def deadline(self) -> float:
        return float(_PROGRESS.unpack(self.progress)[1]) + self.seconds


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def readable(pipes: Iterable[int], seconds: float) -> list[int]:
    """Waits for some of these pipes to have data or to end. `select.select` would fail on a high descriptor."""
    poller = select.poll()
    for pipe in pipes:
        poller.register(pipe, select.POLLIN)
    return [pipe for pipe, _ in poller.poll(seconds * 1000)]


class Workers(Generic[Key]):
    """Runs tasks side by side, each in a fork that sees this process's memory as it was at the task's start."""

    def __init__(self) -> None:
        self._running: dict[int, _Worker[Key]] = {}  # by the pipe that it answers on

    def __len__(self) -> int:
        return len(self._running)

    def start(self, key: Key, task: Callable[[ReportStep], bytes], seconds: float) -> None:
        progress = mmap.mmap(-1, _PROGRESS.size)

        def report_step(step: int) -> None:
            # One write: pack_into would clear the bytes first, and the parent could read the zeros.
            progress[:] = _PROGRESS.pack(step, time.monotonic())

        report_step(-1)
        near, far = os.pipe()
        if not (pid := os.fork()):
            for pipe in (near, *self._running):
                os.close(pipe)
            _work(task, report_step, far)
        os.close(far)
        self._running[near] = _Worker(key, pid, seconds, progress)

    def next(self) -> tuple[Key, bytes | TaskFailure]:
        """Waits until a task has ended, by itself or at its time limit. Raises if it ran out of memory."""
        while True:
            pipe, first = min(self._running.items(), key=lambda item: item[1].deadline)
            ready = readable(self._running, min(max(first.deadline - time.monotonic(), 0), 60))
            for answering in ready:
                if not (part := os.read(answering, 1 << 20)):
                    return self._end(answering, None)
                self._running[answering].parts.append(part)
            if not ready and first.deadline <= time.monotonic():
                return self._end(pipe, f"it was stopped after {first.seconds:g} s")

    def close(self) -> None:
        for pipe in list(self._running):
            self._end(pipe, "it was cancelled")

    def _end(self, pipe: int, stopped: str | None) -> tuple[Key, bytes | TaskFailure]:
        worker = self._running.pop(pipe)
        if stopped:
            os.kill(worker.pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(worker.pid, 0)[1])
        os.close(pipe)
        answer = b"".join(worker.parts)
        if not stopped and code == 0:
            return worker.key, answer
        if not stopped and code == _OUT_OF_MEMORY:
            raise OutOfMemory
        crash = f"it crashed ({signal.strsignal(-code)})" if code < 0 else answer.decode(errors="replace")
        step = _PROGRESS.unpack(worker.progress)[0]
        return worker.key, TaskFailure(stopped or crash or f"it exited with {code}", step)


@contextmanager
def tickets(count: int) -> Iterator[Callable[[], Iterator[int]]]:
    """Shares the numbers below `count` among workers, in order and in batches, each taking more as it needs them."""
    batch = count // _MOST_BATCHES + 1
    near, far = os.pipe()
    os.write(far, b"".join(number.to_bytes(2) for number in range(-(-count // batch))))
    os.close(far)

    def take() -> Iterator[int]:
        while ticket := os.read(near, 2):
            start = int.from_bytes(ticket) * batch
            yield from range(start, min(start + batch, count))

    try:
        yield take
    finally:
        os.close(near)


def describe(error: BaseException) -> str:
    """An error and the place in our own code that raised it, with no path of this machine."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if f"{os.sep}codegenie{os.sep}" in frame.filename] or frames
    place = f" at {own[-1].filename.rpartition(os.sep)[2]}:{own[-1].lineno}" if own else ""
    return f"{type(error).__name__}{place}: {error}"


def explain_fault(error: BaseException) -> str:
    """What to tell the user about an error that nothing expected."""
    if is_out_of_memory(error):
        return str(OutOfMemory())
    return f"a fault in codegenie itself; please report it: {describe(error)}"


def _work(task: Callable[[ReportStep], bytes], report_step: ReportStep, pipe: int) -> NoReturn:
    code = 1
    try:
        gc.freeze()  # a collection would copy every page that is shared with the parent
        # Native libraries print their input when they panic, and that text has not been redacted.
        silence = os.open(os.devnull, os.O_WRONLY)
        os.dup2(silence, 1)
        os.dup2(silence, 2)
        # If the parent is killed, its end of the pipe closes, and the signal for that ends this process too.
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
        try:
            answer, code = task(report_step), 0
        except BaseException as error:  # noqa: BLE001
            if is_out_of_memory(error):
                os._exit(_OUT_OF_MEMORY)
            answer = describe(error).encode(errors="replace")
        fcntl.fcntl(pipe, fcntl.F_SETFL, 0)  # each read by the parent would send the same signal
        with os.fdopen(pipe, "wb", closefd=False) as file:
            file.write(answer)
    finally:
        os._exit(code)
