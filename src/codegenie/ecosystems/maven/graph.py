"""Resolves one module's dependencies as Maven 3 does: the nearest declaration wins, and the first of equals."""

from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from codegenie.ecosystems.maven import versions
from codegenie.ecosystems.maven.effective import Model, Need
from codegenie.ecosystems.maven.pom import Dependency
from codegenie.ecosystems.model import Pin, Refused

_WIDEST_FIRST = ("compile", "runtime", "provided", "test", "system")
_SELF_CONTAINED = ("war", "ear", "rar", "par")
# The types that are jars, each with the classifier that it implies.
_JARS = {"test-jar": "tests", "ejb-client": "client", "javadoc": "javadoc", "java-source": "sources"}
_JARS |= dict.fromkeys(("ejb", "maven-plugin"), "")
_MOST_RELOCATIONS = 10
_MOST_NODES = 20_000


def artifact_key(dependency: Dependency) -> str:
    """Two dependencies with the same key are in conflict."""
    if dependency.type not in _JARS:
        return dependency.key
    return f"{dependency.name}:jar:{dependency.classifier or _JARS[dependency.type]}"


@dataclass(eq=False)
class Node:
    """One declaration in the graph."""

    parent: "Node | None"  # None for a direct dependency
    declared: Dependency
    dependency: Dependency  # after management and relocation
    source: Need  # what gave it its version
    is_managed: bool  # that is the module's management, and not the parent
    has_managed_scope: bool
    excluded: frozenset[tuple[str, str]]
    pin: Pin
    scope: str = ""
    model: Model | None = None

    @property
    def ancestors(self) -> list["Node"]:
        return [self.parent, *self.parent.ancestors] if self.parent else []


@dataclass
class Graph:
    nodes: dict[str, Node] = field(default_factory=dict)  # the winners by `artifact_key`, the nearest first
    seen: dict[str, list[Node]] = field(default_factory=lambda: defaultdict(list))  # with those that lost
    problems: dict[tuple[str, str], None] = field(default_factory=dict)  # each package, and what is unknown of it

    def exclusions_at(self, top: Node) -> list[str]:
        """The artifacts that the exclusions on the way to a node keep from coming in below it."""
        below = (node.model for node in self.nodes.values() if node.model and top in (node, *node.ancestors))
        needs = (need.dependency for model in below for need in model.needs)
        return sorted({each.name for each in needs if _is_passed_on(each) and _is_excluded(each, top)})


def resolve(module: Model, for_consumers: bool = False) -> Graph:
    """A range binds wherever it is declared, so each one that the winner breaks starts the search again.

    Those who depend on the module get neither its management nor its test, provided and optional dependencies.
    """
    bounds: dict[str, set[str]] = defaultdict(set)
    while True:
        search = _Search(module, bounds, for_consumers)
        search.run()
        broken = [
            (key, spec)
            for key, nodes in search.seen.items()
            for spec in (node.dependency.version for node in nodes)
            if versions.is_bracketed(spec) and spec not in bounds[key] and key in search.graph.nodes
            if not versions.satisfies(search.graph.nodes[key].pin.version, spec)
        ]
        if not broken:
            search.settle_scopes()
            return search.graph
        for key, spec in broken:
            bounds[key].add(spec)


