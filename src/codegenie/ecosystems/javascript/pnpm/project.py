"""Runs pnpm, and puts together what `fix` needs for one of its projects."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from codegenie.ecosystems.javascript import manifests, semver, tools
from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.downloads import Commits
from codegenie.ecosystems.javascript.pnpm.lockfile import Reference
from codegenie.ecosystems.javascript.pnpm.reader import ParsedPnpm
from codegenie.ecosystems.javascript.pnpm.resolver import PnpmResolver
from codegenie.ecosystems.javascript.registry import open_registry
from codegenie.ecosystems.javascript.runner import LIFECYCLE, NodeRunner, assemble
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import Installed, Project, Tree, WorkArea
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import put, read_left_behind
from codegenie.text import yamltext
from codegenie.text.textfile import MAX_BYTES, decode

# The releases that write each version of the lockfile.
_WRITERS = {"5.1": "5.x", "5.2": "5.x", "5.3": "6.x", "5.4": "^7.29", "6.0": "8.x", "6.1": "8.x", "9.0": ">=9"}
_SETTINGS = {
    "manage_package_manager_versions": "false",
    "package_manager_strict": "false",
    "verify_deps_before_run": "false",
    "update_notifier": "false",
    "fetch_retry_mintimeout": "500",
    "fetch_retry_maxtimeout": "4000",
    "modules_cache_max_age": "0",  # or packages that are no longer needed stay, and look installed
    "side_effects_cache": "false",
    "package_import_method": "copy",  # a hard link would let a test write to the store
}


class PnpmClient(NodeClient):
    name = "pnpm"
    outage = re.compile(
        r"ERR_PNPM_(FETCH_(5\d\d|429)|META_FETCH_FAIL|ENOSPC)|^\W*E(CONN\w+|TIMEDOUT|NOSPC)\b", re.MULTILINE
    )

    def __init__(self, area: WorkArea, runs_code: bool) -> None:
        super().__init__(area.box, area.grants, runs_code, area.runtime, area.channel, area.installs)
        self.cache = area.cache("pnpm", runs_code)
        self.env |= {f"{prefix}_config_{key}": value for key, value in _SETTINGS.items() for prefix in ("npm", "pnpm")}

    def use_store(self, folder: Path) -> None:
        """Names the store for later scripts. Downloads keep their own, since a flag outranks these variables."""
        self.env |= dict.fromkeys(("npm_config_store_dir", "pnpm_config_store_dir"), str(folder))

    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        env = self.write_npmrc(view)
        flags = ["--ignore-scripts", "--reporter=append-only", f"--store-dir={self.cache}/store"]
        flags += [f"--config.cache-dir={self.cache}/metadata", "--config.confirmModulesPurge=false"]
        if not self.runs_code:
            flags.append("--ignore-pnpmfile")
        for freshness in (["--prefer-offline"], []):
            run = self.online(
                view, folder, ["pnpm", *args, *self.flags, *flags, *freshness], self.cache, env, background
            )
            if run.ok or "NO_MATCHING_VERSION" not in run.output:  # else the cache may be old
                break
        return run


@dataclass
class PnpmRunner(NodeRunner):
    store_folder = "node_modules/.pnpm"
    workspace: ClassVar[str] = ""  # the location at which pnpm runs
    frozen_install: ClassVar[str] = "pnpm install --frozen-lockfile"
    client: PnpmClient
    archives: Mapping[str, str]  # our copies of what would be downloaded from a forge

    def install_packages(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        name, served = tree.inventory.file, self.redirected(tree)
        for address, file in self.archives.items():  # the address is also the package's key, which must stay
            resolution = rb"resolution: \{.*tarball: '?%s'?\}" % re.escape(address.encode())
            own = f"resolution: {{tarball: {json.dumps(file, ensure_ascii=False)}}}".encode()
            served[name] = re.sub(resolution, own, served.get(name, tree.files[name]))
        shared, empty = self.client.cache / "store", self.root / self.workspace / "node_modules/.store"
        self._relink(empty, shared)
        with self.in_place(tree.files, served):
            run = self.download(*self.frozen_install.split()[1:])
        self._relink(shared, empty)
        self.client.use_store(empty)
        return self.frozen_install, run

    def _relink(self, old: Path, new: Path) -> None:
        """Rewrites the install's record of its store. pnpm runs scripts only with that one, which they must not see."""
        name = posixpath.join(self.folder, self.workspace, "node_modules/.modules.yaml")
        if record := read_left_behind(self.area.checkout / name, MAX_BYTES):
            file = decode(name, record)
            store = str(yamltext.load(file).get("storeDir")).replace(str(old), str(new), 1)
            put(self.area.checkout, name, yamltext.with_value(file, ("storeDir",), store).encode())

    def scripts_command(self, installed: Installed) -> str | None:
        needed = installed.has_scripts or self.own_install_scripts() or "prepare" in self.scripts[""]
        if self.ignores_scripts or not needed:
            return None
        # From 11 on, pnpm would ask the registry about the lockfile again, as it did for the install.
        rebuild = "pnpm_config_trust_lockfile=true pnpm rebuild" + (" --recursive" if self.source.workspaces else "")
        names = sorted({pin.name for _, pin, has_scripts in self.packages_in(installed.folders) if has_scripts})
        return self.despite_failures([f"{rebuild} --pending"], rebuild, names, self.own_scripts("", LIFECYCLE))


