"""What an agent or an image build gets of this machine's Node and of npm's settings."""

import shutil
from pathlib import Path

from codegenie.ecosystems.javascript.settings import NpmSettings, Toolchain
from codegenie.sandbox import bwrap
from codegenie.sandbox.access import AUTHORITIES, Access
from codegenie.sandbox.network import without_login


def runtime() -> Access:
    """Node's installation, unless every sandbox shows it already."""
    if not (found := shutil.which("node")) or bwrap.always_shown(Path(found).resolve()):
        return Access()
    node = Toolchain.find().node
    installation = bwrap.toolchain(node.parents[1]) if node.parent.name == "bin" and len(node.parents) > 2 else []
    return Access(path=[node.parent], readable=[node, *installation])


def registry() -> Access:
    if not shutil.which("npm"):
        return Access()
    npm = NpmSettings.load()
    named = {**npm.values, **npm.forced, "update_notifier": "false", "audit": "false", "fund": "false"}
    # The keys that start with `//` hold credentials.
    env = {f"npm_config_{key}": without_login(value) for key, value in named.items() if not key.startswith("//")}
    if npm.authorities:
        env["NODE_EXTRA_CA_CERTS"] = str(AUTHORITIES)
    return Access(env, hosts=frozenset(npm.registries()), proxy=npm.proxy, authorities=npm.authorities)
