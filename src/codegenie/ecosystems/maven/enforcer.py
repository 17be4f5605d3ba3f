"""The Enforcer plugin's rules on conflicts. They fail a build in which a new release asks for another version."""

from collections import defaultdict
from collections.abc import Iterator

from codegenie.ecosystems.maven import versions
from codegenie.ecosystems.maven.graph import Graph, Node
from codegenie.ecosystems.maven.reader import Build

_UPPER_BOUNDS, _CONVERGENCE = "requireUpperBoundDeps", "dependencyConvergence"


def new_conflicts(build: Build, committed: Build) -> Iterator[tuple[str, Node, str]]:
    """Each module's file with a node that breaks a rule, and the version that would settle it.

    One that breaks it as committed has been excused in some way.
    """
    for file, graph in build.graphs.items():
        rules = _rules(build, file)
        for key, node in graph.nodes.items() if rules else ():
            if (version := _settling(graph, key, rules)) and not _settling(committed.graphs[file], key, rules):
                yield file, node, version


def ties(build: Build) -> dict[Node, list[str]]:
    """A package in conflict may have to move with any package that leads to a request for it."""
    found = defaultdict(list)
    for file, graph in build.graphs.items():
        for key, requests in graph.seen.items() if _rules(build, file) else ():
            if len({each.declared.version for each in requests}) > 1:
                for node in {step for each in requests for step in (each, *each.ancestors)}:
                    found[node].append(key)
    return found


def _rules(build: Build, file: str) -> set[str]:
    return {rule for pom in build.models[file].lineage for rule in pom.rules} & {_UPPER_BOUNDS, _CONVERGENCE}


def _settling(graph: Graph, key: str, rules: set[str]) -> str | None:
    """An upper bound counts what was asked for before management, and convergence what is asked for after it."""
    if (node := graph.nodes.get(key)) is None or (node.model and node.model.pom.file):
        return None
    asked = [each.declared.version for each in graph.seen[key] if _UPPER_BOUNDS in rules]
    managed = [each.dependency.version for each in graph.seen[key] if _CONVERGENCE in rules]
    highest = max(filter(versions.parse, [node.pin.version, *asked, *managed]), key=versions.key, default=None)
    is_settled = all(each == highest for each in filter(versions.parse, [node.pin.version, *managed]))
    return None if is_settled else highest
