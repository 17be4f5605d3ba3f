"""Runs a package manager and a project's scripts in the sandbox, each with no more than it needs."""

import json
import os
import re
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib import resources
from pathlib import Path

from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.javascript import nodes, semver
from codegenie.ecosystems.javascript.installs import install_flags
from codegenie.ecosystems.javascript.manifests import MANIFEST, parse_manifest
from codegenie.ecosystems.javascript.settings import NpmSettings
from codegenie.ecosystems.runtimes import Wanted
from codegenie.errors import Unavailable
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Access, Job, Run, View
from codegenie.sandbox.scratch import put

NPM_REBUILD = "npm rebuild --foreground-scripts"

_ANY, _OFFLINE = Wanted(), Channel()
_QUIET = {"npm_config_update_notifier": "false"}
# A task that nx or turbo replays from a committed cache would test nothing.
_FOR_SCRIPTS = {
    "npm_config_fetch_retries": "0",
    "NX_SKIP_NX_CACHE": "true",
    "NX_DAEMON": "false",
    "TURBO_FORCE": "true",
}

# A script that sets NODE_OPTIONS for itself would drop the hook, so `node` on PATH puts it back.
_OBSERVING_NODE = """#!/bin/sh
hook={hook}
case "$NODE_OPTIONS" in *"$hook"*) ;; *) export NODE_OPTIONS="--require $hook $NODE_OPTIONS" ;; esac
exec {node} "$@"
"""

# `npx only-allow yarn`, a usual preinstall script, downloads a program that only asks which manager is running.
_NPX = """#!/bin/sh
case "$1 $2" in "only-allow "* | "only-allow@"* | "-y only-allow"* | "--yes only-allow"*) exit 0 ;; esac
exec node {npx} "$@"
"""


