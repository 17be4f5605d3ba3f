"""Runs a trial's services, each in a sandbox of its own, and says how the trial's jobs reach them."""

import math
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from codegenie.config import REPO_CONFIG
from codegenie.ecosystems import conda
from codegenie.ecosystems.cache import cached_tool
from codegenie.ecosystems.conda import Channel, newest_first, numbers
from codegenie.environment.model import Service
from codegenie.environment.services.servers import SERVERS, Exchange, Places, Server
from codegenie.errors import Unavailable
from codegenie.sandbox import host
from codegenie.sandbox.background import BackgroundCall
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Access, Job, Route, Run, View
from codegenie.sandbox.network import Address, dial, held_socket

_START_SECONDS = 120
_SHOWN_AT = Path("/service")  # a socket's path may have only 107 bytes


@contextmanager
def running(
    services: Sequence[Service], box: Sandbox, channel: Channel, forwarded: Sequence[Route]
) -> Iterator[Access]:
    """Starts each service afresh, apart from those whose port the user forwards. Raises Unavailable."""
    taken = {route.inside.port: route.target for route in forwarded if route.inside.is_loopback}
    parts = [Access(routes=_routes(each, taken[each.port])) for each in services if each.port in taken]
    with ExitStack() as stack:
        instances = []
        for service in {each.port: each for each in services if each.port not in taken}.values():
            with _blaming(service):
                instances.append(stack.enter_context(_started(service, box, channel)))
        for instance in instances:
            with _blaming(instance.service):
                parts.append(stack.enter_context(instance.ready()))
        routes = {route.inside: route for part in parts for route in part.routes}
        for route in forwarded:
            routes.pop(Address("127.0.0.1", route.inside.port) if route.inside.is_loopback else route.inside, None)
        yield Access(
            env={name: value for part in reversed(parts) for name, value in part.env.items()},
            path=[folder for part in parts for folder in part.path],
            readable=[path for part in parts for path in part.readable],
            placed={inside: path for part in reversed(parts) for inside, path in part.placed.items()},
            routes=list(routes.values()),
        )


@contextmanager
def _blaming(service: Service) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        named = f", which {service.origin} names," if service.origin else ""
        raise Unavailable(
            f"{service.name}{named} cannot be started: {error}\nTo go without it, put "
            f"`services.{service.name} = false` in {REPO_CONFIG}. To use your own server, pass "
            f"--forward {service.port}"
        ) from error


def _routes(service: Service, target: Address | Path) -> list[Route]:
    """A container's name answers on the server's usual port too, whichever port is published."""
    ports = sorted({service.port, SERVERS[service.name].port})
    named = [Address(name.lower(), port) for name in service.hosts for port in ports]
    inside = [Address("127.0.0.1", service.port), *(address for address in named if not address.is_loopback)]
    return [Route(address, target) for address in inside]


@cache
def installation(service: Service, channel: Channel) -> tuple[str, Path]:
    """The nearest version that can be had, and its folder. Raises Unavailable."""
    server = SERVERS[service.name]
    stands_in = service.name not in server.package
    wanted = numbers((None if stands_in else service.version) or server.usual)[:2]

    def rank(version: str) -> tuple[int, ...] | None:
        major, minor = (*numbers(version), 0)[:2]
        distance = (abs(major - wanted[0]), major < wanted[0], abs(minor - wanted[1]) if wanted[1:] else 0)
        return distance if major < server.below else None

    here = sorted((key, newest_first(v), v, at) for v, at in conda.cached(server.package) if (key := rank(v)))
    try:
        version, prefix = here[0][2:] if here and here[0][0][0] == 0 else channel.install(server.package, rank)
    except Unavailable:
        if not here:
            raise
        version, prefix = here[0][2:]
    if stands_in or (service.version and numbers(version)[0] != wanted[0]):
        channel.say(f"Using {server.title} {version} in place of {service.name} {service.version or ''}".strip())
    return version, prefix


@cache
def clients(box: Sandbox, prefix: Path, names: Sequence[str]) -> Access:
    """A server's client programs alone, since its `bin` also has an OpenSSL and more that would hide the system's."""
    folder = box.folder("clients")
    for name in names:
        if (prefix / "bin" / name).exists():
            (folder / name).symlink_to(prefix / "bin" / name)
    return Access(path=[folder], readable=[folder, prefix])


