"""This machine's Node and npm's settings: what an agent or an image build gets of them, and what `doctor` checks."""

import shutil
from contextlib import closing
from pathlib import Path

from codegenie.ecosystems.contract import Checks
from codegenie.ecosystems.javascript.nodes import Toolchain
from codegenie.ecosystems.javascript.settings import NpmSettings
from codegenie.ecosystems.model import Pin, Refused
from codegenie.sandbox import bwrap
from codegenie.sandbox.job import AUTHORITIES, Access
from codegenie.sandbox.network import without_login


def runtime_access() -> Access:
    """Node's installation, unless every sandbox shows it already."""
    if not (found := shutil.which("node")) or bwrap.always_shown(Path(found).resolve()):
        return Access()
    toolchain = Toolchain.find()
    return Access(path=[toolchain.node.parent], readable=toolchain.readable)


def registry_access() -> Access:
    if not shutil.which("npm"):
        return Access()
    npm = NpmSettings.load()
    named = {**npm.values, **npm.forced, "update_notifier": "false", "audit": "false", "fund": "false"}
    # The keys that start with `//` hold credentials.
    env = {f"npm_config_{key}": without_login(value) for key, value in named.items() if not key.startswith("//")}
    if npm.authorities:
        env["NODE_EXTRA_CA_CERTS"] = str(AUTHORITIES)
    return Access(env, hosts=frozenset(npm.registries()), proxy=npm.proxy, authorities=npm.authorities)


def _check_node() -> str:
    if not shutil.which("node"):
        return "none on PATH; `fix` fetches the one that a project needs"
    toolchain = Toolchain.find()
    return f"Node {toolchain.version} at {toolchain.node}, npm {toolchain.npm_version}"


def _check_registry() -> str:
    from codegenie.ecosystems.javascript.registry import NpmRegistry  # slow to import

    if not shutil.which("npm"):
        return "not checked, since there is no npm on PATH to name it"
    with closing(NpmRegistry(NpmSettings.load(), {}, ())) as registry:
        try:
            registry.newer(Pin("ms", "2.1.3"))
        except Refused as refusal:
            return f"{registry.url_for('ms')} is reachable, but {refusal}"
        return f"{registry.url_for('ms')} is reachable"


TOOLCHAIN_CHECKS: Checks = {"node": _check_node}
REGISTRY_CHECKS: Checks = {"registry": _check_registry}
