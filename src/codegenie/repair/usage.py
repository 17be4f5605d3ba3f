"""Which code meets which upgrades of a tree: the project's own and, where a release is forced on it, a package's."""

import posixpath
from collections.abc import Callable, Hashable, Iterator, Mapping

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Installed, Tree
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.proof.gates import Gates
from codegenie.recipes.languages import language_for
from codegenie.recipes.resolve import ParsedProject
from codegenie.repair import upgrades
from codegenie.repo.paths import role_of
from codegenie.uses.api import Api
from codegenie.uses.check import Checked, Checker, Code, Subject
from codegenie.uses.find import Use, uses_of


class Usage:
    def __init__(self, gates: Gates, api: Api, start: Tree, installed: Installed) -> None:
        """`installed` is what the untouched commit put on disk."""
        self._gates, self._before, self._installed = gates, start.inventory, installed
        self._language, self._folder = language_for(start.inventory.ecosystem), upgrades.folder_of(start.inventory)
        self._checker = Checker(gates, api, start, self._folder)
        self._parsed: dict[Hashable, ParsedProject] = {}
        self._found: dict[tuple[str, Hashable], list[Use]] = {}

    def of(self, package: str, code: Callable[[], Mapping[str, str]], version: Hashable) -> list[Use]:
        """The uses in the project's `code`. `version` tells one state of that from another."""
        if version not in self._parsed:
            self._parsed[version] = ParsedProject(code())
        if (package, version) not in self._found:
            modules = self._gates.runner.modules(package, self._installed)
            self._found[package, version] = uses_of(self._parsed[version], modules, self._language)
        return self._found[package, version]

    def check(
        self,
        tree: Tree,
        code: Callable[[], Mapping[str, str]],
        sources: dict[str, bytes],
        version: Hashable,
        committed: Callable[[str], list[Use]],
        deep: bool = False,
    ) -> list[Checked]:
        """`sources` are the repaired files, and `committed` gives a package's uses before any repair.

        With `deep`, upgrades within their ranges get the closer look too.
        """

        def code_of(subject: Subject, installed: Installed) -> Code:
            if subject.parent:
                return self._of_parent(subject, subject.parent, tree.inventory, installed)
            known = {use.symbol for use in committed(subject.old.name)}
            uses = [use._replace(by_repair=use.symbol not in known) for use in self.of(subject.old.name, code, version)]
            return Code(uses, self._workspace_of)

        own = (each._replace(deep=each.deep or deep) for each in self._met_by_project(tree.inventory))
        subjects = [subject for subject in own if self.of(subject.old.name, code, version)]
        return self._checker.check(tree, [*subjects, *self._forced(tree.inventory)], code_of, sources, version)

    def _met_by_project(self, after: Inventory) -> Iterator[Subject]:
        before, scheme = self._before, after.scheme
        declared = [edge for place in before.local for edge in before.edges_out[place] if edge.child]
        for name, old, new in upgrades.between(before, after):
            ranges = [edge.declared for edge in declared if before.packages[edge.child or ""].name == name]
            if ranges or before.flat:
                deep = scheme.line(old) != scheme.line(new) or not all(scheme.accepts(spec, new) for spec in ranges)
                yield Subject(Pin(name, old), Pin(name, new), self._company(Pin(name, new), after), deep)

    def _forced(self, after: Inventory) -> Iterator[Subject]:
        before = self._before
        for edge in (edge for edge in after.edges if edge.override and edge.parent not in after.local):
            child, parent = after.child_of(edge), after.packages[edge.parent]
            if child is None or after.scheme.accepts(edge.declared, child.version):
                continue
            earlier = (before.child_of(e) for at in before.named(parent.name) for e in before.edges_out[at])
            old = next((each.pin for each in earlier if each and each.name == child.name), None)
            if old and old != child.pin:
                yield Subject(old, child.pin, self._company(child.pin, after) | {parent.pin}, True, edge.parent)

    def _company(self, pin: Pin, after: Inventory) -> frozenset[Pin]:
        typing = [at for name in ecosystem_named(after.ecosystem).typed_by(pin.name) for at in after.named(name)]
        near = {after.packages[at].pin for at in after.below([*after.locations([pin]), *typing])}
        return frozenset(near - self._before.copies.keys())

    def _workspace_of(self, use: Use) -> tuple[str, str]:
        inner = posixpath.relpath(use.path, self._folder or ".")
        folder = max((place for place in self._before.local if inner.startswith(f"{place}/")), key=len, default=".")
        return folder, folder

    def _of_parent(self, subject: Subject, place: str, after: Inventory, installed: Installed) -> Code:
        before, runner, parent = self._before, self._gates.runner, after.packages[place].pin
        earlier = next(
            at
            for at in before.named(parent.name)
            if any((child := before.child_of(edge)) and child.pin == subject.old for edge in before.edges_out[at])
        )
        old_folder, folder = runner.folder_of(earlier, self._installed), runner.folder_of(place, installed)
        texts = {
            posixpath.normpath(posixpath.join(self._folder, folder, path)): text
            for path, text in runner.code_in(folder).items()
            if role_of(path) == "source"
        }
        uses = uses_of(ParsedProject(texts), runner.modules(subject.old.name, installed), self._language)
        return Code(uses, lambda use: (old_folder, folder), parent)
