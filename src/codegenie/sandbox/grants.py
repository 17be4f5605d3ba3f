"""What the user adds to a sandbox, and which addition a failed run seems to want."""

import ipaddress
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from codegenie.config import SandboxSettings
from codegenie.errors import BadInput
from codegenie.sandbox import disk
from codegenie.sandbox.job import Job, Route, Run
from codegenie.sandbox.network import Address
from codegenie.secrets.redact import SECRET_NAME, remember_secret

_ALWAYS_SET = {"HOME", "PATH", "LANG", "CI", "USER", "PWD", "NODE", "TERM", "SHELL", "NODE_OPTIONS"}
# As Node, curl, git, ssh, wget, urllib3 and libpq word it. Some put the name in quotes.
_FAILED_LOOKUP = re.compile(
    r"(?:(?:getaddrinfo|query[A-Z]\w*) (?:EAI_AGAIN|ENOTFOUND)|[Cc]ould not resolve host(?:name)?:?"
    r"|resolve host address|Failed to resolve(?= \\?')|could not translate host name) [^\w\s]{0,2}(\w[\w.-]*\w)"
)


@dataclass(frozen=True)
class Grants:
    env: Mapping[str, str]
    readable: tuple[Path, ...]
    writable: tuple[Path, ...]
    routes: tuple[Route, ...]
    download_hosts: frozenset[Address]

    @classmethod
    def parse(cls, settings: SandboxSettings) -> "Grants":
        hosts = [address for text in settings.allow_hosts for address in _addresses(text)]
        for address in hosts:
            if _is_ip(address.host) and not address.is_loopback:
                raise BadInput(f"--allow-host takes a name, not {address.host}; use --forward PORT:{address}")
        routes = [Route(address, address, web=True) for address in hosts]
        routes += [_forward(str(text)) for text in settings.forward]
        by_port = {(r.inside.host.replace("localhost", "127.0.0.1"), r.inside.port): r for r in routes}
        return cls(
            env=dict(map(_variable, settings.env)),
            readable=tuple(_mount(text.removesuffix(":ro")) for text in settings.mounts if not text.endswith(":rw")),
            writable=tuple(_mount(text.removesuffix(":rw")) for text in settings.mounts if text.endswith(":rw")),
            routes=tuple(by_port.values()),
            download_hosts=frozenset(hosts + [a for text in settings.registry_hosts for a in _addresses(text)]),
        )

    def extend(self, job: Job) -> Job:
        return replace(
            job,
            env={**job.env, **self.env},
            readable=(*job.readable, *self.readable),
            writable=(*job.writable, *self.writable),
            routes=() if job.proxied else self.routes,
            proxied=job.proxied and job.proxied | self.download_hosts,
        )

    def hints(self, run: Run, isolated: bool) -> list[str]:
        """Likely causes of a failed run, each with the flag that would help. They are guesses from its output."""
        found = [*self._missing_variables(run.output), *(self._cut_off(run) if isolated else ())]
        if run.stopped:
            found.insert(0, f"It was stopped at {run.stopped}.")
        if re.search(r"out of memory|allocation failed|Cannot allocate memory|bad_alloc", run.output):
            found.append("It ran out of memory; --memory MB raises the limit.")
        if not run.stopped and re.search(r"No space left on device|ENOSPC|File too large|EFBIG", run.output):
            found.append(f"It ran out of room. The disk limit applies ({disk.SETTING}), and in /tmp half of --memory.")
        return list(dict.fromkeys(found))[:6]

    def _cut_off(self, run: Run) -> Iterator[str]:
        for address in sorted(run.denied):
            yield f"It asked for {address}, not one of your registries; to allow it, pass --registry-host {address}."
        for address, cause in run.unreachable.items():
            yield f"{address} is allowed, but this machine cannot reach it ({cause})."
        for name in _FAILED_LOOKUP.findall(run.output):
            yield f"It tried to reach {name}; allow that with --allow-host {name}."
        for name, port in re.findall(r"(?:ECONNREFUSED|ENETUNREACH) ([\w.:]{1,60}):(\d+)", run.output):
            target = port if Address(name, 0).is_loopback else f"{port}:{name}:{port}"
            if all(route.inside.port != int(port) for route in self.routes):
                yield f"It found nothing on port {port}; if that is a service of yours, pass --forward {target}."
        for path in re.findall(r"(?:ENOENT[^'\n]{0,80}|Cannot find module )'(/[^'\n]{1,500})'", run.output):
            if os.path.lexists(path):
                yield f"It looked for {path}, which the sandbox does not show; add it with --mount {path}."
        for program in re.findall(r"([\w./-]{1,200}): (?:command )?not found|spawn(?:Sync)? (\S+) ENOENT", run.output):
            yield (
                f"It needs the program {''.join(program)}; if you have it outside /usr, add its folder with "
                "--mount and --env PATH=..., or make it with --setup-command."
            )

    def _missing_variables(self, output: str) -> Iterator[str]:
        complaint = re.compile(r"not (?:set|defined)|unset|missing|required|must be|undefined|\bset\b", re.I)
        for line in output.splitlines():
            for name in re.findall(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b", line[:500]):
                if name in self.env or name in _ALWAYS_SET or name.startswith(("ERR_", "MODULE_")):
                    continue
                if complaint.search(line) or (name in os.environ and not line.startswith(">")):
                    yield f"It mentions {name}, and the sandbox's environment is empty; pass it with --env {name}."


def _variable(text: str) -> tuple[str, str]:
    name, given, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise BadInput(f"--env {name!r} is not a variable's name; write NAME or NAME=VALUE")
    if not given:
        if name not in os.environ:
            raise BadInput(f"--env {name}: it is not set in your environment; set it, or write {name}=VALUE")
        value = os.environ[name]
    if SECRET_NAME.search(name) or name.endswith(("_KEY", "_PASS", "_PWD")):
        remember_secret(value)
    if login := re.search(r"://[^/:@]*:([^/@]+)@", value):
        remember_secret(unquote(login[1]))
    return name, value


def _mount(text: str) -> Path:
    path = Path(os.path.normpath(Path(text).expanduser().absolute()))
    if not path.exists():
        raise BadInput(f"--mount {text}: it does not exist; name a file or folder on this machine")
    if path.resolve() == Path("/"):
        raise BadInput("--mount /: that would show the whole machine; name what the tests need")
    return path


def _addresses(text: str) -> list[Address]:
    """The addresses that a host stands for. One with no port or scheme stands for its two web ports."""
    try:
        address = Address.of_url(text if "://" in text else f"//{text}")
        if not re.fullmatch(r"[\w.:-]+", address.host):
            raise ValueError("wildcards and spaces are not allowed")
    except ValueError as error:
        raise BadInput(f"{text!r} is not a host ({error}); write HOST or HOST:PORT") from error
    return [address] if ":" in text else [address, Address(address.host, 80)]


def _forward(text: str) -> Route:
    match = re.fullmatch(r"(\d{1,5})(?::\[?([\w.:-]+?)\]?:(\d{1,5}))?", text)
    if not match or not all(0 < int(port) < 65536 for port in (match[1], match[3] or match[1])):
        raise BadInput(f"--forward {text!r} is not a port; write PORT or PORT:HOST:HOSTPORT")
    return Route(Address("127.0.0.1", int(match[1])), Address(match[2] or "localhost", int(match[3] or match[1])))


def _is_ip(name: str) -> bool:
    try:
        return bool(ipaddress.ip_address(name).version)
    except ValueError:
        return False
