"""A Python project as its files describe it, and the graph that follows from that."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import structs

from codegenie.ecosystems.documents import Document, text
from codegenie.ecosystems.model import Edge, Inventory, Lines, Package, Pin
from codegenie.ecosystems.python import markers, pep440, pep503
from codegenie.ecosystems.python.needs import Need, ranges
from codegenie.errors import BadInput
from codegenie.repo.files import Files, Unchecked
from codegenie.text.textfile import TextFile

if TYPE_CHECKING:
    from codegenie.ecosystems.python.pip.lines import Requirements

Describe = Callable[[Pin], Sequence[Need] | None]
"""What the index says that a release needs, or None if that is not known."""

PINNED = "(pinned)"
"""Ends the `where` of an edge that stands for a pin which the project has chosen."""


class LockedPackage(NamedTuple):
    """One locked package."""

    name: str
    version: str
    source: Literal["registry", "local", "other"] = "registry"
    origin: str = ""  # its index, its folder, or what else it comes from
    marker: str = ""
    needs: Sequence[Need] | None = None  # None if the lockfile does not say
    dev: bool | None = None  # None if that follows from the graph
    engines: str | None = None
    files: tuple[str, ...] = ()
    extras: frozenset[str] = frozenset()  # the extras that the pin itself asks for
    chosen: bool = False  # the pin is the project's own choice, even if another package needs it too
    unpinned: bool = False

    @property
    def pin(self) -> Pin:
        return Pin(self.name, self.version)

    @property
    def location(self) -> str:
        if self.source == "local":
            return self.origin
        return f"{self.pin} {self.origin}" if self.source == "other" else str(self.pin)


class GitCommit(NamedTuple):
    url: str
    commit: str


class Use(NamedTuple):
    """Where a package is installed, and with which extras."""

    machines: int
    extras: frozenset[str] = frozenset()


@dataclass
class ParsedProject:
    manager: str
    file: str
    folder: str
    entries: list[LockedPackage]  # the project itself is a local one, at the empty location
    documents: list[TextFile]  # the files that `fix` may change
    lines: Callable[[], Lines]
    problems: list[Unchecked] = field(default_factory=list)
    overrides: list[Need] = field(default_factory=list)
    manifests: list[str] = field(default_factory=list)
    requires_python: str = ""
    universal: bool = True  # the lockfile must resolve for every Python that the project allows
    machines: int = markers.ANYWHERE
    advice: str = ""  # what to tell the user of a manifest that the lockfile does not meet
    roots: Sequence[str] = ()  # the files to install, where a project has several
    project: Document | None = None  # its pyproject.toml, for a manager that needs one
    exports: "Sequence[Requirements]" = ()  # the requirements files that repeat the lockfile
    commits: Mapping[str, GitCommit] = field(default_factory=dict)  # of what comes from git, by name or else URL

    def require_project(self) -> Document:
        if self.project is None:
            raise BadInput(f"{self.file} has no readable pyproject.toml beside it; commit one and run again")
        return self.project

    def python_hints(self, files: Files) -> Iterator[str]:
        """The minor versions of Python that the project names, the most telling first."""
        for path in dict.fromkeys([posixpath.join(self.folder, ".python-version"), ".python-version"]):
            yield from first_match(files, path, r"(?m)^\D*(3\.\d+)")

    def inventory(self, describe: Describe = lambda pin: None) -> Inventory:
        return self.graph(describe)[0]

    def graph(self, describe: Describe) -> tuple[Inventory, dict[Pin, Use]]:
        walk = _GraphWalk(self, describe)
        packages = {location: walk.package(entry) for location, entry in walk.entries.items()}
        edges = tuple(dict.fromkeys(edge for own in walk.edges.values() for edge in own))
        inventory = Inventory("PyPI", pep440, self.manager, self.file, packages, edges, lines=self.lines, flat=True)
        shipped = inventory.below(inventory.local, lambda edge: edge.kind in ("prod", "optional"))
        for location, entry in walk.entries.items():
            if location not in shipped and entry.dev is not False:
                packages[location] = structs.replace(packages[location], dev=True)
        unchecked = tuple(dict.fromkeys([*self.problems, *self._unchecked(inventory, walk.entries.values())]))
        inventory = replace(inventory, unchecked=unchecked, manifests=tuple(self.manifests), roots=tuple(self.roots))
        return inventory, {walk.entries[location].pin: use for location, use in walk.uses.items()}

    def _unchecked(self, inventory: Inventory, entries: Iterable[LockedPackage]) -> Iterator[Unchecked]:
        for entry in entries:
            if entry.source == "other":
                yield Unchecked(entry.files[0] if entry.files else self.file, entry.name, elsewhere(entry.origin))
        for edge in inventory.edges:
            if not edge.where or edge.where[-1] == PINNED or (edge.kind == "peer" and edge.child is None):
                continue
            child = inventory.child_of(edge)
            if child is None:
                found = "does not pin it"
            elif child.source != "registry" or pep440.accepts(edge.spec, child.version):
                continue
            else:
                found = f"has {child.version}"
            holder = child.files[0] if child and child.files else self.file
            is_own_range = edge.where[0] == self.file and child is None
            but = ", which is not a pinned version" if is_own_range else f" and {holder} {found}"
            yield Unchecked(edge.where[0], edge.slot, f"it asks for {edge.spec or 'any version'}{but}; {self.advice}")


def first_match(files: Files, path: str, pattern: str) -> list[str]:
    """A pattern's first match in a file, if there is such a file and match."""
    file = text(files, path) if files.is_plain(path) else None
    return re.findall(pattern, file.text)[:1] if file else []