def writers_of(source: ParsedPnpm) -> str:
    return _WRITERS.get(source.locks[-1].lockfile_version.partition("-")[0], "*")


def preferred_releases(source: ParsedPnpm) -> list[str]:
    """The ranges of pnpm to try, in order. `>=9` does not ask for the newest, which ignores package.json's settings."""
    declared, likely = _declared(source), _likely_release(source)
    exact = list(filter(semver.parse, declared))
    allowed = [major for major in (likely, "10.x") if all(semver.intersects(major, spec) for spec in declared)]
    return list(dict.fromkeys([*exact, *allowed, *declared, likely]))


def _declared(source: ParsedPnpm) -> list[str]:
    above = source.workspace_root
    top = {} if above is None else manifests.parse_manifest(source.files.read(manifests.manifest_path(above, "")))
    return tools.declared(source.root, "pnpm") + tools.declared(top, "pnpm")


def _likely_release(source: ParsedPnpm) -> str:
    """Guesses which major wrote a version 9 lockfile. Each refuses the checksums and settings of some others."""
    text = source.lock.file.text
    for importer in source.locks[0].importers.values():
        if isinstance(own := importer.package_manager_dependencies.get("pnpm"), Reference):
            return own.version
    if len(source.locks) > 1 or re.search(r"(?m)^patchedDependencies:\s+\S+: '?[0-9a-f]{64}", text):
        return ">=11"
    has_settings = source.settings and source.settings.value.keys() != {"packages"}
    if has_settings or re.search(r"Checksum: sha256-|patch_hash=[0-9a-f]{64}", text):
        return "10.x"
    return "9.x"


def has_hooks(source: ParsedPnpm) -> bool:
    """Whether pnpm would run the project's hooks. From 12 on, a lockfile with none has an empty table for them."""
    named = (re.search(r"pnpmfile|configDependencies(?!: \{\})", document.file.text) for document in source.documents)
    return any(named) or any("pnpmfile" in posixpath.basename(path) for path in source.files.paths)


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    source = ParsedPnpm(area.files, inventory.file)
    manifests.require_root(inventory, source.manifests)
    downloads = any(package.source == "other" for package in inventory.packages.values())
    client = PnpmClient(area, downloads or has_hooks(source))
    writers = writers_of(source)
    preferred = preferred_releases(source) if writers == ">=9" else _declared(source)
    version = tools.provide(area, client, "pnpm", writers, preferred)
    registry, npmrc = open_registry(area, client.settings, source.folder)
    resolver = PnpmResolver(area, client, registry, source, ParsedPnpm, version)
    commits = Commits(area, source.addresses())
    client.add_commits(commits.access)
    runner = PnpmRunner(area, client, source, npmrc, registry, commits.forge_archives)
    return assemble(registry, resolver, runner, resolver.mend)
