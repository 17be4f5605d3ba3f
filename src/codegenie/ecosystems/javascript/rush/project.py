"""Runs Rush, which runs pnpm, and puts together what `fix` needs for a Rush repository."""

import json
import posixpath
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from codegenie.ecosystems.javascript import semver, tools
from codegenie.ecosystems.javascript.downloads import Commits
from codegenie.ecosystems.javascript.pnpm.project import PnpmClient, PnpmRunner, writers_of
from codegenie.ecosystems.javascript.pnpm.reader import ParsedPnpm
from codegenie.ecosystems.javascript.pnpm.resolver import PnpmResolver, has_rival, override_for, with_old_entries
from codegenie.ecosystems.javascript.registry import open_registry
from codegenie.ecosystems.javascript.resolver import EdgeChoice
from codegenie.ecosystems.javascript.runner import assemble
from codegenie.ecosystems.javascript.rush.layout import CONFIG, PNPM_CONFIG, SETTINGS, TEMP
from codegenie.ecosystems.javascript.rush.reader import ParsedRush
from codegenie.ecosystems.model import Edge, Edit, Inventory, Pin
from codegenie.ecosystems.project import Installed, Project, Tree, WorkArea
from codegenie.errors import BadInput
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import put, read_left_behind
from codegenie.text import nested
from codegenie.text.textfile import MAX_BYTES, decode

# Its policies are about the developer's git identity and hooks.
_FLAGS = ("--bypass-policy", "--ignore-hooks", "--max-install-attempts", "1")
_LOCK_ONLY = "--lockfile-only"

# Rush also installs its plugins with this pnpm, in other folders, and needs their packages.
_PNPM = """#!/bin/sh
case "$PWD" in */{temp}) set -- "$@" {only_there} ;; esac
exec env {variables} {pnpm} "$@" {flags}
"""


class RushClient(PnpmClient):
    """Rush loads the repository's plugins and pnpmfile, so it is never given credentials."""

    def __init__(self, area: WorkArea, named_pnpm: str) -> None:
        super().__init__(area, runs_code=True)
        self._named_pnpm = named_pnpm

    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        """`args` are Rush's, apart from pnpm's --lockfile-only."""
        env = self.write_npmrc(view) | {"RUSH_PNPM_STORE_PATH": f"{self.cache}/store"}
        argv = ["rush", *(arg for arg in args if arg != _LOCK_ONLY), *_FLAGS]
        for freshness in (["--prefer-offline"], []):
            self._lend_pnpm(view.home, freshness, only_locks=_LOCK_ONLY in args)
            run = self.online(view, folder, argv, self.cache, env, background)
            if run.ok or "NO_MATCHING_VERSION" not in run.output:  # else the cache may be old
                break
        return run

    def _lend_pnpm(self, home: Path, flags: Sequence[str], only_locks: bool) -> None:
        """Puts our pnpm where Rush would install one, with the flags and variables that Rush does not pass on."""
        variables = self.env | {f"npm_config_{key}": value for key, value in self.forced.items()}
        script = _PNPM.format(
            temp=TEMP,
            only_there=_LOCK_ONLY if only_locks else "",
            variables=shlex.join(f"{name}={value}" for name, value in variables.items() if "store_dir" not in name),
            pnpm=shlex.quote(str(self.tools / "bin/pnpm")),
            flags=shlex.join(["--ignore-scripts", "--config.confirmModulesPurge=false", *flags]),
        )
        folder = f".rush/node-v{self.toolchain.version}/pnpm-{self._named_pnpm}"
        put(home, f"{folder}/last-install.flag", json.dumps({"node": self.toolchain.version}).encode())
        put(home, f"{folder}/node_modules/.bin/pnpm", script.encode())
        (home / folder / "node_modules/.bin/pnpm").chmod(0o755)


