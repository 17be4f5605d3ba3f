"""A command to run in a sandbox, what it is given, and how it ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from codegenie.config import SandboxSettings
from codegenie.sandbox.network import Address
from codegenie.secrets.redact import Redacted

# Set in a job that has `proxied` hosts, to the proxy's URL.
PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
# Where a job finds the certificates that the user trusts for registries.
AUTHORITIES = Path("/case/authorities.pem")

Isolation = Literal["bwrap", "gvisor", "microvm"]
ISOLATIONS: tuple[Isolation, ...] = get_args(Isolation)
"""The kinds of sandbox that isolate a job, the weakest first."""


@dataclass(frozen=True)
class View:
    """A writable tree and a home folder. Jobs that share a view see each other's files."""

    tree: Path
    state: Path
    overlay: bool = False  # changes go to a layer above `tree`, which stays as it is
    # Where a sandbox shows the two, as `work` and `home`, if not at their own paths.
    shown_at: Path | None = None
    access: "Access | None" = None  # what every job in the view is given. A job's own variables outrank these
    seconds: float | None = None  # a time limit for each job in the view, if it is below the sandbox's

    @property
    def home(self) -> Path:
        return self.state / "home"

    @property
    def tree_inside(self) -> Path:
        return self.shown_at / "work" if self.shown_at else self.tree

    @property
    def home_inside(self) -> Path:
        return self.shown_at / "home" if self.shown_at else self.home


@dataclass(frozen=True)
class Route:
    """Inside the sandbox, connections to `inside` reach `target`."""

    inside: Address
    target: Address | Path  # a path is a Unix socket
    web: bool = False  # goes through this machine's own proxy, if it has one


@dataclass(frozen=True)
class Job:
    argv: Sequence[str]
    view: View
    folder: str = ""  # where in the view's tree it starts
    env: Mapping[str, str] = field(default_factory=dict)
    path: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    proxied: frozenset[Address] = frozenset()  # the hosts that it may reach through the sandbox's HTTP proxy
    outer_proxy: str | None = None
    routes: Sequence[Route] = ()
    background: bool = False  # it runs at a low priority
    placed: Mapping[Path, Path] = field(default_factory=dict)  # read-only: a path inside, and what it shows
    hidden: Sequence[Path] = ()  # folders that stay empty even where they lie in what is shown
    seconds: float | None = None  # in place of the sandbox's time limit
    separate_stdout: bool = False
    listens: bool = False  # it makes a Unix socket in its home folder, for the host to connect to
    as_root: bool = False  # of a user namespace with 65,536 users, which building or running an image takes


@dataclass(frozen=True)
class Access:
    """A part of this machine that a job is given, such as a runtime or the way to a registry."""

    env: dict[str, str] = field(default_factory=dict)
    path: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    placed: dict[Path, Path] = field(default_factory=dict)
    hosts: frozenset[Address] = frozenset()
    routes: list[Route] = field(default_factory=list)
    proxy: str | None = None
    authorities: str = ""  # certificates, which whoever combines several must place at AUTHORITIES

    def extend(self, job: Job) -> Job:
        local = {host.port: host for host in sorted(self.hosts) if host.is_loopback}
        return replace(
            job,
            env={**self.env, **job.env},
            path=[*job.path, *self.path],
            readable=[*job.readable, *self.readable],
            placed={**self.placed, **job.placed},
            proxied=job.proxied | self.hosts,
            # Many programs pass over a proxy for loopback addresses.
            routes=[*job.routes, *self.routes, *(Route(host, host) for host in local.values())],
            outer_proxy=job.outer_proxy or self.proxy,
        )


@dataclass(frozen=True)
class Limits:
    seconds: float = 900
    memory_mb: int = 4096
    output_bytes: int = 64 << 20
    processes: int = 1024
    disk_mb: int = 16384

    @classmethod
    def of(cls, settings: SandboxSettings) -> "Limits":
        return cls(seconds=settings.timeout_seconds, memory_mb=settings.memory_mb, disk_mb=settings.disk_mb)


@dataclass(frozen=True)
class Run:
    code: int
    output: Redacted
    seconds: float
    stopped: str | None = None  # the limit that ended it
    denied: frozenset[Address] = frozenset()
    unreachable: Mapping[Address, str] = field(default_factory=dict)
    stdout: bytes = b""  # with `separate_stdout`, when `output` has only the errors. It is exact, and not redacted

    @property
    def ok(self) -> bool:
        return self.code == 0 and self.stopped is None

    @property
    def hit_time_limit(self) -> bool:
        return (self.stopped or "").startswith("the time limit")


class Cancelled(Exception):
    """The sandbox was closed while another thread was still using it."""
