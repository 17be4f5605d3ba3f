"""What a repairer is given, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from codegenie.ecosystems.project import Tree
from codegenie.proof.trial import Failure
from codegenie.repair.upgrades import Upgrade
from codegenie.repair.workspace import Repair, Workspace


class Breakage(NamedTuple):
    """Upgrades that make a project fail its gates."""

    upgrades: Sequence[Upgrade]  # the one that fixes a finding comes first, then those that move with it
    tree: Tree  # the project with these upgrades
    earlier: tuple[Repair, ...]  # the repairs that other upgrades have needed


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
