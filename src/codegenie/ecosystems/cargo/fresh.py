"""Works out the lockfile that Cargo would write today for a workspace that has none."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from codegenie.ecosystems.cargo import semver
from codegenie.ecosystems.cargo.lockfile import DEFAULT_SOURCE, Entry
from codegenie.ecosystems.cargo.manifests import Dependency, Workspace
from codegenie.ecosystems.cargo.registry import CargoRegistry, Need, Published
from codegenie.ecosystems.cargo.settings import source_of
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.web import parse_time
from codegenie.text import nested

_MOST_ATTEMPTS = 200
_Line = tuple[str, tuple[int, ...]]  # a crate, and a line of its releases


@dataclass(eq=False)
class _Node:
    """A package in the graph, with what has been turned on in it."""

    entry: Entry
    needs: Sequence[Need]
    features: Mapping[str, Sequence[str]]
    folders: Mapping[Need, str] = field(default_factory=dict)  # of its path dependencies
    on: set[str] = field(default_factory=set)
    children: "dict[Need, _Node]" = field(default_factory=dict)


class _StartAgain(Exception):
    """An earlier choice has been ruled out."""


class FreshLock:
    """As Cargo does, it locks for every target, and with all the features of the workspace's members."""

    def __init__(
        self, workspace: Workspace, registry: CargoRegistry, as_of: datetime | None = None, rust: str = ""
    ) -> None:
        """A release that is later than `as_of`, or needs more than `rust`, is taken only where no other will do."""
        self._workspace, self._registry, self._as_of = workspace, registry, as_of
        self._rust = workspace.preferred_rust or rust
        self._held: dict[_Line, set[str]] = defaultdict(set)  # requirements that an earlier choice has missed
        self._ruled_out: set[tuple[str, str]] = set()
        for _ in range(_MOST_ATTEMPTS):
            self.unknown: dict[str, str] = {}
            """Why each crate that could not be resolved is left out."""
            self._nodes: dict[_Line | str, _Node] = {}  # a package of the project's own goes by its folder
            try:
                self._grow()
            except _StartAgain:
                continue
            return
        raise Refused("its requirements conflict with each other")

    @property
    def text(self) -> str:
        parts = ["version = 3\n"]
        for node in self._nodes.values():
            fields = {key: getattr(node.entry, key) for key in ("name", "version", "source", "checksum")}
            fields["dependencies"] = sorted({child.entry.reference for child in node.children.values()})
            lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items() if value)
            parts.append(f"[[package]]\n{''.join(lines)}")
        return "\n".join(parts)

    def _grow(self) -> None:
        changed = list(map(self._local, self._workspace.members))
        for node in changed:
            node.on |= {*node.features, *(f"dep:{need.name}" for need in node.needs)}
        while changed:
            wanted = [(node, *each) for node in dict.fromkeys(changed) for each in _wanted(node)]
            remote = [(node, need) for node, need, _ in wanted if need not in node.folders]
            for node, need in remote:
                self._registry.note_source(node.entry.name, need)
            self._registry.listing.prefetch({need.crate for _, need in remote} - self._workspace.patches.keys())
            changed = []
            for node, need, features in wanted:
                known = len(self._nodes)
                if (child := self._child(node, need, features)) is None:
                    continue
                node.children[need] = child
                features |= {"default"} if need.default_features else set()
                if len(self._nodes) > known or not features <= child.on:
                    child.on |= features
                    changed.append(child)

    def _local(self, folder: str) -> _Node:
        if folder not in self._nodes:
            workspace, needs = self._workspace, []
            folders: dict[Need, str] = {}
            for asked in workspace.dependencies(folder):
                if asked.kind == "dev" and folder not in workspace.members:
                    continue
                if why := self._why_unknown(asked):
                    self.unknown[asked.name] = why
                    continue
                needs.append(need := self._need(asked))
                folders |= {} if asked.folder is None else {need: asked.folder}
            table = nested.table(workspace.value(folder), "features")
            name, version = (workspace.field(folder, key)[0] for key in ("name", "version"))
            entry = Entry(name, version if semver.parse(version) else "0.0.0")
            self._nodes[folder] = _Node(entry, needs, {each: nested.texts(table, each) for each in table}, folders)
        return self._nodes[folder]

    def _why_unknown(self, asked: Dependency) -> str:
        if asked.folder is not None:
            return "" if asked.folder in self._workspace.packages else "its folder is missing, or lies outside PATH"
        if asked.is_from_git or None in self._workspace.patches.get(asked.name, ()):
            return "it comes from git, not from a registry"
        if asked.registry and asked.registry not in self._registry.settings.registries:
            return f"it comes from the registry {asked.registry}, which {self._registry.settings.file} does not name"
        return "" if asked.requirement else "it has no requirement; if it inherits one, scan from its workspace's root"

    def _need(self, asked: Dependency) -> Need:
        index = self._registry.settings.registries.get(asked.registry)
        if asked.folder is None:
            self._registry.sources.setdefault(asked.name, source_of(index) if index else DEFAULT_SOURCE)
        return Need(
            asked.slot,
            asked.requirement or "*",
            optional=asked.kind == "optional",
            package=asked.name,
            features=asked.features,
            default_features=asked.has_default_features,
        )

    def _child(self, parent: _Node, need: Need, features: set[str]) -> _Node | None:
        if need in parent.folders:
            return self._local(parent.folders[need])
        for folder in self._workspace.patches.get(need.crate, ()):
            if folder is None or folder not in self._workspace.packages:
                self.unknown[need.crate] = "it is patched with a copy from git, or from outside PATH"
                return None
            if semver.satisfies(self._workspace.field(folder, "version")[0], need.spec):
                return self._local(folder)
        try:
            return self._from_registry(parent, need, features)
        except Refused as refusal:
            self.unknown[need.crate] = str(refusal)
            return None

    def _from_registry(self, parent: _Node, need: Need, features: set[str]) -> _Node:
        """A lockfile has one release of each line, so one that is there already must serve, or else give way."""
        name, candidates = need.crate, self._candidates(need, features)
        for release in candidates:
            line = name, semver.line(release.vers)
            if (node := self._nodes.get(line)) is None:
                entry = Entry(name, release.vers, self._registry.source_of(name), release.cksum)
                return self._nodes.setdefault(line, _Node(entry, release.needs, release.all_features))
            if any(each.vers == node.entry.version for each in candidates):
                return node
            asking = (n for each in self._nodes.values() for n, child in each.children.items() if child is node)
            if all(semver.satisfies(release.vers, each.spec) for each in asking):
                self._held[line].add(need.spec)
                self._ruled_out.add((name, node.entry.version))
                raise _StartAgain
        others = (self._nodes.get((name, semver.line(release.vers))) for release in candidates)
        rivals = set(filter(None, others))
        holders = (each for each in self._nodes.values() if not rivals.isdisjoint(each.children.values()))
        # The dependent with the later demand gives way. If that is the project itself, the other does.
        asking_more = [each for each in holders if self._asks_for_more(each, need, rivals)]
        blamed = next((each.entry for each in (*asking_more, parent) if each.entry.source), None)
        if blamed and self._registry.matching(blamed.name, f"<{blamed.version.partition('+')[0]}"):
            self._ruled_out.add(blamed.pin)
            self._held.clear()
            raise _StartAgain
        raise Refused(f"no release meets {need.req}, which {parent.entry.name} asks for, and its other requirements")

    def _asks_for_more(self, holder: _Node, need: Need, rivals: set[_Node]) -> bool:
        lowest = (semver.lowest(each.spec) for each, child in holder.children.items() if child in rivals)
        return any(semver.key(each) > semver.key(semver.lowest(need.spec)) for each in lowest)

    def _candidates(self, need: Need, features: set[str]) -> list[Published]:
        """The releases that would do, the best first."""
        found = [
            each
            for each in reversed(self._registry.listing(need.crate).releases.values())
            if semver.satisfies(each.vers, need.spec)
            and not (each.yanked or (each.name, each.vers) in self._ruled_out)
            and all(semver.satisfies(each.vers, spec) for spec in self._held[each.name, semver.line(each.vers)])
            and all(_has(each, feature) for feature in features)
        ]
        if as_of := self._as_of:
            later = [each for each in found if (parse_time(each.pubtime) or as_of) > as_of]
            found = [*(each for each in found if each not in later), *reversed(later)]
        return sorted(found, key=lambda each: bool(self._rust) and not semver.runs_on(self._rust, each.engines or "*"))


def _has(release: Published, feature: str) -> bool:
    is_known = feature == "default" or "/" in feature or feature in release.all_features
    return is_known or any(need.optional and need.name == feature for need in release.needs)


def _wanted(node: _Node) -> Iterator[tuple[Need, set[str]]]:
    """Each dependency that the node's features call for, with the features that are asked of it.

    Cargo locks a dependency that only a weak feature such as `serde?/std` names, though it does not build it.
    """
    seen, queue = set(node.on), list(node.on)
    asked: dict[str, set[str]] = defaultdict(set)
    while queue:
        feature = queue.pop()
        slot, slash, inner = feature.partition("/")
        if slash:
            asked[slot.removesuffix("?")].add(inner)
            is_optional = any(need.optional and need.name == slot for need in node.needs)
            more = {slot} if is_optional else set()
        elif feature in node.features:
            more = set(node.features[feature])
        else:
            asked[feature.removeprefix("dep:")] |= set()
            more = set()
        queue += more - seen
        seen |= more
    for need in node.needs:
        if not need.optional or need.name in asked:
            yield need, {*filter(None, need.features), *asked.get(need.name, ())}
