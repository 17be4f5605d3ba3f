"""What a repairer is given, and what it answers."""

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


class Assistant(Repairer, Protocol):
    """A model or an agent. It serves a whole run, and is asked about what no rule repairs."""

    halted: UserError | None  # why it can be asked no more, such as the end of its budget
    warnings: list[str]
