"""The contract of a kind of sandbox: how it starts a job, and what it needs to hold the job to its limits."""

import marshal
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from codegenie.sandbox import bwrap
from codegenie.sandbox.job import Job, Limits
from codegenie.sandbox.network import Address


@cache
def _launcher_source() -> str:
    return resources.files(__package__).joinpath("launcher.py").read_text()


@dataclass(frozen=True)
class Launch:
    """A job that is about to start."""

    job: Job
    env: dict[str, str]  # its whole environment
    ports: list[Address]
    limits: Limits
    largest_file: int
    scratch: Path
    channel: int  # the descriptor on which it gets its request, passes out its ports, and says that it has started
    info: int  # the descriptor on which bubblewrap names its first process

    def request(self, role: str, ports: Sequence[Address]) -> bytes:
        """Tells the launcher to open these ports and become the job."""
        limits = self.limits.memory_mb << 20, self.largest_file
        return self._request(self.job.argv, self.env, ports, limits, role)

    def outer_request(self, argv: Sequence[str], ports: Sequence[Address]) -> bytes:
        """Tells the launcher to open these ports and become a program that gets the channel as its standard input."""
        return self._request(argv, {}, ports, (0, 0), "outer")

    def launcher(self, request: bytes, channel: int | None = None) -> list[str]:
        """The command of a launcher that is to be sent this request."""
        descriptor = self.channel if channel is None else channel
        return [str(bwrap.python()), "-I", "-S", "-c", _launcher_source(), str(descriptor), str(len(request))]

    def _request(
        self, argv: Sequence[str], env: Mapping[str, str], ports: Sequence[Address], limits: tuple[int, int], role: str
    ) -> bytes:
        niceness = 10 if self.job.background and role != "gvisor" else 0  # there the outer launcher has lowered it
        return marshal.dumps((list(argv), dict(env), list(map(tuple, ports)), *limits, niceness, role))


class Start(NamedTuple):
    argv: list[str]
    request: bytes  # to send on the channel
    passed: tuple[int, ...]  # the descriptors that it inherits
    stdin: int | None = None


class Kind:
    title = "the sandbox"
    remedy = "see `codegenie doctor`"
    runs_images = False
    start_seconds: float | None = None  # how long a start may take, if it can hang
    shares_temporary = False  # the host can measure the job's temporary folders

    def check(self) -> None:
        """Raises Unavailable, with the remedy, if this machine lacks a part."""

    def prepare(self, limits: Limits, scratch: Path) -> str | None:
        """Does what must come before the first job. Returns what the user should know of the result."""
        return None

    def start(self, launch: Launch) -> Start:
        raise NotImplementedError

    def outer_limits(self, limits: Limits) -> Limits:
        """The limits on the processes that the host sees."""
        return limits

    def hidden_memory(self, pids: list[int]) -> int:
        """The bytes of memory that these processes use and that do not show as theirs."""
        return 0

    def limit_passed(self, channel: socket.socket, limits: Limits, log: str) -> str | None:
        """The limit at which the sandbox itself stopped a job that has ended. Raises if the sandbox failed."""
        return None
