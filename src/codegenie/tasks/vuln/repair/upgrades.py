"""Upgrades as a project's own code meets them, and what is known of each."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import subject_of
from codegenie.ledger.episodes import fact
from codegenie.tasks.vuln.moves import Move
from codegenie.tasks.vuln.repair.knowledge import Knowledge


class Upgrade(NamedTuple):
    name: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.name} {self.old} -> {self.new}"

    def is_in(self, original: Inventory, inventory: Inventory) -> bool:
        key = inventory.scheme.key
        return any(each.name == self.name and key(each.new) >= key(self.new) for each in between(original, inventory))


def folder_of(inventory: Inventory) -> str:
    """Where a project's code is. Requirements files may have a folder to themselves."""
    folder = posixpath.dirname(inventory.file)
    return posixpath.dirname(folder) if posixpath.basename(folder) in ("requirements", "reqs") else folder


def imported(inventory: Inventory) -> dict[str, set[str]]:
    """The versions that the project's own imports reach: those it declares, or else any."""
    declared: dict[str, set[str]] = {}
    for edge in inventory.edges:
        if edge.child and inventory.packages[edge.parent].source == "local":
            child = inventory.packages[edge.child]
            declared.setdefault(child.name, set()).add(child.version)
    return {name: declared.get(name, set(versions)) for name, versions in inventory.versions.items()}


def between(before: Inventory, after: Inventory) -> list[Upgrade]:
    key, then, found = before.scheme.key, imported(before), []
    for name, versions in sorted(imported(after).items()):
        if gone := then.get(name, set()) - versions:
            old, new = min(gone, key=key), max(versions - then[name] or versions, key=key)
            found += [Upgrade(name, old, new)] * (key(old) < key(new))
    return found


def of_move(move: Move) -> Iterator[Upgrade]:
    """What it asks for, which a relock may add to."""
    return (Upgrade(*bump.old, bump.choices[0]) for bump in move.bumps if bump.choices)


def is_risky(move: Move, inventory: Inventory, knowledge: Knowledge) -> bool:
    """Whether it broke most of the projects that crossed some of the same releases."""
    key = inventory.scheme.key
    for name, old, new in of_move(move):
        history = knowledge.history(subject_of(inventory.ecosystem, name))
        known = fact([past for past in history if key(old) < key(past.new) <= key(new)])
        if known.broke * 2 > known.tried:
            return True
    return False
