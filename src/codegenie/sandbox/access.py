"""A part of this machine that a job is given, such as a runtime or the way to a registry."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from codegenie.sandbox.job import Job, Route
from codegenie.sandbox.network import Address

AUTHORITIES = Path("/case/authorities.pem")
"""Where a job finds the certificates that the user trusts for registries."""


@dataclass(frozen=True)
class Access:
    env: dict[str, str] = field(default_factory=dict)
    path: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    placed: dict[Path, Path] = field(default_factory=dict)
    hosts: frozenset[Address] = frozenset()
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
            routes=[*job.routes, *(Route(host, host) for host in local.values())],
            outer_proxy=job.outer_proxy or self.proxy,
        )
