"""What agents and image builds get of this machine: each ecosystem's runtime and registries."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codegenie.config import SandboxSettings
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import AUTHORITIES, Access


def toolchains() -> Access:
    return _combined([ecosystem.load_machine().runtime_access() for ecosystem in ECOSYSTEMS])


def registries(user: SandboxSettings, own: Path) -> Access:
    """The registries with no credentials, since neither an agent nor a build is trusted. `own` is an empty folder."""
    listed = Access(hosts=Grants.parse(SandboxSettings(registry_hosts=user.registry_hosts)).download_hosts)
    whole = _combined([listed, *(ecosystem.load_machine().registry_access() for ecosystem in ECOSYSTEMS)])
    (own / AUTHORITIES.name).write_text(whole.authorities)
    return replace(whole, placed={AUTHORITIES: own / AUTHORITIES.name})


def _combined(parts: Sequence[Access]) -> Access:
    """All the parts as one. Where they disagree, on the proxy or the order of PATH, the last one wins."""
    return Access(
        env={name: value for part in parts for name, value in part.env.items() if value},
        path=[folder for part in reversed(parts) for folder in part.path],
        readable=[path for part in parts for path in part.readable],
        hosts=frozenset(host for part in parts for host in part.hosts),
        proxy=next((part.proxy for part in reversed(parts) if part.proxy), None),
        authorities="".join(dict.fromkeys(f"{part.authorities.rstrip()}\n" for part in parts if part.authorities)),
    )
