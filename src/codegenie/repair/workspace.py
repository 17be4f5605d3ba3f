"""One project's code, and what any list of repairs makes of it.

Most runs repair nothing, so the guard is imported only when a repair is tried.
"""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from types import MappingProxyType
from typing import Literal

from codegenie.ecosystems.project import Installed, Tree
from codegenie.ecosystems.results import Statement
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.proof.gates import Gates
from codegenie.recipes.languages import UNPARSED, language_for
from codegenie.repair import editable
from codegenie.repair.upgrades import Upgrade, folder_of
from codegenie.repair.usage import Usage
from codegenie.repo.files import Commit
from codegenie.text.textfile import TextFile
from codegenie.uses import statements
from codegenie.uses.api import Api
from codegenie.uses.check import Checked
from codegenie.uses.find import Use

Texts = Mapping[str, str]
"""The text of source files, by path."""

MadeBy = Literal["recipe", "derived", "model", "agent"]

_MOST_FOLDERS = 50


@dataclass(frozen=True, eq=False)
class Repair:
    """Edits that adapt the code to one upgrade.

    A repair goes into every tree that has its upgrade, whichever other repairs that tree has. So it is kept as a
    function of the texts, and not as their result.
    """

    upgrade: Upgrade
    edit: Callable[[Texts], Texts]  # returns the files that change
    made_by: MadeBy
    maker: str  # the recipe's id, the derived edits, or the name of the model or the agent
    bold: bool = False  # it also made guesses that only the tests can check

    @property
    def is_mechanical(self) -> bool:
        """Whether it follows rules about the package, and so may be made in the tests' imports and calls too."""
        return self.made_by in ("recipe", "derived")


