"""Projects that share files, such as two lockfiles on one manifest: who may edit those, and who must follow.

The first project to be fixed edits a shared file. Each other project that covers it is then opened with that change,
asked for its `Project.mend`, and proved against its own untouched commit. If one fails, the file is left alone after
all. This holds for the projects of a manager that `follows`; a file that any other covers is never edited.
"""

import posixpath
from collections.abc import Iterable, Sequence

from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import manager_of
from codegenie.repo.files import Commit


def covered(inventory: Inventory, files: Commit | None = None) -> set[str]:
    """A project's manifests and lockfiles. With `files`, a link counts as the file that it leads to."""
    names = {*inventory.manifests, *inventory.lockfiles}
    return set(map(files.real_path, names)) if files else names


def superseded(inventories: Sequence[Inventory]) -> dict[str, str]:
    """Each stale lockfile, with the one beside it that fits their manifest better and so is the one in use."""
    found = {}
    for stale in (inventory for inventory in inventories if inventory.unmet):
        for other in inventories:
            is_beside = posixpath.dirname(other.file) == posixpath.dirname(stale.file)
            if is_beside and other.unmet < stale.unmet and covered(other) & covered(stale):
                found[stale.file] = other.file
    return found


def untouchable(
    project: Inventory, in_use: Sequence[Inventory], ended: Iterable[str], held: set[str], files: Commit
) -> set[str]:
    """The files that `project` shares with one that cannot follow, or whose turn has ended, and those `held`."""
    past = set(ended)
    others = (other for other in in_use if other.file != project.file)
    fixed = held.union(
        *(covered(other, files) for other in others if other.file in past or not manager_of(other).follows)
    )
    return {name for name in covered(project) if files.real_path(name) in fixed}


def is_linked(project: Inventory, in_use: Sequence[Inventory], left_alone: frozenset[str], files: Commit) -> bool:
    """Whether another project would have to follow a change to one of this one's files."""
    own = covered(project, files) - set(map(files.real_path, left_alone))
    return any(own & covered(other, files) for other in in_use if other.file != project.file)
