"""Runs bun, and puts together what `fix` needs for one of its projects."""

import platform
import posixpath
import re
import sys
from collections.abc import Sequence

from codegenie.ecosystems import documents
from codegenie.ecosystems.javascript import manifests, semver, tools
from codegenie.ecosystems.javascript.bun.reader import ParsedBun
from codegenie.ecosystems.javascript.bun.resolver import BunResolver
from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.downloads import Commits
from codegenie.ecosystems.javascript.registry import open_registry
from codegenie.ecosystems.javascript.runner import NodeRunner, assemble
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import Installed, Project, Tree, WorkArea
from codegenie.sandbox.job import Run, View
from codegenie.text import nested, tomltext
from codegenie.text.jsontext import Object

# The releases that write each version of the lockfile.
_WRITERS = {0: ">=1.1.43 <1.2", 1: ">=1.2 <1.4"}
_TEST_FILE = re.compile(r"[._](test|spec)\.[cm]?[jt]sx?$")


class BunClient(NodeClient):
    name = "bun"
    outage = re.compile(r"\bConnection(Refused|Closed)\b|\bENOSPC\b| - (5\d\d|429)$|CERT_", re.MULTILINE)

    def __init__(self, area: WorkArea, runs_code: bool) -> None:
        super().__init__(area.box, area.grants, runs_code, area.runtime, area.channel)
        self._cache = area.cache("bun", runs_code)
        self.env["DO_NOT_TRACK"] = "1"
        self._script("bin/bunx", '#!/bin/sh\nexec bun x "$@"\n')

    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        # A hard link would let a test write to the cache.
        flags = ["--ignore-scripts", "--no-progress", "--backend=copyfile", f"--cache-dir={self._cache}"]
        return self.online(view, folder, ["bun", *args, *flags], self._cache, self.write_npmrc(view), background)


class BunRunner(NodeRunner):
    store_folder = "node_modules/.bun"

    def install_packages(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        self.remove_packages()  # bun leaves those that are no longer needed
        with self.in_place(tree.files, self.redirected(tree)):
            return "bun install --frozen-lockfile", self.download("install", "--frozen-lockfile")

    def scripts_command(self, installed: Installed) -> str | None:
        if self.ignores_scripts:
            return None
        trusted = self.source.root.get("trustedDependencies")
        built = [
            place
            for place, pin, has_scripts in self.packages_in(installed.folders)
            if has_scripts and (not isinstance(trusted, list) or pin.name in trusted)
        ]
        return self.rebuilt_by_npm(built)

    def test_commands(self) -> list[str]:
        if (commands := super().test_commands()) or self.workspace_tests():
            return commands
        own = (path for path in self.area.files.paths if path.startswith(posixpath.join(self.source.folder, "")))
        return ["bun test"] if any(map(_TEST_FILE.search, own)) else []


def _registries(bunfig: Object) -> dict[str, str]:
    """The registries that a bunfig.toml names, under the keys of an .npmrc."""
    scopes = nested.table(bunfig, "install", "scopes")
    named = {f"@{scope.lstrip('@')}:registry": value for scope, value in scopes.items()}
    named["registry"] = nested.at(bunfig, "install", "registry")
    urls = {key: value if isinstance(value, str) else nested.text(value, "url") for key, value in named.items()}
    return {key: url for key, url in urls.items() if url.startswith("http")}


def package_for_machine() -> str:
    """The package in which bun's makers publish the program for this machine."""
    machine = {"x86_64": "x64", "arm64": "aarch64"}.get(platform.machine(), platform.machine())
    musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
    return f"@oven/bun-{sys.platform}-{machine}{'-musl' if musl else ''}"


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    source = ParsedBun(area.files, inventory.file)
    manifests.require_root(inventory, source.manifests)
    settings = documents.document(area.files, posixpath.join(source.folder, "bunfig.toml"), tomltext.load)
    bunfig = settings.value if settings else {}
    downloads = any(package.source == "other" for package in inventory.packages.values())
    client = BunClient(area, downloads or "preload" in bunfig or "security" in nested.table(bunfig, "install"))
    version_file = documents.text(area.files, posixpath.join(source.folder, ".bun-version"))
    named = [version_file.text.strip()] if version_file and semver.parse(version_file.text) else []
    writers = _WRITERS.get(source.lock.value["lockfileVersion"], ">=1.4")
    tools.provide(area, client, package_for_machine(), writers, tools.declared(source.root, "bun") + named)
    registry, npmrc = open_registry(area, client.settings, source.folder, _registries(bunfig))
    client.add_commits(Commits(area, source.addresses()).access)
    resolver = BunResolver(area, client, registry, source, ParsedBun)
    return assemble(registry, resolver, BunRunner(area, client, source, npmrc, registry), resolver.mend)
