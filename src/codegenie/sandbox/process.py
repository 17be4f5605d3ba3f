"""Watches a started job: collects its output, holds it to its limits, and kills all of it."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

import psutil

from codegenie.sandbox.disk import DiskGuard
from codegenie.sandbox.job import Cancelled, Limits
from codegenie.sandbox.workers import readable

MARKER = "CODEGENIE_JOB"

_KEPT_BYTES = 256 << 10  # of the output's start, and as much of its end
_POLL_SECONDS = 0.05
_MEASURE_SECONDS = 0.5


def shortened(output: bytes) -> bytes:
    """The start and the end of a long output. Whole lines only: the redactor would not know half of a secret."""
    if len(output) <= 2 * _KEPT_BYTES:
        return output
    head, tail = output[:_KEPT_BYTES].rpartition(b"\n")[0], output[-_KEPT_BYTES:].partition(b"\n")[2]
    return b"\n[... output cut ...]\n".join([head, tail])


def at_memory_limit(limits: Limits) -> str:
    return f"the memory limit of {limits.memory_mb} MB (--memory)"


def at_process_limit(limits: Limits) -> str:
    return f"the limit of {limits.processes} processes"


class JobMonitor:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        limits: Limits,
        closing: Collection[threading.Event],
        disk: DiskGuard,
        held_elsewhere: Callable[[list[int]], int],
    ) -> None:
        """`held_elsewhere` gives the bytes of memory that some processes use and that do not show as theirs."""
        assert process.stdout
        self._disk, self._held_elsewhere = disk, held_elsewhere
        self._process, self._limits, self._closing = process, limits, closing
        self._log, self._stdout = bytearray(), bytearray()
        self._open = {process.stdout.fileno(): self._stdout if process.stderr else self._log}
        if process.stderr:
            self._open[process.stderr.fileno()] = self._log

    def wait(self, other_limit: Callable[[], str | None]) -> str | None:
        """Returns when the command has ended, or with the limit that it has passed."""
        started = measured = time.monotonic()
        while self._process.poll() is None:
            if any(event.is_set() for event in self._closing):
                raise Cancelled
            if not self._read(_POLL_SECONDS):
                with suppress(subprocess.TimeoutExpired):  # it closed its output and is still running
                    self._process.wait(_POLL_SECONDS)
            now = time.monotonic()
            if now - started > self._limits.seconds:
                return f"the time limit of {self._limits.seconds:g} s"
            if self._is_too_long():
                return f"the output limit of {self._limits.output_bytes >> 20} MB"
            if passed := self._disk.passed(self._pids, self._process.returncode):
                return passed
            if now - measured > _MEASURE_SECONDS:
                measured = now
                if passed := self._over_size() or other_limit():
                    return passed
        return self._disk.passed(self._pids, self._process.returncode)

    def output(self) -> tuple[str, bytes]:
        """The log, and standard output if that was kept apart. Call once everything has been killed."""
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline and self._read(_POLL_SECONDS):
            pass
        return shortened(bytes(self._log)).decode(errors="replace"), bytes(self._stdout)

    def _is_too_long(self) -> bool:
        return len(self._log) + len(self._stdout) > self._limits.output_bytes

    def _read(self, seconds: float) -> bool:
        """Collects output for up to `seconds`. False once the output has ended."""
        for pipe in readable(self._open, seconds) if self._open else ():
            if data := os.read(pipe, 1 << 18):
                self._open[pipe].extend(data)
            else:
                del self._open[pipe]
        return bool(self._open)

    def _pids(self) -> list[int]:
        return [member.pid for member in _descendants(self._process.pid)] if self._process.returncode is None else []

    def _over_size(self) -> str | None:
        family = _descendants(self._process.pid)
        if len(family) > self._limits.processes:
            return at_process_limit(self._limits)
        used = self._held_elsewhere([member.pid for member in family])
        for member in family:
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                memory = member.memory_info()
                used += memory.rss - getattr(memory, "shared", 0)
        if used > self._limits.memory_mb << 20:
            return at_memory_limit(self._limits)
        return None


def find(pid: int) -> list[psutil.Process]:
    try:
        return [psutil.Process(pid)]
    except psutil.NoSuchProcess:
        return []


def with_marker(marker: str) -> list[psutil.Process]:
    """The processes whose environment has a job's marker. With no namespace, that alone finds a detached daemon."""
    return [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get(MARKER) == marker]


def halt(process: subprocess.Popen[bytes], init: list[psutil.Process]) -> None:
    """Kills a job at once, so that it stops writing. `kill` first takes the time to list its processes."""
    if init:
        _signal(init, signal.SIGKILL)
    else:
        with suppress(ProcessLookupError, PermissionError):  # the group is already empty
            os.killpg(process.pid, signal.SIGKILL)


def kill(process: subprocess.Popen[bytes], others: list[psutil.Process]) -> None:
    victims = others + (_descendants(process.pid) if process.poll() is None else [])
    halt(process, [])
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    process.wait()
    _wait_for(victims, 5)


def end(processes: list[subprocess.Popen[bytes]]) -> None:
    """Ends tools, and their children since git passes no signal on. It asks first, so that git removes its locks."""
    family = {member for process in processes if process.poll() is None for member in find(process.pid)}
    try:
        _freeze(family)
        _signal(family, signal.SIGTERM)
        _signal(family, signal.SIGCONT)
        _wait_for(family, 2)
    finally:  # also on a second interrupt, which would leave them frozen
        try:
            _freeze(family)
        finally:
            _signal(family, signal.SIGKILL)
        _wait_for(family, 2)


def _freeze(family: set[psutil.Process]) -> None:
    """Stops processes, and adds their descendants to the set. Each is stopped first, so that it starts no more."""
    fresh = set(filter(_alive, family))
    while fresh:
        _signal(fresh, signal.SIGSTOP)
        fresh = {member for parent in fresh for member in _descendants(parent.pid)} - family
        family |= fresh


def _signal(processes: Iterable[psutil.Process], order: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            process.send_signal(order)


def _wait_for(victims: Collection[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(_alive, victims)) and time.monotonic() < deadline:
        time.sleep(0.002)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        leader = psutil.Process(pid)
        return [leader, *leader.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []
