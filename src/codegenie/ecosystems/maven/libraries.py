"""What those who depend on a published module get. Its management does not reach them, but its dependencies do."""

from collections.abc import Iterator, Mapping

from codegenie.ecosystems.maven import graph
from codegenie.ecosystems.maven.effective import Model
from codegenie.ecosystems.maven.graph import Graph, Node
from codegenie.ecosystems.maven.pom import DEPENDENCIES
from codegenie.ecosystems.maven.reader import Build
from codegenie.ecosystems.model import Pin


def is_published(module: Model) -> bool:
    is_skipped = module.properties.get("maven.deploy.skip") == "true"
    is_library = module.pom.packaging in ("jar", "bundle") and not is_skipped
    return is_library and any(pom.is_deployed for pom in module.lineage if pom.file)


class Libraries:
    def __init__(self, build: Build) -> None:
        self._build = build
        published = (file for file in build.graphs if is_published(build.models[file]))
        self._graphs: Mapping[str, Graph] = {
            file: graph.resolve(build.models[file], for_consumers=True) for file in published
        }

    def passed_on(self, committed: Build) -> dict[Pin, str]:
        """Each release that their users get, with the cause. Where that is unknown, it may be the committed one."""
        found: dict[Pin, str] = {}
        for file, theirs in self._graphs.items():
            for node in theirs.nodes.values():
                asker = node.parent.pin if node.parent else file
                found.setdefault(node.pin, f"{asker} requires {node.pin.name} {node.declared.version}")
            if unknown := [each for each in theirs.problems if each not in self._build.graphs[file].problems]:
                for node in (node for node in committed.graphs[file].nodes.values() if node.scope != "test"):
                    if graph.artifact_key(node.dependency) not in theirs.nodes:
                        found.setdefault(node.pin, "they get {}, and {}".format(*unknown[0]))
        return found

    def left_behind(self) -> Iterator[tuple[str, Node, Pin]]:
        """Each module's file with a node of which its users get another release, and that release."""
        for file, theirs in self._graphs.items():
            for key, node in self._build.graphs[file].nodes.items():
                if key in theirs.nodes and theirs.nodes[key].pin != node.pin:
                    yield file, node, theirs.nodes[key].pin

    def declaration(self, file: str, node: Node) -> tuple[str, ...] | None:
        """The path of a new direct dependency, if the module's users get that package and no other module gives it."""
        theirs = self._graphs[file].nodes.get(graph.artifact_key(node.dependency)) if file in self._graphs else None
        if theirs is None or node.parent is None or node.scope not in ("compile", "runtime"):
            return None
        if any(each.model and each.model.pom.file in self._graphs for each in theirs.ancestors):
            return None
        return (DEPENDENCIES, node.dependency.key, node.scope, *self._build.graphs[file].exclusions_at(node))
