"""Turns each Maven build of a repository into an inventory. It runs neither Maven nor any plugin."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from codegenie.ecosystems.contract import Claimed, Inventories
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.maven import graph, versions
from codegenie.ecosystems.maven.activation import Invocation
from codegenie.ecosystems.maven.effective import NOT_ASKED, Model, Models, is_floating
from codegenie.ecosystems.maven.graph import Graph, Node
from codegenie.ecosystems.maven.installed_jdks import usual_version
from codegenie.ecosystems.maven.pom import Dependency
from codegenie.ecosystems.maven.reactor import CONFIG, Poms, Reactor
from codegenie.ecosystems.maven.repository import NOT_CACHED, Repository
from codegenie.ecosystems.maven.settings import MavenSettings
from codegenie.ecosystems.model import Edge, Inventory, Lines, Package, Pin
from codegenie.errors import BadInput
from codegenie.repo.files import Unchecked
from codegenie.secrets.redact import short

ECOSYSTEM, MANAGER = "Maven", "maven"


def read(claimed: Claimed) -> Inventories:
    poms, inner = Poms(claimed.files), set[str]()
    for path in claimed.paths:
        with suppress(Unreadable):  # it is reported with its build
            inner.update(each for found in filter(None, [poms.get(path)]) for each in poms.modules_of(found))
    done: set[str] = set()
    for path in sorted(claimed.paths, key=lambda path: (path in inner, path.count("/"))):
        if path not in done:
            reactor = Reactor.read(poms, path)
            done |= {*reactor.modules, *(entry.file for entry in reactor.problems)}
            yield from _read_build(claimed, reactor) if reactor.modules else reactor.problems


def _read_build(claimed: Claimed, reactor: Reactor) -> Inventories:
    with ExitStack() as closing:
        try:
            models, properties = Models(None, reactor.invocation(Invocation())), dict[str, str]()
            if lookups := claimed.lookups_for(reactor.file):
                settings, granted = MavenSettings.load(usual_version()), lookups.grants.download_hosts
                repository = Repository(settings, reactor.repositories(), granted, lookups.fresh_since, lookups.offline)
                closing.callback(repository.close)
                models, properties = (
                    Models(repository, reactor.invocation(settings.invocation)),
                    {**settings.properties},
                )
        except BadInput as error:
            yield from (Unchecked(file, None, str(error), unreadable=True) for file in reactor.modules)
            return
        yield Build(reactor, reactor.models(models, properties), frozenset(claimed.paths)).inventory


@dataclass(frozen=True, eq=False)
class Build:
    """A reactor, resolved. Each module has a graph of its own, and so its own copy of each package."""

    reactor: Reactor
    models: Mapping[str, Model]  # by file
    wanted: frozenset[str]  # the POMs that the user has not excluded

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        """By file. What a parent declares is checked in the modules that inherit it."""
        parents = {pom.file for model in self.models.values() for pom in model.lineage[1:]}
        return {
            file: graph.resolve(model)
            for file, model in self.models.items()
            if file not in parents and (file in self.wanted or posixpath.basename(file) != "pom.xml")
        }

    @cached_property
    def locations(self) -> dict[str, str]:
        """Of each module, by file."""
        top = posixpath.dirname(self.reactor.file) or "."
        paths = {file: posixpath.relpath(file, top) for file in self.models}
        return {file: re.sub(r"(^|/)pom\.xml$", "", path) for file, path in paths.items()}

    def location(self, file: str, node: Node | None) -> str:
        """Of a node in the graph of the module at `file`, or with None of that module."""
        if node is None:
            return self.locations[file]
        if node.model and node.model.pom.file:
            return self.locations[node.model.pom.file]
        return f"{self.locations[file]}>{graph.artifact_key(node.dependency)}"

    def nodes(self) -> Iterator[tuple[str, Node]]:
        return ((file, node) for file, found in self.graphs.items() for node in found.nodes.values())

    @cached_property
    def inventory(self) -> Inventory:
        packages = {
            at: Package(at, *self.models[file].pin, "local", engines=self.models[file].java)
            for file, at in self.locations.items()
        }
        declared, edges = self._declarations(), []
        for file, node in self.nodes():
            at, is_test = self.location(file, node), node.scope == "test"
            if at not in packages:
                packages[at] = Package(at, *node.pin, "registry", dev=is_test, files=(declared[node.pin][0],))
            edges.append(
                Edge(
                    self.location(file, node.parent),
                    at,
                    node.pin.name,
                    "dev" if is_test else "prod",
                    node.declared.version,
                    node.pin.version,
                    override=("dependencyManagement",) if node.is_managed else (),
                )
            )
        lines: Lines = {(file, pin): line for pin, (file, line) in declared.items()}
        parents = (pom.file for model in self.models.values() for pom in model.lineage[1:] if pom.file)
        is_resolved = self.models[self.reactor.file].models.repository is not None
        return Inventory(
            ECOSYSTEM,
            versions,
            MANAGER,
            self.reactor.file,
            packages,
            tuple(dict.fromkeys(edges)),
            tuple(dict.fromkeys([*self.reactor.problems, *self._unresolved(), *self._inactive()])),
            manifests=tuple(dict.fromkeys([self.reactor.file, *self.graphs, *parents])),
            unsupported="" if is_resolved else "It was not resolved, since no repository is asked about a fixture.",
            lines=lambda: lines,
            warnings=tuple(dict.fromkeys(self._floating())),
        )

    def _declarations(self) -> dict[Pin, tuple[str, int]]:
        """For each package, the file and line of the dependency that brings it in, into production if any does."""
        found: dict[Pin, tuple[str, int]] = {}
        for file, node in sorted(self.nodes(), key=lambda pair: (pair[1].scope == "test", bool(pair[1].parent))):
            if node.pin not in found:
                step: Node | None = node
                while step and not (step.declared.place and step.declared.place.file in self.models):
                    step = step.parent
                parent = self.models[file].pom.parent
                place = step.declared.place if step else parent and parent.place
                found[node.pin] = (place.file, place.line) if place else (file, 1)
        return found

    def _unresolved(self) -> Iterator[Unchecked]:
        for file, found in self.graphs.items():
            entries = [(None, f"its dependencies are not all known: {each}") for each in self.models[file].problems]
            # A parent or BOM that was not even asked for explains every version that is missing.
            is_explained = any(reason.endswith((NOT_ASKED, NOT_CACHED)) for _, reason in entries)
            for package, reason in entries if is_explained else (*entries, *found.problems):
                if reason.endswith(NOT_ASKED):
                    yield Unchecked(file, None, f"only what it declares is known, since any other POM {NOT_ASKED}")
                elif reason.endswith(NOT_CACHED):
                    yield Unchecked(file, None, f"its dependencies are not all known: a POM {NOT_CACHED}")
                else:
                    yield Unchecked(file, package and short(package, 200), short(reason, 600))

    def _inactive(self) -> Iterator[Unchecked]:
        """What a profile that is off would add, or give another version or scope."""
        top = self.models[self.reactor.file]
        active = {id(part) for model in self.models.values() for part in model.parts}
        poms = {pom.file: pom for model in self.models.values() for pom in model.lineage if pom.file}
        turned_on: dict[tuple[str, ...], Mapping[str, Model]] = {}
        for file, profile in ((file, each) for file, pom in poms.items() for each in pom.profiles):
            if id(profile) in active or not (profile.properties or profile.dependencies or profile.managed):
                continue
            # One that this machine turns on may set the same properties, and be off on another.
            others = (each for each in poms[file].profiles if id(each) in active and each.id != profile.id)
            rivals = (each for each in others if each.properties.keys() & profile.properties.keys())
            ids = (profile.id, *(f"!{each.id}" for each in rivals if "activeByDefault" not in each.activation))
            if ids not in turned_on:
                usual = top.models.invocation
                invocation = replace(usual, chosen=usual.chosen - {f"!{profile.id}"} | set(ids))
                turned_on[ids] = self.reactor.models(top.models.with_empty_reactor(invocation), top.overrides)
            heirs = (path for path in self.graphs if any(pom.file == file for pom in self.models[path].lineage))
            if names := dict.fromkeys(each for path in heirs for each in self._changes(path, turned_on[ids][path])):
                advice = f"to check it, put -P{short(','.join(ids), 160)} in MAVEN_ARGS or {CONFIG}"
                change = f"would add or change {short(', '.join(names), 200)}"
                yield Unchecked(
                    file, None, f"the profile {short(profile.id, 80)} is not active, and {change}; {advice}"
                )

    def _changes(self, file: str, other: Model) -> Iterator[str]:
        """The names that a module's graph may have otherwise with `other` as its model. It fetches nothing."""
        model, nodes = self.models[file], self.graphs[file].nodes
        own = {each.pin.name for each in self.models.values()}

        def differs(new: Dependency, node: Node) -> bool:
            is_shipped = node.scope == "test" and new.scope != "test"
            return is_shipped or new.version not in ("", node.pin.version)

        for usual, changed in ((model.declared, other.declared), (model.entries, other.entries)):
            before = {need.dependency.key: structs.replace(need.dependency, place=None) for need in usual}
            for new in (structs.replace(need.dependency, place=None) for need in changed):
                if (old := before.get(new.key)) == new or new.name in own:
                    continue
                if node := nodes.get(graph.artifact_key(new)):
                    if differs(new, node) or (old and not set(old.exclusions) <= set(new.exclusions)):
                        yield new.name
                elif usual is model.declared or new.scope == "import":
                    yield new.name

    def _floating(self) -> Iterator[str]:
        for file, node in self.nodes():
            spec = node.dependency.version
            if not node.parent and is_floating(spec) and spec.strip("[]") != node.pin.version:
                yield f"{file}: {node.pin.name} is {short(spec, 60)}, which was checked as today's {node.pin.version}."
