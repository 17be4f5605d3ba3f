"""What agents and image builds get of this machine: its Node and Python, and its registries."""

import shutil
import sys
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from codegenie.config import SandboxSettings
from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Job, Route
from codegenie.sandbox.network import Address

_AUTHORITIES = Path("/case/authorities.pem")
_TRUST_VARIABLES = ("NODE_EXTRA_CA_CERTS", "PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


@dataclass(frozen=True)
class Access:
    env: dict[str, str] = field(default_factory=dict)
    path: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    placed: dict[Path, Path] = field(default_factory=dict)
    hosts: frozenset[Address] = frozenset()
    proxy: str | None = None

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


def toolchains() -> Access:
    """A sandbox shows those under /usr already."""
    path = [] if bwrap.always_shown(bwrap.python()) else [Path(sys.base_prefix, "bin")]
    if not (found := shutil.which("node")) or bwrap.always_shown(Path(found).resolve()):
        return Access(path=path)
    from codegenie.ecosystems.javascript.settings import Toolchain

    node = Toolchain.find().node
    installation = bwrap.toolchain(node.parents[1]) if node.parent.name == "bin" and len(node.parents) > 2 else []
    return Access(path=[*path, node.parent], readable=[node, *installation])


def registries(user: SandboxSettings, own: Path) -> Access:
    """With no credentials, since neither is trusted. `own` is an empty folder."""
    from codegenie.ecosystems.javascript import settings as npm
    from codegenie.ecosystems.model import Refused
    from codegenie.ecosystems.python import settings as pip
    from codegenie.ecosystems.python.index import PackageIndex

    python = pip.PipSettings.load()
    env = {"PIP_INDEX_URL": python.indexes[0]} if python.indexes else {"PIP_NO_INDEX": "1"}
    env |= {"PIP_EXTRA_INDEX_URL": " ".join(python.indexes[1:]), "PIP_FIND_LINKS": " ".join(python.links)}
    env |= {"PIP_TRUSTED_HOST": " ".join(python.trusted), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    env |= {"UV_DEFAULT_INDEX": next(iter(python.others + python.indexes), "")}
    # One page of each index says where its files are. One that does not give it is still allowed, and a job
    # that needs it then says that it cannot be reached.
    with (
        closing(PackageIndex(python, (), lambda name: python.indexes, (), python.folders())) as index,
        suppress(Refused, Unavailable),
    ):
        index.matching("pip", "")
    hosts = index.hosts | Grants.parse(SandboxSettings(registry_hosts=user.registry_hosts)).download_hosts
    authorities = Path(python.authorities).read_text(errors="replace") if python.authorities else ""
    env |= dict.fromkeys(_TRUST_VARIABLES if authorities else (), str(_AUTHORITIES))
    proxy = python.proxy
    if shutil.which("npm"):
        node = npm.NpmSettings.load()
        named = {key: value for key, value in {**node.values, **node.forced}.items() if not key.startswith("//")}
        env |= {f"npm_config_{key}": pip.without_login(value) for key, value in named.items()}
        env |= {"npm_config_update_notifier": "false", "npm_config_audit": "false", "npm_config_fund": "false"}
        env |= {"NODE_EXTRA_CA_CERTS": str(_AUTHORITIES)} if node.authorities else {}
        hosts, proxy = hosts | node.registries(), proxy or node.proxy
        authorities += "" if node.authorities in authorities else f"\n{node.authorities}\n"
    (own / "authorities.pem").write_text(authorities)
    return Access(
        env={name: value for name, value in env.items() if value},
        readable=python.folders(),
        placed={_AUTHORITIES: own / "authorities.pem"},
        hosts=frozenset(hosts),
        proxy=proxy,
    )
