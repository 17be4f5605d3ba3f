"""This machine's Pythons and pip's settings: what an agent or an image build gets, and what `doctor` checks."""

import sys
from contextlib import closing, suppress
from pathlib import Path

from codegenie.ecosystems.contract import Checks
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.python.settings import PipSettings
from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap
from codegenie.sandbox.job import AUTHORITIES, Access

# A network that needs its own certificates for pip needs them for every other client too.
_TRUST_VARIABLES = ("NODE_EXTRA_CA_CERTS", "PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


def runtime_access() -> Access:
    """Puts our own Python on PATH. Every sandbox shows its files, for the launcher."""
    return Access(path=[] if bwrap.always_shown(bwrap.python()) else [Path(sys.base_prefix, "bin")])


def registry_access() -> Access:
    from codegenie.ecosystems.python.index import PackageIndex  # slow to import

    pip = PipSettings.load()
    env = pip.variables() | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    env |= {"UV_DEFAULT_INDEX": next(iter(pip.others + pip.indexes), "")}
    # One page of each index says where its files are. One that does not give it is still allowed, and a job
    # that needs it then says that it cannot be reached.
    with (
        closing(PackageIndex(pip, (), lambda name: pip.indexes, (), pip.folders())) as index,
        suppress(Refused, Unavailable),
    ):
        index.matching("pip", "")
    authorities = Path(pip.authorities).read_text(errors="replace") if pip.authorities else ""
    if authorities:
        env |= dict.fromkeys(_TRUST_VARIABLES, str(AUTHORITIES))
    return Access(env, readable=pip.folders(), hosts=frozenset(index.hosts), proxy=pip.proxy, authorities=authorities)


def _check_python() -> str:
    from codegenie.ecosystems.python import interpreters  # slow to import

    versions = interpreters.versions(interpreters.installed())
    return f"{versions}; packages come from {', '.join(PipSettings.load().places) or 'no index'}"


TOOLCHAIN_CHECKS: Checks = {"python": _check_python}
REGISTRY_CHECKS: Checks = {}