class _Search:
    def __init__(self, module: Model, bounds: dict[str, set[str]], for_consumers: bool) -> None:
        self._module, self._models, self._bounds = module, module.models, bounds
        self._managed = {artifact_key(need.dependency): need for need in module.managed.values() if not for_consumers}
        self._needs = [need for need in module.needs if not for_consumers or _is_passed_on(need.dependency)]
        self.graph = Graph()
        self.seen = self.graph.seen

    def run(self) -> None:
        level = [self._node(None, need) for need in self._needs]
        while level and len(self.graph.nodes) < _MOST_NODES:
            first = {artifact_key(node.dependency): node for node in reversed(level)}
            fresh = (node for key, node in first.items() if key not in self.graph.nodes)
            self._models.prefetch(node.pin for node in fresh if node.dependency.scope != "system")
            winners = [node for node in level if self._wins(node)]
            level = [child for node in winners for child in self._children(node)]
        if level:
            self.graph.problems[self._module.pin.name, f"it has over {_MOST_NODES:,} dependencies"] = None
        for key, nodes in self.seen.items():
            if key not in self.graph.nodes:
                ranges = " and ".join(sorted(self._bounds[key]))
                self.graph.problems[nodes[0].pin.name, f"no version that is asked for is in {ranges}"] = None

    def _node(self, parent: Node | None, need: Need) -> Node:
        """The module's management outranks what any dependency asks for, but not the module's own words."""
        declared = own = need.dependency
        entry = self._managed.get(artifact_key(own))
        excluded = frozenset(own.exclusions).union(parent.excluded if parent else ())
        is_managed = has_scope = False
        if entry:
            excluded |= frozenset(entry.dependency.exclusions)
        if entry and parent:
            is_managed, has_scope = bool(entry.dependency.version), bool(entry.dependency.scope)
            own = replace(own, version=entry[0].version or own.version, scope=entry[0].scope or own.scope)
        source = entry if entry and is_managed else need
        return Node(parent, declared, own, source, is_managed, has_scope, excluded, Pin(own.name, own.version))

    def _wins(self, node: Node, relocations: int = 0) -> bool:
        own = node.dependency
        key = artifact_key(own)
        if own.name == self._module.pin.name and key.endswith(":jar:") and node.parent:
            return False
        if key in self.graph.nodes:
            self.seen[key].append(node)
            return False
        try:
            node.pin = self._models.settle(own.name, own.version, sorted(self._bounds[key]))
        except Refused as refusal:
            self.graph.problems[own.name, f"its version is unknown: {refusal}"] = None
            return False
        if not all(versions.satisfies(node.pin.version, spec) for spec in self._bounds[key]):
            self.seen[key].append(node)
            return False
        try:
            node.model = None if own.scope == "system" else self._models.of(node.pin)
        except Refused as refusal:
            self.graph.problems[own.name, f"its dependencies are unknown: {refusal}"] = None
        if node.model and node.model.pom.relocation and relocations < _MOST_RELOCATIONS:
            moved = node.model.values.filled(node.model.pom.relocation)
            new = replace(own, group=moved.group or own.group, artifact=moved.artifact or own.artifact)
            new = replace(new, version=moved.version or node.pin.version)
            if Pin(new.name, new.version) != node.pin:
                if new.name != own.name and (again := self._node(node.parent, Need(new, new))).is_managed:
                    new, node.source, node.is_managed = again.dependency, again.source, True
                node.dependency, node.model, node.pin = new, None, Pin(new.name, new.version)
                return not (node.parent and _is_excluded(new, node.parent)) and self._wins(node, relocations + 1)
        self.seen[key].append(node)
        self.graph.nodes[key] = node
        return True

    def _children(self, node: Node) -> list[Node]:
        if node.model is None or node.dependency.type in _SELF_CONTAINED:
            return []
        needs = node.model.needs
        for problem in node.model.problems[:1]:
            self.graph.problems[node.pin.name, f"its dependencies are not all known: {problem}"] = None
        return [
            self._node(node, need)
            for need in needs
            if _is_passed_on(need.dependency) and not _is_excluded(need.dependency, node)
        ]

    def settle_scopes(self) -> None:
        """A direct dependency keeps its scope. Any other gets the widest of all the ways to it."""
        for node in self.graph.nodes.values():
            node.scope = _derived(node)
        is_settled = False
        while not is_settled:
            is_settled = True
            for key, node in self.graph.nodes.items():
                widest = min(node.scope, *map(_derived, self.seen[key]), key=_WIDEST_FIRST.index)
                if node.parent and widest != node.scope:
                    node.scope, is_settled = widest, False


def _is_passed_on(dependency: Dependency) -> bool:
    return dependency.scope not in ("test", "provided") and dependency.optional.lower() != "true"


def _is_excluded(dependency: Dependency, parent: Node) -> bool:
    return any(g in ("*", dependency.group) and a in ("*", dependency.artifact) for g, a in parent.excluded)


def _derived(node: Node) -> str:
    own = node.dependency.scope if node.dependency.scope in _WIDEST_FIRST else "compile"
    if node.parent is None or node.has_managed_scope or own in ("system", "test") or node.parent.scope == "compile":
        return own
    return "provided" if node.parent.scope == "system" else node.parent.scope
