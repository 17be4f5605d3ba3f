"""Builds the graph of each JavaScript project that has no lockfile."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property

from msgspec import structs

from codegenie.ecosystems.contract import Claimed, Inventories, Lookups
from codegenie.ecosystems.documents import Document, document, noting
from codegenie.ecosystems.javascript import manifests
from codegenie.ecosystems.javascript.npm import graph
from codegenie.ecosystems.javascript.npm.reader import ParsedNpm
from codegenie.ecosystems.javascript.settings import NpmSettings, parse_npmrc
from codegenie.ecosystems.javascript.unlocked.solver import FreshInstall, Releases
from codegenie.ecosystems.model import Inventory, Lines, Refused
from codegenie.errors import BadInput, Unavailable
from codegenie.repo.files import Files, Unchecked
from codegenie.text import jsontext, nested
from codegenie.text.jsontext import Object

_LOCKFILES = ("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock")
_FOLDER = re.compile(r"(?:file:|link:|(?=\.\.?/))(.*)(?<!\.tgz)(?<!\.tar)(?<!\.gz)")


class ParsedUnlocked(ParsedNpm):
    """An npm project whose lockfile is empty, and goes by the name of its manifest."""

    def __init__(self, files: Files, manifest: Document) -> None:
        super().__init__(files, Document(manifest.file, {"packages": {}}))
        if (settings := posixpath.join(self.folder, "pnpm-workspace.yaml")) in files.paths:
            self._add_pnpm_workspaces(settings)
        names = {nested.text(self.manifests[at].value, "name") or posixpath.basename(at): at for at in self.workspaces}
        self.links = {graph.place_in("", name): place for name, place in names.items()}
        queue = list(self.manifests)
        while queue:
            queue += self._add_folders(queue.pop())
        self.values = {location: found.value for location, found in self.manifests.items()}

    def _add_pnpm_workspaces(self, settings: str) -> None:
        from codegenie.text import yamltext

        with noting(self.problems):
            listed = document(self.files, settings, yamltext.load)
            members = manifests.workspaces(self.files, self.folder, nested.array(listed and listed.value, "packages"))
            self.manifests |= manifests.load(self.files, self.folder, members, self.problems)
            self.workspaces = [place for place in self.manifests if place]

    def _add_folders(self, location: str) -> list[str]:
        """Links a manifest's `file:` folders. npm installs the dependencies of those that lie within the project."""
        inside = []
        for slot, _, spec in manifests.requirements(self.manifests[location].value, local=True):
            if folder := _FOLDER.fullmatch(spec):
                target = posixpath.normpath(posixpath.join(location, folder[1].lstrip("/"))).removesuffix(".")
                self.links[graph.place_in(location, slot)] = target
                if target not in self.manifests and not target.startswith("."):
                    inside.append(target)
        found = manifests.load(self.files, self.folder, inside, self.problems)
        self.manifests |= found
        return list(found)

    @cached_property
    def npmrc(self) -> bytes:
        return self.files.read(posixpath.join(self.folder, ".npmrc")) or b""

    def resolved(self, values: Mapping[str, Object], releases: Releases) -> Inventory:
        """The graph of a fresh install of these manifests."""
        peers = parse_npmrc(".npmrc", self.npmrc, {}).get("legacy-peer-deps") != "true"
        install, name = FreshInstall(values, self.links, releases, peers), self.lock.file.name
        found = graph.build(name, install.entries, values)
        packages = {at: structs.replace(p, unpinned=p.source == "registry") for at, p in found.packages.items()}
        found = replace(found, packages=packages)
        unknown = [Unchecked(name, package, why) for package, why in sorted(install.unknown.items())]
        return self.completed(replace(found, lines=lambda: self._lines(found)), unknown, self.manifests)

    def out_of_step(self, inventory: Inventory) -> list[Unchecked]:
        return []

    def _lines(self, inventory: Inventory) -> Lines:
        """Each package stands at the line of the dependency that brings it in."""
        lines = {
            path[1]: line
            for path, line in jsontext.key_lines(self.lock.file.text)
            if len(path) == 2 and path[0].endswith("ependencies")
        }
        tops = {pin: inventory.path_to(copies[0].location)[:2][-1] for pin, copies in inventory.copies.items()}
        return {(inventory.file, pin): lines.get(graph.slot_of(top.location), 1) for pin, top in tops.items()}


class _ExactPins:
    """Stands in for a registry that cannot be asked."""

    def prefetch(self, names: Iterable[str]) -> None:
        pass

    def pick(self, name: str, spec: str) -> Object:
        if exact := re.fullmatch(r"=?\s*v?(\d+\.\d+\.\d+\S*)", spec.strip()):
            return {"version": exact[1]}
        raise Refused("it is not pinned")


def read(claimed: Claimed) -> Inventories:
    """The projects of manifests that no lockfile covers. One above the others may have them as its workspaces."""
    covered: set[str] = set()
    with ExitStack() as closing:
        settings = cache(NpmSettings.load)

        @cache
        def catalog(npmrc: bytes, lookups: Lookups) -> Releases:
            from codegenie.ecosystems.javascript.registry import NpmRegistry
            from codegenie.ecosystems.javascript.unlocked.catalog import Catalog

            own = parse_npmrc(".npmrc", npmrc, lookups.grants.env)
            closing.callback((registry := NpmRegistry(settings(), own, lookups.grants.download_hosts)).close)
            closing.callback((opened := Catalog(registry, lookups.fresh_since)).close)
            return opened

        for source in _projects(claimed, covered):
            name, lookups = source.lock.file.name, claimed.lookups_for(source.lock.file.name)
            try:
                if lookups is None:
                    raise Unavailable("it is a test's fixture, so the registry was not asked about the rest")
                if lookups.offline:
                    raise Unavailable("run `codegenie scan` without --offline to resolve the rest")
                inventory = source.resolved(source.values, catalog(source.npmrc, lookups))
            except (Unavailable, BadInput) as error:
                yield _pins_alone(source, str(error))
                continue
            note = f"{name} has no lockfile, so it is checked as a fresh `npm install` would have it today."
            yield replace(inventory, warnings=(f"{note} An older install may differ.",))


def _projects(claimed: Claimed, covered: set[str]) -> Iterator[ParsedUnlocked]:
    files = claimed.files
    for path in sorted(claimed.paths, key=lambda path: (path.count("/"), path)):
        is_locked = any(posixpath.join(posixpath.dirname(path), name) in files.paths for name in _LOCKFILES)
        if path in covered or is_locked:  # by a lockfile that the user has excluded
            continue
        if manifest := manifests.load(files, posixpath.dirname(path), [""], []).get(""):  # else it is reported later
            source = ParsedUnlocked(files, manifest)
            covered.update(each.file.name for each in source.manifests.values())
            if any(any(manifests.requirements(value, local=True)) for value in source.values.values()):
                yield source


def _pins_alone(source: ParsedUnlocked, why: str) -> Inventory:
    inventory = source.resolved(source.values, _ExactPins())
    gap = Unchecked(inventory.file, None, f"it has no lockfile, so only its exact pins were checked; {why}")
    return replace(inventory, unchecked=(*source.problems, gap))
