"""What a repairer is given, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from codegenie.ecosystems.project import Tree
from codegenie.errors import UserError
from codegenie.proof.trial import Failure
from codegenie.repair.upgrades import Upgrade
from codegenie.repair.workspace import Repair, Workspace


class Breakage(NamedTuple):
    """Upgrades that make a project fail its gates."""

    upgrades: Sequence[Upgrade]  # the one that fixes a finding comes first, then those that move with it
    tree: Tree  # the project with these upgrades
    earlier: tuple[Repair, ...]  # the repairs that other upgrades have needed
    failing_tests: Callable[[], Sequence[Failure]] = tuple  # runs them, also if an earlier gate has failed

    def described(self, first: Failure) -> str:
        """The text of the first gate's failure, and of what the build and the tests say."""
        return "\n\n".join(dict.fromkeys(map(str, [first, *self.failing_tests()])))


Attempt = Callable[[Sequence[Repair]], Failure | None]
"""Puts repairs through the guard and the gates, on top of the earlier ones. With none, it shows the breakage."""


class Repaired(NamedTuple):
    repairs: Sequence[Repair]  # empty if the upgrades turned out to pass as they are
    harmed: Mapping[str, Upgrade] = {}  # the recipes that made the failure worse, by id


class Declined(NamedTuple):
    note: str = ""  # what was tried, for the report
    harmed: Mapping[str, Upgrade] = {}


class Repairer(Protocol):
    def repair(self, breakage: Breakage, workspace: Workspace, attempt: Attempt) -> Repaired | Declined:
        """The answer is not taken on trust: its repairs meet the guard and the gates in every tree that has them."""


class Assistant(ABC):
    """A model or an agent. It serves a whole run, and is asked once about each package that no rule repairs."""

    def __init__(self) -> None:
        self.halted: UserError | None = None  # why it can be asked no more, such as the end of its budget
        self.warnings: list[str] = []
        self._asked: set[tuple[str, str]] = set()

    def repair(self, breakage: Breakage, workspace: Workspace, attempt: Attempt) -> Repaired | Declined:
        subject = workspace.inventory.file, breakage.upgrades[0].name
        if self.halted or subject in self._asked:
            return Declined()
        self._asked.add(subject)
        failure = attempt(())
        return self.ask(breakage, failure, workspace, attempt) if failure else Repaired(())

    @abstractmethod
    def ask(
        self, breakage: Breakage, failure: Failure, workspace: Workspace, attempt: Attempt
    ) -> Repaired | Declined: ...