def elsewhere(origin: str) -> str:
    """Why a package that comes from here is not checked."""
    if not origin:
        return "the lockfile gives it no valid version"
    if re.match(r"(git|hg|svn|bzr)\b", origin):
        return "installed from git, not from a registry"
    kind = "a URL" if origin.startswith("http") else "a local file"
    return f"installed from {kind}, not from a registry"


def locked(name: str, version: str, **fields: object) -> LockedPackage:
    """A locked package from a registry. If its version is not valid, it becomes one that cannot be checked."""
    entry = LockedPackage(pep503.normalise(name), version)._replace(**fields)  # type: ignore[arg-type]
    return entry if entry.source != "registry" or pep440.parse(version) else entry._replace(source="other", origin="")


def local_folder(path: str) -> str:
    return "" if (normal := posixpath.normpath(path)) == "." else normal


def toml_lines(file: TextFile) -> Lines:
    """The line of each package in a lockfile that is an array of tables, each with a name and a version."""
    found: Lines = {}
    fields: dict[str, str] = {}
    start = 0
    for number, line in enumerate(file.text.split("\n"), 1):
        if line.lstrip().startswith("["):
            fields = {}
        elif match := re.match(r"""\s*(name|version)\s*=\s*["']([^"']*)""", line):
            fields[match[1]], start = match[2], number if match[1] == "name" else start
            if len(fields) == 2:
                found.setdefault((file.name, Pin(pep503.normalise(fields["name"]), fields["version"])), start)
    return found


