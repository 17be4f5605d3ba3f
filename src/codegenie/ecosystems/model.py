"""A project's locked dependencies as a graph, and the moves that change it."""

import posixpath
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from codegenie.repo.files import Unchecked


class Scheme(Protocol):
    """A module with an ecosystem's rules for versions and ranges. `javascript.semver` documents each function."""

    def parse(self, version: str) -> Any | None: ...
    def key(self, version: str) -> Any: ...
    def is_stable(self, version: str) -> bool: ...
    def line(self, version: str) -> tuple[int, ...]: ...
    def is_range(self, spec: str) -> bool: ...
    def satisfies(self, version: str, spec: str) -> bool: ...
    def accepts(self, spec: str, version: str) -> bool: ...
    def runs_on(self, runtime: str, engines: str) -> bool: ...
    def corners(self, *specs: str) -> list[str]: ...
    def lowest(self, spec: str) -> str: ...
    def raised(self, spec: str, version: str) -> str: ...


class Pin(NamedTuple):
    """One version of one package, wherever its copies lie."""

    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class Package(msgspec.Struct, frozen=True):
    """One copy of a package. The project and its workspaces are packages too, with source `local`."""

    location: str
    name: str
    version: str
    source: Literal["registry", "local", "other"]
    dev: bool = False
    optional: bool = False
    bundled: bool = False  # ships inside its parent, or is fixed by its parent's own lockfile
    engines: str | None = None
    foreign: bool = False  # it is built for another C library, so it is locked but not installed here
    oldest_runtime: str | None = None  # the oldest version of the runtime that the lockfile must resolve for
    files: tuple[str, ...] = ()  # the files that pin it, where a project has several
    frozen: str | None = None  # why it cannot be upgraded, such as a patch that was made for this version
    unpinned: bool = False  # no file locks it, and this is the version that a fresh install takes
    not_for: tuple[str, ...] = ()  # the series of the runtime on which it is not installed
    ties: tuple[str, ...] = ()  # packages that share one of these, such as a version's property, move together

    @property
    def pin(self) -> Pin:
        return Pin(self.name, self.version)

    def is_installed_on(self, series: str) -> bool:
        return series not in self.not_for


class Edge(msgspec.Struct, frozen=True):
    """One package's dependency on another. `child` is None if nothing that is locked meets it."""

    parent: str  # a location, like `child`
    child: str | None
    slot: str  # the name that the parent uses, which may be an alias
    kind: Literal["prod", "dev", "optional", "peer"]
    declared: str  # the range that the parent asks for
    spec: str  # the range in force, after overrides
    override: tuple[str, ...] = ()  # where in the root manifest the override is
    written: str = ""  # the parent's own words, with any alias or protocol
    where: tuple[str, ...] = ()  # the file and the keys, where `kind` and `slot` do not tell
    soft: bool = False  # `spec` is a preference, which any later release of its line meets


Lines = dict[tuple[str, Pin], int]
"""For a file and a package, the line that locks it."""


