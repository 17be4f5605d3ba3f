"""The upgrades that a project's own code meets: those of the versions that its imports reach."""

from typing import NamedTuple

from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import ecosystem_named


class Upgrade(NamedTuple):
    name: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.name} {self.old} -> {self.new}"

    def is_in(self, original: Inventory, inventory: Inventory) -> bool:
        """Whether `inventory` has taken the package at least this far from where it is in `original`."""
        key = inventory.scheme.key
        return any(each.name == self.name and key(each.new) >= key(self.new) for each in between(original, inventory))


def folder_of(inventory: Inventory) -> str:
    """The folder that holds a project's code."""
    if inventory.home is not None:
        return inventory.home
    return ecosystem_named(inventory.ecosystem).load_layout().code_folder(inventory.file)


def _imported(inventory: Inventory) -> dict[str, set[str]]:
    """For each package, the versions that the project declares or, if it declares none, all that it has."""
    declared: dict[str, set[str]] = {}
    for edge in inventory.edges:
        if edge.child and inventory.packages[edge.parent].source == "local":
            child = inventory.packages[edge.child]
            declared.setdefault(child.name, set()).add(child.version)
    return {name: declared.get(name, set(versions)) for name, versions in inventory.versions.items()}


def between(before: Inventory, after: Inventory) -> list[Upgrade]:
    key, then, found = before.scheme.key, _imported(before), []
    for name, versions in sorted(_imported(after).items()):
        if gone := then.get(name, set()) - versions:
            old, new = min(gone, key=key), max(versions - then[name] or versions, key=key)
            if key(old) < key(new):
                found.append(Upgrade(name, old, new))
    return found
