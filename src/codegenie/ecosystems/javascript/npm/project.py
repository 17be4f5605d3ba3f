"""Runs npm, and puts together what `fix` needs for one of its projects."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.javascript import manifests, tools
from codegenie.ecosystems.javascript.client import NPM_REBUILD, NodeClient
from codegenie.ecosystems.javascript.downloads import Commits, mirrored
from codegenie.ecosystems.javascript.npm import lockfile, reader
from codegenie.ecosystems.javascript.npm.resolver import NpmResolver, NpmTree, in_new_form
from codegenie.ecosystems.javascript.npm.served import with_archives
from codegenie.ecosystems.javascript.registry import open_registry
from codegenie.ecosystems.javascript.runner import LIFECYCLE, NodeRunner, assemble
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import Installed, Project, Tree, WorkArea
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import put, read_left_behind
from codegenie.text import textfile

# Flags outrank a project's .npmrc. Some npm releases run `prepare` despite --ignore-scripts, so the
# shell for scripts is one that does nothing. The npm and Node that download need not be those of `engines`.
_DOWNLOAD_FLAGS = (
    "--ignore-scripts", "--script-shell=true", "--git=git", "--node-options=", "--no-audit", "--no-fund",
    "--package-lock", "--no-global",  "--include=dev", "--include=optional", "--include=peer",
    "--loglevel=warn", "--logs-max=0", "--no-progress", "--no-color", "--fetch-retry-mintimeout=500",
    "--fetch-retry-maxtimeout=4000", "--no-engine-strict",
)  # fmt: skip
_IN_PLACE = "npm ci --dry-run && npm install --no-save"
_OUTAGE = re.compile(
    r"npm (?:error|ERR!) code (?:E5\d\d|E429|E(?:CONN\w+|\w*TIME\w*OUT|AI_AGAIN|NOTFOUND|NETUNREACH|NOSPC|PIPE)"
    r"|ERR_SOCKET_TIMEOUT|FETCH_ERROR|\w*CERT\w*|UNABLE_TO_VERIFY\w+)\b"
)


class NpmClient(NodeClient):
    name, outage = "npm", _OUTAGE

    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        cache = cache_folder("npm")
        for freshness in ["--prefer-online"] if "--prefer-online" in args else ["--prefer-offline", "--prefer-online"]:
            argv = [
                *self.locking_npm,
                "--no-dry-run",
                *args,
                *self.flags,
                *_DOWNLOAD_FLAGS,
                freshness,
                f"--cache={cache}",
                "--prefix=.",
            ]
            run = self.online(view, folder, argv, cache, background=background)
            if run.ok or not re.search(r"code (ETARGET|ENOVERSIONS)", run.output):  # else the cache may be old
                break
        return run


@dataclass
class NpmRunner(NodeRunner):
    source: reader.ParsedNpm
    dry_run: Callable[[Mapping[str, bytes]], Run]  # of `npm ci`, in a copy with these files
    archives: Mapping[str, str] = field(default_factory=dict)  # of its git dependencies, by the address that is locked

    def install_packages(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        """`npm install` follows a lockfile exactly if `npm ci` accepts it, which `frozen_check` asks."""
        served = self._served(tree)
        if not (fresh or served) and "packages" not in self.source.lock.value and isinstance(tree, NpmTree):
            # For a lockfile of npm 6, npm would ask the registry about every package again.
            served = {tree.inventory.file: json.dumps(in_new_form(tree.entries)).encode()}
        # npm would bring a yarn.lock in step, in its own layout.
        other = posixpath.join(self.source.folder, "yarn.lock")
        kept = read_left_behind(self.root / "yarn.lock", textfile.MAX_BYTES)
        with self.in_place(tree.files, served):
            run = self.download("ci") if fresh else self.download("install", "--no-save")
        if kept is not None:
            put(self.area.checkout, self.area.place(other), kept)
        return " ".join(["npm ci", *self.client.flags]) if fresh else _IN_PLACE, run

    def frozen_check(self, tree: Tree) -> tuple[str, Run] | None:
        return _IN_PLACE, self.dry_run({**tree.files, **self._served(tree)})

    def _served(self, tree: Tree) -> dict[str, bytes]:
        served = self.redirected(tree, self._new_urls(tree))
        return with_archives(self.source, {**tree.files, **served}, self.archives) if self.archives else served

    def _new_urls(self, tree: Tree) -> dict[str, str]:
        """A new entry has its neighbours' mirror in its URL."""
        name = tree.inventory.file
        if tree.files[name] == self.source.lock.data or not mirrored(self.source.downloads(), self.registry):
            return {}
        entries = lockfile.entries(lockfile.load(textfile.decode(name, tree.files[name])))
        return mirrored(reader.downloads(entries, tree.inventory), self.registry)

    def installed(self, inventory: Inventory) -> Installed:
        """npm's lockfile has an entry for each copy, keyed by its folder."""
        found = list(self.copies_on_disk())
        pins = {place: pin for place, pin, _ in found}
        return Installed(pins, {place: place for place in pins}, any(scripts for _, _, scripts in found))

    def scripts_command(self, installed: Installed) -> str | None:
        """The scripts that `npm ci` would have run, except `prepublish`, which projects use to run their tests."""
        if self.ignores_scripts:
            return None
        steps = [NPM_REBUILD] if installed.has_scripts or self.own_install_scripts() else []
        built = [place for place, _, has_scripts in self.packages_in(installed.folders) if has_scripts]
        built += [place for place in self.source.workspaces if self.scripts[place].keys() & LIFECYCLE]
        steps += self.own_scripts("", ["prepare"])
        return self.despite_failures(
            steps, self.client.rebuild_folders, [f"./{place}" for place in built], self.own_scripts("", LIFECYCLE)
        )

    def in_workspaces(self, command: str, places: Sequence[str]) -> str:
        patterns = manifests.workspace_patterns(self.source.root)
        if set(places) - set(manifests.workspaces(self.area.files, self.source.folder, patterns)):
            return super().in_workspaces(command, places)  # npm does not count a folder that is only linked
        return " ".join([command, *(f"-w {shlex.quote(place)}" for place in places)])

    def notes(self, overridden: bool) -> list[str]:
        notes = super().notes(overridden)
        if overridden and "packages" not in self.source.lock.value:
            notes.append("it is in npm 6's format, but overrides need npm 8.3 or later.")
        return notes


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    folder = posixpath.dirname(inventory.file)
    source = reader.load(area.files, folder)
    assert source
    manifests.require_root(inventory, source.manifests)
    client = NpmClient(area.box, area.grants, wanted=area.runtime, channel=area.channel, installs=area.installs)
    tools.provide_npm(area, client, has_workspaces=bool(source.workspaces))
    commits = Commits(area, source.addresses())
    client.add_commits(commits.access)
    registry, npmrc = open_registry(area, client.settings, folder)
    resolver = NpmResolver(area, client, registry, source)
    runner = NpmRunner(area, client, source, npmrc, registry, resolver.dry_run, commits.archives)
    return assemble(registry, resolver, runner, resolver.mend)
