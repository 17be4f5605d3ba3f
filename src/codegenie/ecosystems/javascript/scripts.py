"""Chooses among the scripts of a project and its workspaces those that build and test it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from codegenie.ecosystems.commands import Purpose
from codegenie.ecosystems.javascript.commands import RULES
from codegenie.ecosystems.javascript.manifests import table
from codegenie.ecosystems.project import WorkspaceTest
from codegenie.ecosystems.suites import does_nothing
from codegenie.text.jsontext import Object

_TYPE_CHECKS = ("typecheck", "type-check", "check-types", "check:types", "test:types", "tsc")
_OTHER_TESTS = ("test:unit", "test:ci", "test-ci", "unit", "test:node", "tests", "tests-only", "mocha", "jest")
_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_DELEGATES = re.compile(
    r"workspace|-ws?\b|\b(lerna|turbo|nx|wireit|rush)\b|(pnpm|bun)\b.* (-r|--recursive|--filter|-F)\b"
)
_ONLY_A_RUNNER = re.compile(r"(jest|vitest( run)?|mocha|node --test)( --(run|coverage|verbose|passWithNoTests))*")
# These take the workspaces in the order in which they are listed.
_ONLY_DELEGATES = r"npm( --?[\w-]+)*( run)? {0}( --?[\w-]+)*|yarn workspaces run {0}"


def in_dependency_order(manifests: Mapping[str, Object]) -> dict[str, set[str]]:
    """Each workspace, after those that it depends on, which are its value."""
    places = {str(manifest.get("name")): place for place, manifest in manifests.items() if place}
    needs = {
        place: {places[name] for key in _DEPENDENCIES for name in table(manifest, key) if name in places} - {place}
        for place, manifest in manifests.items()
        if place
    }
    graph = {place: sorted(others) for place, others in needs.items()}
    while True:
        try:
            return {place: needs[place] for place in TopologicalSorter(graph).static_order()}
        except CycleError as error:
            needed, dependent = error.args[1][:2]
            graph[dependent].remove(needed)


@dataclass(frozen=True)
class Scripts:
    scripts: Mapping[str, Mapping[str, str]]  # by the folder of the workspace, and "" for the root
    workspaces: Mapping[str, set[str]]  # as `in_dependency_order` gives them
    manager: str
    in_workspaces: Callable[[str, Sequence[str]], str]

    def tests(self) -> list[str]:
        """The root's test script, and then other ways to run its tests."""
        root = self.scripts[""]
        if not self._has("", "test"):
            return [] if self._places("test") else [self._run("", name) for name in _OTHER_TESTS if self._has("", name)]
        if self._only_delegates("test"):
            return []
        # A linter that stands before the runner may fail.
        parts = [part.strip() for part in root["test"].split("&&")]
        kept = [part for part in parts if self._runs_tests(part) or part.startswith(("cd ", "export "))]
        runners = kept if any(map(self._runs_tests, kept)) and (kept != parts or "pretest" in root) else []
        others = [self._run("", name) for name in _OTHER_TESTS if self._has("", name)]
        return [self._run("", "test"), *([" && ".join(runners)] if runners else []), *others[:1]]

    def workspace_tests(self) -> dict[str, WorkspaceTest]:
        found = {}
        for place in self._places("test"):
            own = self.scripts[place]
            is_plain = bool(_ONLY_A_RUNNER.fullmatch(own["test"])) and not own.keys() & {"pretest", "posttest"}
            found[place] = WorkspaceTest(self._run(place, "test"), is_plain)
        return found

    def builds(self, test_command: str) -> list[str]:
        root = self.scripts[""]
        in_tests = (
            f"{root.get('pretest', '')} && {root.get('test', '')}" if test_command == self._run("", "test") else ""
        )
        checks = next(filter(None, map(self.everywhere, _TYPE_CHECKS)), [])
        commands = [*self.everywhere("build"), *checks]
        return [command for command in commands if not re.search(rf"{re.escape(command)}\s*(&&|$)", in_tests)]

    def everywhere(self, name: str) -> list[str]:
        """The root's script if it has one, and otherwise the workspaces', each after those that it depends on."""
        places = self._places(name)
        if not self._has("", name) or self._only_delegates(name):
            return [self._run(place, name) for place in places]
        # Tests import a workspace's built files, which a root that only builds itself does not make.
        needed = set[str]().union(*self.workspaces.values())
        first = [] if name != "build" or _DELEGATES.search(self.scripts[""][name]) else places
        return [*(self._run(place, name) for place in first if place in needed), self._run("", name)]

    def _runs_tests(self, command: str) -> bool:
        named = re.fullmatch(r"(?:npm|yarn|pnpm|bun)(?: run)? ([\w:-]+)", command)
        script = self.scripts[""].get(named[1], command) if named else command
        return RULES.purpose(re.sub(r"^(\w+=\S* )+", "", script)) == Purpose.TEST

    def _has(self, place: str, name: str) -> bool:
        return not does_nothing(self.scripts[place].get(name, ""))

    def _places(self, name: str) -> list[str]:
        return [place for place in self.workspaces if self._has(place, name)]

    def _only_delegates(self, name: str) -> bool:
        return bool(re.fullmatch(_ONLY_DELEGATES.format(re.escape(name)), self.scripts[""][name].strip()))

    def _run(self, place: str, name: str) -> str:
        """`bun test` is bun's own test runner, and not the `test` script."""
        command = f"{self.manager} test" if name == "test" and self.manager != "bun" else f"{self.manager} run {name}"
        return self.in_workspaces(command, [place]) if place else command