@dataclass(frozen=True)
class Inventory:
    """One project's packages and the edges between them. Packages are keyed by location."""

    ecosystem: str
    scheme: Scheme
    manager: str
    file: str
    packages: Mapping[str, Package]
    edges: tuple[Edge, ...]
    unchecked: tuple[Unchecked, ...] = ()
    manifests: tuple[str, ...] = ()  # the files that this lockfile covers
    lines: Callable[[], Lines] = dict
    warnings: tuple[str, ...] = ()
    roots: tuple[str, ...] = ()  # the files to install, where a project has several
    flat: bool = False  # an environment holds one version of each package, for all its dependents
    unmet: int = 0  # how many of the manifests' dependencies the lockfile does not meet
    home: str | None = None  # the project's folder, where the lockfile is kept in another
    unsupported: str = ""  # why `fix` cannot edit this project, though it can others of its manager
    # The file and line of each import of a package by the project's own code, if the reader has seen them all.
    imported: Mapping[Pin, Sequence[tuple[str, int]]] | None = None

    @property
    def folder(self) -> str:
        """The folder from which the locations of the project's own packages start."""
        return posixpath.dirname(self.file) if self.home is None else self.home

    @cached_property
    def lockfiles(self) -> list[str]:
        """Every file that can have a finding."""
        return list(dict.fromkeys([self.file, *(file for p in self.packages.values() for file in p.files)]))

    @cached_property
    def local(self) -> list[str]:
        """The locations of the project, its workspaces and its linked folders."""
        return [location for location, package in self.packages.items() if package.source == "local"]

    def child_of(self, edge: Edge) -> Package | None:
        return None if edge.child is None else self.packages.get(edge.child)

    @cached_property
    def copies(self) -> dict[Pin, list[Package]]:
        """The copies of each version that came from a registry."""
        found = defaultdict(list)
        for package in self.packages.values():
            if package.source == "registry":
                found[package.pin].append(package)
        return dict(found)

    @cached_property
    def versions(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for name, version in self.copies:
            found[name].add(version)
        return dict(found)

    @cached_property
    def edges_in(self) -> dict[str | None, list[Edge]]:
        found = defaultdict(list)
        for edge in self.edges:
            found[edge.child].append(edge)
        return found

    @cached_property
    def edges_out(self) -> dict[str, list[Edge]]:
        found = defaultdict(list)
        for edge in self.edges:
            found[edge.parent].append(edge)
        return found

    @cached_property
    def production(self) -> set[str]:
        """The locations that an install without development dependencies has."""
        return set(self._shortest_parents(dev=False)) | {p.location for p in self.packages.values() if not p.dev}

    @cached_property
    def _parents_on_path(self) -> dict[str, str | None]:
        return self._shortest_parents(dev=True) | self._shortest_parents(dev=False)

    def _shortest_parents(self, dev: bool) -> dict[str, str | None]:
        """For each location, its parent on a shortest path from the project."""
        parents: dict[str, str | None] = dict.fromkeys(self.local)
        queue = deque(parents)
        while queue:
            for edge in self.edges_out[queue.popleft()]:
                if edge.child is None or edge.child in parents:
                    continue
                # An optional peer that only development packages install stays out of production.
                if dev or not (edge.kind == "dev" or (edge.kind == "peer" and self.packages[edge.child].dev)):
                    parents[edge.child] = edge.parent
                    queue.append(edge.child)
        return parents

    def path_to(self, location: str) -> list[Package]:
        """The packages from the project or a workspace down to this one, through production edges if possible."""
        path = [location]
        while (parent := self._parents_on_path.get(path[-1])) is not None:
            path.append(parent)
        return [self.packages[step] for step in reversed(path)]

    def bundler_of(self, package: Package) -> Package | None:
        """The package that a bundled copy ships in: the nearest above it in the graph, or else on disk."""
        around = (p for p in self.packages.values() if package.location.startswith(f"{p.location}/"))
        nearest_first = [*self.path_to(package.location)[::-1], *sorted(around, key=lambda p: -len(p.location))]
        return next((p for p in nearest_first if not p.bundled), None)

    def named(self, name: str) -> list[str]:
        """The locations of every copy of a package."""
        return sorted(self.locations(Pin(name, version) for version in self.versions.get(name, ())))

    def locations(self, pins: Iterable[Pin]) -> set[str]:
        return {copy.location for pin in pins for copy in self.copies.get(pin, ())}

    def above(self, locations: Iterable[str]) -> set[str]:
        """These locations and all that depend on them."""
        return reachable(locations, lambda at: (edge.parent for edge in self.edges_in[at]))

    def below(self, locations: Iterable[str], follows: Callable[[Edge], bool] = lambda edge: True) -> set[str]:
        """These locations and all that they depend on, through the edges that `follows` accepts."""
        return reachable(
            locations, lambda at: (e.child for e in self.edges_out[at] if e.child is not None and follows(e))
        )

    def shipped_with(self, locations: Iterable[str]) -> set[str]:
        """These locations and all that they depend on, leaving out development dependencies."""
        return self.below(locations, lambda edge: edge.kind != "dev")


def reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found = set(starts)
    queue = list(found)
    while queue:
        new = set(neighbours(queue.pop())) - found
        found |= new
        queue += new
    return found


class Release(NamedTuple):
    """What a registry says about one published version."""

    version: str
    published: datetime | None
    deprecated: bool
    engines: str | None
    requires: Mapping[str, str]  # slot to range, for every kind of dependency
    peers: Mapping[str, str]
    bundles: frozenset[str] = frozenset()


class Method(StrEnum):
    """The ways to move a package to a fixed release, from least to most invasive."""

    LOCK = "lock"
    RANGE = "range"
    PARENT = "parent"
    OVERRIDE = "override"
    MAJOR = "major"

    @property
    def rank(self) -> int:
        return list(Method).index(self)


class Bump(NamedTuple):
    """Gives each dependent of `old` the first of `choices` that it accepts."""

    old: Pin
    choices: tuple[str, ...]


class Edit(NamedTuple):
    """Sets one value in a manifest."""

    file: str
    path: tuple[str, ...]
    value: str
    version: str  # the release that it lets in
    reaches_consumers: bool = False  # it overrides in a way that also holds for those who install the project


class Refused(Exception):
    """The package manager, or the registry's answer, rules out what was asked for."""


class TooNew(Refused):
    """The change needs a release that the cool-down hides."""