@contextmanager
def _started(service: Service, box: Sandbox, channel: Channel) -> Iterator["_Instance"]:
    server = SERVERS[service.name]
    if service.port < 1024:  # listening there takes a capability, which a repository may not ask for
        raise Unavailable(f"its port, {service.port}, is below 1024")
    if not box.isolated and _answers(Address("127.0.0.1", service.port)):
        raise Unavailable(f"port {service.port} is in use, and --sandbox none gives it no network of its own")
    version, prefix = installation(service, channel)
    with box.view(shown_at=_SHOWN_AT if box.isolated else None) as view:
        if server.initialise:
            name = f"data-{server.package}={version}"
            template = cached_tool(name, lambda folder: _initialise(server, prefix, box, folder))
            if not (copied := host.ask("cp", "-a", str(template / "data"), str(view.tree))).ok:
                raise Unavailable(f"its data cannot be copied ({copied.error})")
        (view.tree / "data").mkdir(exist_ok=True)
        places = Places(view.tree_inside / "data", view.home_inside, "" if box.isolated else "127.0.0.1")
        job = replace(_job(server, prefix, server.start(service, places), view), seconds=math.inf, listens=True)
        with box.serving(job) as call:
            yield _Instance(service, server, prefix, box, view, call)


def _initialise(server: Server, prefix: Path, box: Sandbox, folder: Path) -> None:
    """Makes the empty data that every trial copies. Nothing of a repository goes into it."""
    assert server.initialise
    with box.view(folder, shown_at=_SHOWN_AT if box.isolated else None) as view:
        _check(box.run(_job(server, prefix, server.initialise(Places(view.tree_inside / "data", Path())), view)))


def _job(server: Server, prefix: Path, argv: list[str], view: View) -> Job:
    return Job(argv, view, path=[prefix / "bin"], readable=[prefix, *filter(Path.exists, server.readable)])


def _check(run: Run) -> None:
    if not run.ok:
        raise _failure(run)


def _failure(run: Run) -> Unavailable:
    ending = f"it passed {run.stopped}" if run.stopped else f"it ended with exit code {run.code}"
    return Unavailable("\n".join([ending, *(line[:300] for line in run.output.strip().splitlines()[-8:])]))


def _answers(target: Address | Path) -> bool:
    with suppress(OSError), dial(target, None):
        return True
    return False


@dataclass(frozen=True)
class _Instance:
    service: Service
    server: Server
    prefix: Path
    box: Sandbox
    view: View
    call: BackgroundCall[Run]

    @contextmanager
    def ready(self) -> Iterator[Access]:
        """Waits for the server, and gives it its user and database."""
        path = self.view.home / self.server.socket.format(port=self.service.port)
        deadline = time.monotonic() + _START_SECONDS
        while not path.is_socket():
            self._pause(deadline)
        with held_socket(path) as target:
            inside = Path("/var/run", self.service.name) if self.box.isolated else path.parent
            access = replace(
                clients(self.box, self.prefix, self.server.clients),
                env=dict(self.server.client_variables(self.service, inside / path.name)),
                placed={inside: path.parent},
                routes=_routes(self.service, target),
            )
            while not _answers(target) or (self.server.is_ready and not self._ask(access, self.server.is_ready).ok):
                self._pause(deadline)
            match self.server.set_up(self.service):
                case Exchange(request, expected):
                    _exchange(target, request, expected)
                case list(argv):
                    _check(self._ask(access, *argv))
            yield access

    def _ask(self, access: Access, *argv: str) -> Run:
        with self.box.view() as view:
            return self.box.run(access.extend(Job(argv, view, seconds=_START_SECONDS)))

    def _pause(self, deadline: float) -> None:
        if self.call.is_done:
            raise _failure(self.call.result())
        if time.monotonic() > deadline:
            raise Unavailable(f"it is not ready after {_START_SECONDS} s")
        time.sleep(0.02)


def _exchange(target: Path, request: bytes, expected: bytes) -> None:
    try:
        with dial(target, None) as connection:
            connection.sendall(request)
            size = int.from_bytes(connection.recv(4, socket.MSG_WAITALL), "little")
            with connection.makefile("rb") as stream:
                answer = stream.read(min(size, 1 << 16) - 4)
    except (OSError, ValueError) as error:
        raise Unavailable(f"it does not answer ({error})") from error
    if expected not in answer:
        raise Unavailable("it refuses the user's name or password")
