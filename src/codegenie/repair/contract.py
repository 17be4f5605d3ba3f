"""What a repairer is given, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from codegenie.ecosystems.project import Tree
from codegenie.errors import UserError
from codegenie.proof.gates import Failure
from codegenie.repair.upgrades import Upgrade
from codegenie.repair.workspace import Repair, Workspace


@dataclass(frozen=True)
class Breakage:
    """Upgrades that make a project fail its gates."""

    upgrades: Sequence[Upgrade]  # the one that fixes a finding comes first, then those that move with it
    tree: Tree  # the project with these upgrades
    earlier: tuple[Repair, ...]  # the repairs that other upgrades have needed


Attempt = Callable[[Sequence[Repair]], Failure | None]
"""Puts repairs through the guard and the gates, on top of the earlier ones. With none, it shows the breakage."""


@dataclass(frozen=True, kw_only=True)
class _Answer:
    harmed: Mapping[str, Upgrade] = field(default_factory=dict)  # the recipes that made a failure worse, by id
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Repaired(_Answer):
    repairs: Sequence[Repair]  # empty if the upgrades turned out to pass as they are


@dataclass(frozen=True)
class Declined(_Answer):
    note: str = ""  # what was tried, for the report
    halted: UserError | None = None  # why this repairer is to be asked no more


class Repairer(Protocol):
    def repair(self, breakage: Breakage, workspace: Workspace, attempt: Attempt) -> Repaired | Declined:
        """The answer is not taken on trust: its repairs meet the guard and the gates in every tree that has them."""