class _GraphWalk:
    """Goes down from the project, noting on which machines and with which extras each package is needed."""

    def __init__(self, source: ParsedProject, describe: Describe) -> None:
        self._source, self._describe = source, describe
        self._everywhere = source.machines & markers.with_python(source.requires_python) or source.machines
        self.entries = {"": LockedPackage("(project)", "", "local")}
        self._named: dict[str, list[LockedPackage]] = defaultdict(list)
        for entry in source.entries:
            self.entries[entry.location] = entry
            self._named[entry.name].append(entry)
        self._overrides = {need.name: need for need in source.overrides}
        self.uses: dict[str, Use] = {}
        self.edges: dict[str, list[Edge]] = {}
        self._descend([(at, Use(self._everywhere)) for at, entry in self.entries.items() if entry.source == "local"])
        self._choose_unreached()

    def package(self, entry: LockedPackage) -> Package:
        engines = (self._source.requires_python or None) if not entry.location else entry.engines
        covered = self._source.universal and self._source.requires_python
        machines = self.uses[entry.location].machines if covered else markers.where(entry.marker)
        return Package(
            entry.location,
            entry.name,
            entry.version,
            entry.source,
            engines=engines,
            oldest_runtime=markers.oldest_python(machines) if covered else None,
            files=entry.files,
            unpinned=entry.unpinned,
            not_for=markers.absent_pythons(machines),
        )

    def _choose_unreached(self) -> None:
        """Makes what nothing leads to the project's own choice, beginning with the packages that no other needs."""
        left = [entry for location, entry in self.entries.items() if location not in self.uses]
        needed = {need.name for entry in left for need in self._needs(entry) if "extra" not in need.marker}
        for entry in sorted(left, key=lambda entry: (entry.unpinned, bool(entry.dev), entry.name in needed)):
            if entry.location not in self.uses:
                self._choose(entry)
        for entry in self.entries.values():
            if entry.chosen:
                self._choose(entry)

    def _choose(self, entry: LockedPackage) -> None:
        """Adds an edge from the project to a pin. In a requirements file, it holds the project to the pin's major."""
        line = pep440.line(entry.version)
        is_free = self._source.universal or entry.unpinned or line[0] > 999
        spec = "" if is_free else f"=={'.'.join(map(str, line))}.*"
        spec = spec if pep440.accepts(spec, entry.version) else ""
        where = (entry.files[0] if entry.files else self._source.file, entry.name, entry.version, PINNED)
        edge = Edge("", entry.location, entry.name, "dev" if entry.dev else "prod", spec, spec, where=where)
        self.edges.setdefault(PINNED, []).append(edge)
        self._descend([(entry.location, Use(self._own_machines(entry, self._everywhere)))])

    def _own_machines(self, entry: LockedPackage, reached: int) -> int:
        own = markers.where(entry.marker)
        return own & reached or own & self._everywhere or own or reached

    def _needs(self, entry: LockedPackage) -> Sequence[Need]:
        """A package's dependencies: a universal lockfile's, or else the index's, or else those in `via` comments."""
        if entry.needs is not None and (self._source.universal or entry.source != "registry"):
            return entry.needs
        described = self._describe(entry.pin)
        return (entry.needs or ()) if described is None else described

    def _descend(self, starts: list[tuple[str, Use]]) -> None:
        queue = deque(starts)
        while queue:
            location, new = queue.popleft()
            old = self.uses.get(location) or Use(0, self.entries[location].extras)
            use = Use(old.machines | new.machines, old.extras | new.extras)
            if use != self.uses.get(location):
                self.uses[location], self.edges[location] = use, []
                queue += self._visit(self.entries[location], use)

    def _visit(self, entry: LockedPackage, use: Use) -> Iterator[tuple[str, Use]]:
        described = self._describe(entry.pin) if entry.source == "registry" else None
        known = ranges(described or (), use.machines, use.extras)
        needs = self._needs(entry)
        # What a lockfile lists is there, whatever the sample of machines makes of its marker.
        listed = needs is entry.needs
        for need in needs:
            machines = need.machines(use.extras) & use.machines
            children = self._children(need, machines or use.machines)
            if need.name == entry.name and entry.source == "registry":
                if machines:  # one of its extras asks for others
                    yield entry.location, Use(machines, need.extras)
            elif machines or (listed and (children or need.where) and not re.search(r"\bextra ==", need.marker)):
                declared = need.spec or known.get(need.name, "")
                override = self._overrides.get(need.name) if need.kind != "peer" else None
                spec, rule = (override.spec, override.where) if override else (declared, ())
                expected = need.where or (not listed and (self._source.universal or machines & markers.LINUX))
                kind = need.kind if children or expected else "optional"
                places: Sequence[str | None] = [child.location for child in children]
                for child in places or [None]:
                    edge = Edge(entry.location, child, need.name, kind, declared, spec, rule, need.written, need.where)
                    self.edges[entry.location].append(edge)
                for target in children if need.kind != "peer" else ():
                    yield target.location, Use(self._own_machines(target, machines or use.machines), need.extras)

    def _children(self, need: Need, machines: int) -> list[LockedPackage]:
        """The locked versions that meet a need. A lockfile can hold several, each for its own machines."""
        found = self._named.get(need.name, [])
        for suits in (
            lambda entry: entry.version == need.version,
            lambda entry: markers.where(entry.marker) & machines,
            lambda entry: pep440.accepts(need.spec, entry.version),
        ):
            if len(found) > 1:
                found = list(filter(suits, found)) or found
        return found
