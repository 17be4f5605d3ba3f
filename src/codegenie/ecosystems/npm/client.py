"""Runs npm and a project's scripts in the sandbox, each with no more than it needs."""

import re
import shlex
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from codegenie import config
from codegenie.ecosystems.npm.settings import Settings, Toolchain
from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Job, Run, View

# Flags outrank a project's .npmrc. Some npm releases run `prepare` despite --ignore-scripts, so the
# shell for scripts is one that does nothing.
_DOWNLOAD_FLAGS = (
    "--ignore-scripts", "--script-shell=true", "--git=git", "--node-options=", "--no-audit", "--no-fund",
    "--package-lock", "--no-global",  "--include=dev", "--include=optional", "--include=peer",
    "--loglevel=warn", "--logs-max=0", "--no-progress", "--no-color", "--fetch-retry-mintimeout=500",
    "--fetch-retry-maxtimeout=4000",
)  # fmt: skip
_QUIET = {"npm_config_update_notifier": "false"}
_OUTAGE = re.compile(
    r"npm (?:error|ERR!) code (?:E5\d\d|E429|E(?:CONN\w+|\w*TIME\w*OUT|AI_AGAIN|NOTFOUND|NETUNREACH|NOSPC|PIPE)"
    r"|ERR_SOCKET_TIMEOUT|FETCH_ERROR|\w*CERT\w*|UNABLE_TO_VERIFY\w+)\b"
)

# A script that sets NODE_OPTIONS for itself would drop the hook, so `node` on PATH puts it back.
_OBSERVING_NODE = """#!/bin/sh
hook={hook}
case "$NODE_OPTIONS" in *"$hook"*) ;; *) export NODE_OPTIONS="--require \\"$hook\\" $NODE_OPTIONS" ;; esac
exec {node} "$@"
"""


class Client:
    def __init__(self, box: Sandbox, grants: Grants) -> None:
        self.box, self.grants = box, grants
        self.toolchain, self.settings = Toolchain.find(), Settings.load()
        self.tools = box.folder("tools")
        self._cache = config.home() / "cache" / "npm"
        self._private = box.folder("npm-settings")
        try:
            self._cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as error:
            raise Unavailable(f"cannot create {self._cache} ({error.strerror}); set CODEGENIE_HOME") from error
        (self._private / "npmrc").write_text("".join(f"{k}={v}\n" for k, v in self.settings.values.items()))
        for folder in ("bin", "observing"):
            (self.tools / folder).mkdir()
        (self.tools / "bin/node").symlink_to(self.toolchain.node)
        for name in ("npm", "npx"):
            (self.tools / "bin" / name).symlink_to(self.toolchain.npm / f"bin/{name}-cli.js")
        for name in ("observe.cjs", "load.cjs"):
            (self.tools / name).write_text(resources.files(__package__).joinpath(name).read_text())
        shim = self.tools / "observing/node"
        quoted = {"hook": self.tools / "observe.cjs", "node": self.toolchain.node}
        shim.write_text(_OBSERVING_NODE.format_map({name: shlex.quote(str(path)) for name, path in quoted.items()}))
        shim.chmod(0o755)
        (self.tools / "ca.pem").write_text(self.settings.authorities)

    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        """npm with the registries and their credentials, and with no package's code running."""
        env = {f"npm_config_{key}": value for key, value in self.settings.forced.items()}
        env |= {"npm_config_userconfig": str(self._private / "npmrc"), **self.trust(), **_QUIET}
        for freshness in ("--prefer-offline", "--prefer-online"):
            job = Job(
                argv=[
                    "npm",
                    "--no-dry-run",
                    *args,
                    *_DOWNLOAD_FLAGS,
                    freshness,
                    f"--cache={self._cache}",
                    "--prefix=.",
                ],
                view=view,
                folder=folder,
                env=env,
                path=[self.tools / "bin"],
                readable=[*self.readable(), self._private],
                writable=[self._cache],
                proxied=self.settings.registries(),
                outer_proxy=self.settings.proxy,
                background=background,
            )
            run = self.box.run(self.grants.extend(job))
            if run.ok or not re.search(r"code (ETARGET|ENOVERSIONS)", run.output):  # else the cache may be old
                break
        if not run.ok and not run.denied and _OUTAGE.search(run.output):
            hints = " ".join(self.grants.hints(run, self.box.isolated)) if run.unreachable else ""
            raise Unavailable(f"npm cannot download; check the registry and the disk. {hints}\n{run.output[-1500:]}")
        return run

    def execute(self, view: View, folder: str, command: str, log: Path | None = None) -> Run:
        """A shell command with no registry, credentials or cache. Packages that it loads are noted in `log`."""
        env = {**_QUIET, "npm_config_fetch_retries": "0", **(self.trust() if self.grants.routes else {})}
        prefix = self.toolchain.node.parent.parent
        if (prefix / "include/node/node.h").exists():  # spares node-gyp a download
            env["npm_config_nodedir"] = str(prefix)
        path = [self.tools / "bin", view.tree / folder / "node_modules/.bin"]
        if log:
            env |= {"CODEGENIE_LOADED": str(log), "CODEGENIE_NPM": str(self.toolchain.npm)}
            path.insert(0, self.tools / "observing")
        job = Job(["/bin/sh", "-c", command], view, folder, env, path, self.readable())
        return self.box.run(self.grants.extend(job))

    def trust(self) -> dict[str, str]:
        return {"NODE_EXTRA_CA_CERTS": str(self.tools / "ca.pem")} if self.settings.authorities else {}

    def readable(self) -> list[Path]:
        prefix = self.toolchain.node.parent.parent
        installation = (
            bwrap.toolchain(prefix) if self.toolchain.node.parent.name == "bin" and prefix != Path("/") else []
        )
        return [self.tools, *installation, self.toolchain.node, self.toolchain.npm]