@dataclass
class RushResolver(PnpmResolver):
    source: ParsedRush
    rejection = "rush update|OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH"

    @property
    def original_files(self) -> dict[str, bytes]:
        return {document.file.name: document.data for document in self.source.documents}

    def relocked_files(self, edited: ParsedPnpm, choices: Sequence[EdgeChoice], background: bool) -> dict[str, bytes]:
        """As for pnpm, it locks once with an override for every choice, and again without them."""
        layout, update = self.source.layout, ["update", "--recheck", _LOCK_ONLY]
        with self.scratch(edited) as view:
            steering = self._with_overrides(choices)
            for name, data in steering.items():
                self.area.write(view.tree, name, data)
            self.resolve(view, update, background)
            if not layout.pnpm_config:
                (view.tree / self.area.place(layout.path(PNPM_CONFIG))).unlink()
            self.area.copy(view.tree, steering)
            written = self.resolve(view, update, background)
            text = with_old_entries(written, self.source.lock.file.text)
            files = {self.lockfile: self.source.lock.file.in_own_form(text)}
            if state := self.source.state:
                if "pnpmShrinkwrapHash" in state.value and text != written:
                    self.area.write(view.tree, self.lockfile, text.encode())
                    self.resolve(view, ["update", _LOCK_ONLY], background)
                new = read_left_behind(view.tree / self.area.place(state.file.name), MAX_BYTES) or state.data
                files[state.file.name] = state.file.in_own_form(decode(state.file.name, new).text)
        return files

    def _with_overrides(self, choices: Sequence[EdgeChoice]) -> dict[str, bytes]:
        """Rush's settings with an override for each choice. It refuses to have pnpm's options in both files."""
        layout = self.source.layout
        rules = nested.table(layout.pnpm_options, "globalOverrides") | dict(map(override_for, choices))
        rules |= {each.edge.override[-1]: override_for(each)[1] for each in choices if has_rival(each.edge)}
        settings = {key: value for key, value in layout.settings.value.items() if key != "pnpmOptions"}
        values = {SETTINGS: settings, PNPM_CONFIG: layout.pnpm_options | {"globalOverrides": rules}}
        return {layout.path(name): json.dumps(value).encode() for name, value in values.items()}

    def raise_range(self, tree: Tree, edge: Edge, version: str) -> list[Edit]:
        """Only manifests are edited, and not Rush's own overrides and catalogs."""
        is_in_settings = edge.override or edge.written.startswith("catalog:")
        return [] if is_in_settings else super().raise_range(tree, edge, version)

    def override(self, tree: Tree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        return []

    def companions(self) -> Iterator[str]:
        yield from super().companions()
        layout = self.source.layout
        yield layout.path(SETTINGS)
        yield from (path for path in self.area.files.paths if path.startswith(layout.path("common/")))


@dataclass
class RushRunner(PnpmRunner):
    store_folder = f"{TEMP}/node_modules/.pnpm"
    workspace = TEMP
    frozen_install = "rush install"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scripts[""] = {}

    def scripts_command(self, installed: Installed) -> str | None:
        command = super().scripts_command(installed)
        return command and f"cd {TEMP} && {command}"


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    source = ParsedRush(area.files, inventory.file)
    settings = source.layout.settings.value
    named = nested.text(settings, "pnpmVersion")
    if not semver.parse(named):
        raise BadInput(f"{source.layout.path(SETTINGS)} has no valid pnpmVersion; correct it and run again")
    client = RushClient(area, named)
    version = tools.provide(area, client, "pnpm", writers_of(source), [named])
    tools.provide_with_dependencies(area, client, "rush", Pin("@microsoft/rush", nested.text(settings, "rushVersion")))
    registry, npmrc = open_registry(area, client.settings, posixpath.join(source.folder, CONFIG))
    resolver = RushResolver(area, client, registry, source, ParsedRush, version)
    commits = Commits(area, source.addresses())
    client.add_commits(commits.access)
    runner = RushRunner(area, client, source, npmrc, registry, commits.forge_archives)
    return assemble(registry, resolver, runner, resolver.mend)
