"""What the resolvers of yarn and pnpm share. The manager has the last word on the lockfile."""

import posixpath
import re
import shutil
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

from codegenie.ecosystems.javascript import manifests, semver, specs
from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.downloads import with_readable_hashes
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.javascript.source import Describe, ParsedProject, RangeRule, from_registry, without_protocol
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Package, Pin
from codegenie.ecosystems.project import Follow, Mend, Tree, WorkArea
from codegenie.repo.files import Changed, Files
from codegenie.sandbox.job import View
from codegenie.text import jsontext, nested, yamltext
from codegenie.text.jsontext import Object
from codegenie.text.textfile import decode

Parsed = TypeVar("Parsed", bound=ParsedProject)

_COMPANIONS = re.compile(
    r"(^|/)(package\.json|\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml|bunfig\.toml|\.?pnpmfile\.\w+|\.yarn/plugins/.*)$|\.(patch|diff)$"
)


class EdgeChoice(NamedTuple):
    parent: Package
    edge: Edge
    pin: Pin


@dataclass
class SteeredResolver(ABC, Generic[Parsed]):
    area: WorkArea
    client: NodeClient
    registry: NpmRegistry
    source: Parsed
    parse: Callable[[Files, str], Parsed]
    rejection: ClassVar[str]  # a pattern for what the manager prints when the lockfile is out of step

    def __post_init__(self) -> None:
        self.lockfile = self.source.lock.file.name
        self._template = self.area.box.folder("relock")
        self.area.copy(self._template, self.companions())

    @abstractmethod
    def relock(self, edited: Parsed, choices: Sequence[EdgeChoice], background: bool) -> str:
        """Has the manager lock these choices, and gives the new lockfile's text."""

    def worth_describing(self, inventory: Inventory) -> Iterable[Pin]:
        """The locked packages to ask the registry about, because the lockfile says too little of them."""
        return ()

    @abstractmethod
    def new_override(self, tree: Tree, edge: Edge) -> tuple[str, ...] | None:
        """The file and keys at which to write an override for this edge. None if the manager has no way to."""

    @property
    def original_files(self) -> dict[str, bytes]:
        return {document.file.name: document.data for document in self.source.documents}

    def untouched(self) -> Tree:
        return self._tree(self.original_files)

    def apply(
        self, tree: Tree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> Tree:
        files = with_edits(tree.files, edits)
        edited = self.load(files)
        choices = _steer(tree.inventory, edited, self.registry.known, bumps, follow)
        return self._tree(files | self.relocked_files(edited, choices, background))

    def relocked_files(self, edited: Parsed, choices: Sequence[EdgeChoice], background: bool) -> dict[str, bytes]:
        """The new lockfile, with any file that the manager writes along with it."""
        return {self.lockfile: self.source.lock.file.in_own_form(self.relock(edited, choices, background))}

    def mend(self, complaint: str, follow: Follow) -> Mend | None:
        """Writes malformed hashes again, or has the manager lock what the manifests ask for."""
        source, inventory = self.source, self.source.inventory()
        if re.search("(?i)integrity", complaint):
            files = {self.lockfile: source.lock.file.encode(with_readable_hashes(source, self.registry))}
        elif not complaint or inventory.unmet or re.search(self.rejection, complaint):
            choices = _steer(inventory, source, self.registry.known, (), follow, mending=True)
            files = self.relocked_files(source, choices, background=False)
        else:
            return None
        changed = {name: data for name, data in files.items() if data != self.original_files[name]}
        return Mend(changed) if changed else None

    def reread(self, tree: Tree) -> Inventory:
        return self.load(tree.files).inventory()

    def raise_range(self, tree: Tree, edge: Edge, version: str) -> list[Edit]:
        if edge.parent not in self.source.manifests:
            return []
        if entry := self.source.catalog_entry(edge.slot, edge.written):
            edits = [_raised(entry, edge.declared, version)]
        else:
            edits = [manifests.raised(self.source.manifests[edge.parent].file.name, tree.inventory, edge, version)]
        if edge.override:
            edits += self._raise_override(tree, edge, version)
        return [] if any(edit.file in self.area.shared for edit in edits) else edits

    def override(self, tree: Tree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        if edge.override:
            edits = self._raise_override(tree, edge, version)
        elif where := self.new_override(tree, edge):
            edits = [
                Edit(where[0], where[1:], specs.with_range(without_protocol(edge.written), f"^{version}"), version)
            ]
        else:
            edits = []
        return [edit for edit in edits if edit.file not in self.area.shared]

    def raise_runtime(self, tree: Tree, version: str) -> list[Edit]:
        documents = self.load(tree.files).manifests.values()
        own = {each.file.name: each.value for each in documents if each.file.name not in self.area.shared}
        return manifests.runtime_notes(own, version)

    def load(self, files: Mapping[str, bytes]) -> Parsed:
        return self.parse(Changed(self.area.files, files), self.lockfile)

    @contextmanager
    def scratch(self, edited: Parsed) -> Iterator[View]:
        """A scratch folder with the files that resolving reads."""
        with self.area.box.view() as view:
            shutil.copytree(self._template, view.tree, dirs_exist_ok=True)
            for document in edited.documents:
                self.area.write(view.tree, document.file.name, document.data)
            yield view

    def resolve(self, view: View, args: Sequence[str], background: bool) -> str:
        run = self.client.download(view, self.area.place(self.source.folder), args, background)
        return self.area.relocked(view, self.lockfile, run).text.replace("\r\n", "\n")

    def _raise_override(self, tree: Tree, edge: Edge, version: str) -> list[Edit]:
        """Raises an override. One that refers to a dependency or a catalog is raised where its value stands."""
        file, *keys = edge.override
        value = nested.at(_parse(file, tree.files[file]), *keys)
        return [_raised(RangeRule(edge.override, str(value)), edge.spec, version)]

    def _tree(self, files: Mapping[str, bytes]) -> Tree:
        source = self.load(files)
        self.registry.prefetch(self.worth_describing(source.inventory()))
        return Tree(files, source.inventory(self.registry.known))

    def companions(self) -> Iterator[str]:
        """The files that resolving also reads: settings, patches, and the lockfile's local folders and archives."""
        texts = [(posixpath.dirname(d.file.name), d.file.text) for d in self.source.documents]
        local = {
            posixpath.normpath(posixpath.join(folder, target))
            for folder, text in texts
            for target in re.findall(r"""(?:file:|["' ](?=\.\.?/))([^\s"'#:,}]+)""", text)
        }
        prefixes = tuple(f"{target}/" for target in local)
        for path in self.area.files.paths:
            if path in local or path.startswith(prefixes) or _COMPANIONS.search(path):
                yield path


def _raised(rule: RangeRule, spec: str, version: str) -> Edit:
    value = specs.with_range(without_protocol(rule.value), semver.raised(spec, version))
    return Edit(rule.where[0], rule.where[1:], value, version)


def _parse(name: str, data: bytes) -> Object:
    return (jsontext.load if name.endswith(".json") else yamltext.load)(decode(name, data))


def with_edits(files: Mapping[str, bytes], edits: Iterable[Edit]) -> dict[str, bytes]:
    changed = dict(files)
    documents: dict[str, Object] = {}
    for edit in edits:
        if edit.file.endswith(".json"):
            document = documents.get(edit.file) or _parse(edit.file, files[edit.file])
            documents[edit.file] = manifests.with_value(document, edit.path, edit.value)
        else:
            file = decode(edit.file, changed[edit.file])
            changed[edit.file] = file.encode(yamltext.with_value(file, edit.path, edit.value))
    return changed | {name: jsontext.rewrite(decode(name, files[name]), value) for name, value in documents.items()}


class _OpenEdge(NamedTuple):
    parent: Package
    edge: Edge
    current: Package | None
    production: bool


def _steer(
    before: Inventory,
    edited: ParsedProject,
    describe: Describe,
    bumps: Sequence[Bump],
    follow: Follow,
    mending: bool = False,
) -> list[EdgeChoice]:
    """Picks a release for each edge that changes or starts at a new release, so the manager has nothing to choose.

    `edited` has the new manifests and the old lockfile. With `mending`, what that does not meet is chosen too.
    """
    bumped: dict[Pin, list[str]] = defaultdict(list)
    for bump in bumps:
        bumped[bump.old] += bump.choices
    had = {(e.parent, e.slot): (e, before.packages[e.child]) for e in before.edges if e.child is not None}

    choices: list[EdgeChoice] = []

    def choose(open_edge: _OpenEdge) -> Pin | None:
        parent, edge, current, production = open_edge
        written = edited.asked_range(edge.slot, edge.written)
        rule = edited.rule_for(parent, edge.slot, written)
        name = specs.real_name(edge.slot, without_protocol(rule.value if rule else written))
        if not semver.is_range(edge.spec) and not (current and specs.is_registry(edge.spec)):
            return None
        if current and current.source != "registry":
            return None
        version = current.version if current and current.name == name else None
        known = [*bumped.get(Pin(name, version), ()), version] if version else []
        known += [each.pin.version for each in choices if each.pin.name == name]
        known += [new for old, versions in bumped.items() if old.name == name for new in versions]
        chosen = next((v for v in known if semver.accepts(edge.spec, v)), None)
        # pnpm lifts every dependent to the highest locked version that fits, so a small step is best for a new one too.
        nearest = version or max(before.versions.get(name, ()), key=semver.key, default=None)
        chosen = chosen or follow(name, edge.spec, nearest, production)
        return Pin(name, chosen) if chosen else None

    now = edited.inventory(describe)
    open_edges = [
        _OpenEdge(now.packages[edge.parent], edge, old[1], edge.parent in before.production)
        for edge in now.edges
        if (old := had.get((edge.parent, edge.slot))) and (old[1].pin in bumped or old[0].spec != edge.spec)
    ]
    for edge in (edge for location in edited.manifests for edge in now.edges_out[location]) if mending else ():
        child = now.child_of(edge)
        if edge.kind != "peer" and not (child and semver.accepts(edge.spec, child.version)):
            open_edges.append(_OpenEdge(now.packages[edge.parent], edge, child, edge.kind != "dev"))
    seen = set(before.copies)
    while open_edges:
        with ThreadPoolExecutor(8) as pool:
            asked, open_edges = list(zip(open_edges, pool.map(choose, open_edges), strict=True)), []
        for (parent, edge, current, production), pin in asked:
            if pin is None or (pin not in seen and edge.kind == "peer" and parent.source == "local"):
                continue
            choices.append(EdgeChoice(parent, edge, pin))
            if pin in seen:
                continue
            seen.add(pin)
            package = from_registry(pin, describe)
            for slot, kind, written in manifests.requirements(describe(pin), local=False):
                old = had.get((current.location, slot)) if current else None
                if old or kind != "peer":
                    needed = edited.edge(package, None, slot, kind, written)
                    open_edges.append(_OpenEdge(package, needed, old[1] if old else None, production))
    return choices