class NodeClient(ABC):
    """Node and a package manager in the sandbox. Each manager has a subclass that says how it downloads."""

    name: str
    outage: re.Pattern[str]  # what it prints when the registry or the disk is at fault

    def __init__(
        self,
        box: Sandbox,
        grants: Grants,
        runs_code: bool = False,
        wanted: Wanted = _ANY,
        channel: Channel = _OFFLINE,
        installs: Sequence[str] = (),
    ) -> None:
        """`runs_code` says that downloading runs the repository's code, which must then not see any credentials."""
        self._channel = channel
        self.box, self.grants, self.runs_code = box, grants, runs_code
        with ThreadPoolExecutor(1) as pool:  # each starts Node
            settings = pool.submit(NpmSettings.load) if shutil.which("npm") and shutil.which("node") else None
            self.toolchain = nodes.provide(wanted, channel)
            self.settings = settings.result() if settings else NpmSettings.load(self.toolchain.node)
        self._others: list[Path] = []  # the files of the runtimes that only tools run on
        self._locking_npm: Path | None = None
        self._is_ready_to_compile = False
        self.flags = install_flags(installs, self.name)  # those of the project's own install
        self._commits = Access()
        self.tools = box.folder("tools")
        self.env: dict[str, str] = {}  # for downloads and for the project's scripts
        self.managers: list[Path] = []
        self._private = box.folder("npm-settings")
        (self._private / "npmrc").write_text("".join(f"{k}={v}\n" for k, v in self.settings.values.items()))
        (self.tools / "bin").mkdir()
        (self.tools / "bin/node").symlink_to(self.toolchain.node)
        self.use_npm(self.toolchain.npm)
        for name in ("load.cjs", "describe.cjs", "types.cjs"):
            (self.tools / name).write_text(resources.files(__package__).joinpath(name).read_text())
        (self.tools / "ca.pem").write_text(self.settings.authorities)

    def use_npm(self, folder: Path, locks: bool = False) -> None:
        """Makes the npm in this folder the one that scripts get, and with `locks` the one that downloads too."""
        self.managers.append(folder)
        (self.tools / "bin/npm").unlink(missing_ok=True)
        (self.tools / "bin/npm").symlink_to(folder / "bin/npm-cli.js")
        self._script("bin/npx", _NPX.format(npx=shlex.quote(str(folder / "bin/npx-cli.js"))))
        self._locking_npm = folder if locks else None

    @cached_property
    def recent(self) -> nodes.Toolchain:
        """A toolchain for the managers that cannot run on the project's Node."""
        found = nodes.for_downloads(self.toolchain, self._channel)
        self._others += found.readable
        return found

    @property
    def rebuild_folders(self) -> str:
        """The command that runs the install scripts of the packages in some folders.

        npm 6's `rebuild` takes only names. Given a folder, it does nothing and succeeds.
        """
        manifest = (self.tools / "bin/npm").resolve().parents[1] / MANIFEST
        is_old = semver.satisfies(str(parse_manifest(manifest.read_bytes()).get("version")), "<7")
        return "npm build" if is_old else NPM_REBUILD

    @property
    def locking_npm(self) -> list[str]:
        """The command for an npm that can install and relock."""
        return ["npm"] if self._locking_npm else [str(self.recent.node), str(self.recent.npm / "bin/npm-cli.js")]

    def other_node(self, series: str) -> Path:
        """A Node of this series that the sandbox can run. Raises Unavailable."""
        found = nodes.provide(nodes.NODE.exactly(series), self._channel)
        self._others += [path for path in found.readable if path not in self._others]
        return found.node

    def add_manager(self, folder: Path, programs: Mapping[str, str], engines: str = "") -> None:
        """As `add_programs`, for a package whose processes are not watched for tests."""
        self.managers.append(folder)
        self.add_programs(folder, programs, engines)

    def add_programs(self, folder: Path, programs: Mapping[str, str], engines: str = "") -> None:
        """Puts a package's programs on the sandbox's PATH. `engines` are the Nodes that they run on."""
        node = "node" if semver.accepts(engines, self.toolchain.version) else str(self.recent.node)
        for name, script in programs.items():
            command = [node, str(folder / script)] if script.endswith("js") else [str(folder / script)]
            self._script(f"bin/{name}", f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')

    def prepare_to_compile(self) -> None:
        """Gives node-gyp a Python that it runs on. The one in npm 6 and 7 fails on 3.10, and npm 8's on 3.12."""
        if self._is_ready_to_compile or semver.satisfies(self.toolchain.npm_version, ">=10.2.2"):
            return
        from codegenie.ecosystems.python import interpreters  # slow to import

        self._is_ready_to_compile = True
        is_old = semver.satisfies(self.toolchain.npm_version, "<8")
        series = ("3.8", "3.9", "3.7") if is_old else ("3.11", "3.10", "3.9", "3.8")
        python = interpreters.provide(Wanted(series), self._channel)
        self._others += python.readable
        (self.tools / "bin/python").symlink_to(python.program)
        self.env["npm_config_python"] = str(python.program)

    def add_commits(self, access: Access) -> None:
        """Lets downloads read our copies of the project's git dependencies."""
        self._commits = access

    @abstractmethod
    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        """Runs the manager with access to the registries, and with no package's scripts."""

    @property
    def forced(self) -> dict[str, str]:
        """The user's settings that outrank the project's, with the credentials if they may be shown."""
        return {k: v for k, v in self.settings.forced.items() if not (self.runs_code and k.startswith("//"))}

    def write_npmrc(self, view: View) -> dict[str, str]:
        """Writes an .npmrc for a manager that does not read all settings from variables. Gives a variable naming it."""
        settings = {**self.settings.values, **self.forced}
        (view.home / ".npmrc").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        return {"npm_config_userconfig": str(view.home / ".npmrc")}

    def online(
        self,
        view: View,
        folder: str,
        argv: Sequence[str],
        cache: Path,
        env: Mapping[str, str] = {},
        background: bool = False,
    ) -> Run:
        settings = {f"npm_config_{key}": value for key, value in self.forced.items()}
        settings |= {"npm_config_userconfig": str(self._private / "npmrc"), **self.trust(), **_QUIET}
        job = Job(
            argv=argv,
            view=view,
            folder=folder,
            env={**settings, **self.env, **env},
            path=[self.tools / "bin"],
            readable=[*self.readable(), self._private],
            writable=[cache],
            proxied=self.settings.registries(),
            outer_proxy=self.settings.proxy,
            background=background,
        )
        run = self.box.run(self.grants.extend(self._commits.extend(job)))
        if not run.ok and not run.denied and self.outage.search(run.output):
            hints = " ".join(failure_hints(self.grants, run, self.box.isolated)) if run.unreachable else ""
            raise Unavailable(
                f"{self.name} cannot download; check the registry and the disk. {hints}\n{run.output[-1500:]}"
            )
        return run

    def execute(self, view: View, folder: str, command: str, events: Path | None = None) -> Run:
        """Runs a shell command with no registry, credentials or cache. Hooks write what they see to `events`."""
        env = {**_QUIET, **_FOR_SCRIPTS, **self.env, **(self.trust() if self.grants.routes else {})}
        if ((prefix := self.toolchain.prefix) / "include/node/node.h").exists():  # spares node-gyp a download
            env["npm_config_nodedir"] = str(prefix)
            if (prefix / "conda-meta").exists():  # its libuv, OpenSSL and zlib are packages of their own
                env["CPATH"] = str(prefix / "include")
        if not os.path.lexists(view.home / ".npmrc"):  # tests that start npm often clear its variables first
            put(view.home, ".npmrc", b"fetch-retries=0\n")
        path = [self.tools / "bin", view.tree / folder / "node_modules/.bin"]
        if events:
            path.insert(0, self._hooks(events))
        job = Job(["/bin/sh", "-c", command], view, folder, env, path, self.readable(), [events] if events else [])
        return self.box.run(self.grants.extend(job))

    def _hooks(self, events: Path) -> Path:
        """A folder with a `node` that loads the hooks."""
        folder = self.tools / "node_modules/hooks"  # vitest has vite load any other reporter, and vite may refuse
        if not folder.exists():
            folder.mkdir(parents=True)
            for hook in resources.files(__package__).joinpath("hooks").iterdir():
                (folder / hook.name).write_text(hook.read_text())
            (folder / "place.json").write_text(json.dumps({"folder": str(events)}))
            first = str(folder / "observe.cjs")
            option = f'"{first}"' if " " in first else first  # before Node 12, quotes are part of the name
            node = shlex.quote(str(self.toolchain.node))
            self._script("node_modules/hooks/node", _OBSERVING_NODE.format(hook=shlex.quote(option), node=node))
        return folder

    def trust(self) -> dict[str, str]:
        return {"NODE_EXTRA_CA_CERTS": str(self.tools / "ca.pem")} if self.settings.authorities else {}

    def readable(self) -> list[Path]:
        return [self.tools, *self.toolchain.readable, *self._others, *self.managers]

    def _script(self, name: str, text: str) -> None:
        (self.tools / name).unlink(missing_ok=True)  # it may be a link to the real program
        (self.tools / name).write_text(text)
        (self.tools / name).chmod(0o755)