class Workspace:
    def __init__(self, commit: Commit, start: Tree, installed: Installed, gates: Gates) -> None:
        """`start` is the project as committed, and `installed` is what its install put on disk."""
        self._commit, self.installed, self.gates = commit, installed, gates
        self.start, self.inventory = start, start.inventory
        self.folder, self.language = folder_of(self.inventory), language_for(self.inventory.ecosystem)
        self._ecosystem = ecosystem_named(self.inventory.ecosystem)
        self._members = {posixpath.dirname(path) for path in start.files}
        folders = {posixpath.relpath(member or ".", self.folder or ".") for member in self._members}
        self.api = Api(gates, self.language, sorted(folders | {"."}, key=len)[:_MOST_FOLDERS])
        self._usage = Usage(gates, self.api, start, installed)
        self._texts: dict[tuple[Repair, ...], Texts] = {}
        self._objections: dict[tuple[Repair, ...], str | None] = {}

    @cached_property
    def _sources(self) -> dict[str, TextFile]:
        """The files that any repair may edit."""
        commands = [step.command for step in self.gates.expected]
        return editable.sources(self._commit, self.folder, self._ecosystem.load_layout(), self.start.files, commands)

    @cached_property
    def _tests(self) -> dict[str, TextFile]:
        return editable.having_role("test", self._commit, self.folder, self._ecosystem, self._members)

    @cached_property
    def _code(self) -> dict[str, TextFile]:
        """All that is no test or example, also if it may not be edited."""
        return editable.having_role("source", self._commit, self.folder, self._ecosystem, self._members)

    def is_test(self, path: str) -> bool:
        return path in self._tests

    def modules(self, package: str) -> set[str]:
        """The top-level names by which code imports a package."""
        return self.gates.runner.modules(package, self.installed)

    def texts(self, repairs: Sequence[Repair] = ()) -> Texts:
        """The sources and the tests after these repairs. It is read-only, since the guard compares with it."""
        key = tuple(repairs)
        if key not in self._texts:
            if key:
                before = self.texts(key[:-1])
                self._texts[key] = MappingProxyType({**before, **self._made(key[-1], before)})
            else:
                self._texts[key] = MappingProxyType({p: file.text for p, file in (self._sources | self._tests).items()})
        return self._texts[key]

    def sources(self, repairs: Sequence[Repair] = ()) -> Texts:
        """The same without the tests."""
        return {path: text for path, text in self.texts(repairs).items() if path in self._sources}

    def changed(self, before: Sequence[Repair], after: Sequence[Repair]) -> list[str]:
        """The files that differ between two lists of repairs."""
        old, new = self.texts(before), self.texts(after)
        return sorted(path for path in new if new[path] != old.get(path))

    def needed_by(self, tree: Tree, repairs: Sequence[Repair]) -> tuple[Repair, ...]:
        """The repairs whose upgrades are in the tree."""
        return tuple(repair for repair in repairs if repair.upgrade.is_in(self.inventory, tree.inventory))

    def objection(self, tree: Tree, repairs: Sequence[Repair]) -> str | None:
        """Why the guard refuses those of the repairs that go with a tree."""
        needed = self.needed_by(tree, repairs)
        if needed and needed not in self._objections:
            self._objections[needed] = next(filter(None, self._objections_to(needed)), None)
        return self._objections.get(needed)

    def files(self, tree: Tree, repairs: Sequence[Repair]) -> dict[str, bytes]:
        """The repaired files of a tree, each in its own encoding. This is the only way from a repair to a file."""
        if objection := self.objection(tree, repairs):
            raise AssertionError(f"a repair that the guard refuses was about to be written: {objection}")
        edited = self._edited(self.needed_by(tree, repairs))
        return {path: (self._sources.get(path) or self._tests[path]).encode(text) for path, text in edited.items()}

    def uses(self, package: str, with_tests: bool = False) -> list[Use]:
        """Where the project's code uses a package, as committed."""
        if self.language is UNPARSED:
            return []
        return self._usage.of(package, partial(self._readable, (), with_tests), ((), with_tests))

    def checked(self, tree: Tree, repairs: Sequence[Repair], thorough: bool = False) -> list[Checked]:
        """The uses of each package that a tree changes. With `thorough`, the tests' too, and all at a closer look."""
        if self.language is UNPARSED:
            return []
        needed = self.needed_by(tree, repairs)
        code, committed = partial(self._readable, needed, thorough), partial(self.uses, with_tests=thorough)
        return self._usage.check(tree, code, self.files(tree, repairs), (needed, thorough), committed, thorough)

    def edited_lines(self, repairs: Sequence[Repair], at: int) -> Iterator[tuple[int, Statement]]:
        """The lines of source that one of the repairs has changed, as they stand after all of them."""
        others = [*repairs[:at], *repairs[at + 1 :]]
        for path in (path for path in self.changed(others, repairs) if path in self._sources):
            yield from statements.edited(path, self.texts(others)[path], self.texts(repairs)[path]).items()

    def _made(self, repair: Repair, before: Texts) -> Texts:
        """A test is left as it is if the edit would reach what it expects."""
        from codegenie.repair.expectations import are_kept

        made = repair.edit(before).items()
        if repair.is_mechanical:
            return {path: text for path, text in made if path not in self._tests or are_kept(path, before[path], text)}
        return dict(made)

    def _objections_to(self, repairs: tuple[Repair, ...]) -> Iterator[str | None]:
        from codegenie.repair import guard

        for at, repair in enumerate(repairs):
            yield guard.out_of_bounds(self.changed(repairs[:at], repairs[: at + 1]), self._open_to(repair))
        yield guard.objection(self.texts(), self._edited(repairs), self._tests.keys())

    def _open_to(self, repair: Repair) -> set[str]:
        return {*self._sources, *(self._tests if repair.is_mechanical else ())}

    def _edited(self, needed: Sequence[Repair]) -> Texts:
        return {path: self.texts(needed)[path] for path in self.changed((), needed)} if needed else {}

    def _readable(self, needed: Sequence[Repair], with_tests: bool) -> Texts:
        files = self._code | self._tests if with_tests else self._code
        edited = self._edited(needed)
        return {path: edited.get(path, file.text) for path, file in files.items()}
