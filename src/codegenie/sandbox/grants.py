"""What the user's flags and settings add to a sandbox."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from codegenie.config import SandboxSettings
from codegenie.errors import BadInput
from codegenie.sandbox.job import Job, Route
from codegenie.sandbox.network import Address
from codegenie.secrets.redact import SECRET_NAME, remember_secret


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
