"""Finds every project in a repository, and names every dependency file that could not be checked."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from codegenie.ecosystems import recognise
from codegenie.ecosystems.contract import Claimed
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.lookups import Lookups
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.python.ecosystem import PYTHON
from codegenie.ecosystems.supported import ECOSYSTEMS, MANAGERS
from codegenie.repo.files import Changed, Files, matcher
from codegenie.repo.unchecked import Unchecked

_MANIFESTS = {name: ecosystem for ecosystem in ECOSYSTEMS for name in ecosystem.manifests}
_NAMED = {*recognise.NOT_READ, *recognise.UNLOCKED, *_MANIFESTS}
NAMES = (*sorted(_NAMED), *(f"*{ending}" for ending in recognise.NOT_READ_ENDINGS))
_ANY_MANAGER = re.compile(rf"(?:^|/)(?:{'|'.join(manager.files for manager in MANAGERS)})$")


def discover(
    files: Files, exclude: Sequence[str], lookups: Lookups | None = None
) -> tuple[list[Inventory], list[Unchecked]]:
    """Reads every project. Without `lookups`, what only a registry can say is listed as not checked."""
    excluded = matcher(exclude)
    named = {path for path in files.paths if _is_known_by_name(path)}
    paths = sorted(path for path in named if not excluded(path))
    others = (path for path in files.paths if recognise.may_declare(path) and path not in named)
    recognised = recognise.by_content(files, sorted(path for path in others if not excluded(path)))
    # pip's reader looks for these beside its own files, so those that are excluded are hidden from it.
    hidden = {path: None for path in named if path.endswith(("setup.py", "setup.cfg")) and excluded(path)}
    inventories: list[Inventory] = []
    unchecked = [entry for entry in files.closed if not excluded(f"{entry.file}/")]
    for manager in MANAGERS:
        own = list(filter(manager.claims, paths))
        own += recognised.by_manager.get(manager.name, [])
        if not own:
            continue
        for found in manager.read(Claimed(Changed(files, hidden), own, lookups)):
            if isinstance(found, Inventory):
                inventories.append(found)
                unchecked += [entry for entry in found.unchecked if not excluded(entry.file)]
            else:
                unchecked.append(found)
    foreign = [*filter(recognise.is_not_read, paths), *recognise.without_their_lock(paths), *recognised.not_read]
    not_read = [
        path for path in foreign if not _ANY_MANAGER.search(path) and posixpath.basename(path) not in _MANIFESTS
    ]
    unchecked += [Unchecked(path, None, "codegenie does not read this kind of file yet") for path in sorted(not_read)]
    manifests = [path for path in paths if posixpath.basename(path) in _MANIFESTS] + recognised.inputs
    unchecked += list(_unlocked(files, manifests, inventories, unchecked))
    if not (paths or inventories or unchecked or exclude):
        unchecked.append(Unchecked(".", None, "no manifest or lockfile was found here; check the path"))
    inventories.sort(key=lambda inventory: posixpath.split(inventory.file))
    return inventories, list(dict.fromkeys(unchecked))


def _is_known_by_name(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in _NAMED or name.endswith(recognise.NOT_READ_ENDINGS) or bool(_ANY_MANAGER.search(path))


def _unlocked(
    files: Files, manifests: list[str], inventories: list[Inventory], unchecked: list[Unchecked]
) -> Iterator[Unchecked]:
    """Reports the manifests that no lockfile covers, unless the lockfile beside one is reported already."""
    covered = {manifest for inventory in inventories for manifest in inventory.manifests}
    listed = {
        posixpath.dirname(entry.file)
        for entry in unchecked
        if posixpath.basename(entry.file) in recognise.OTHER_LOCKS
        or (entry.unreadable and _ANY_MANAGER.search(entry.file))
    }
    for path in manifests:
        folder, name = posixpath.split(path)
        if path in covered or folder in listed:
            continue
        try:
            ecosystem = _MANIFESTS.get(name, PYTHON)  # one that was recognised by its content is pip-compile's input
            if reason := ecosystem.why_unlocked(files, path):
                yield Unchecked(path, None, reason)
        except Unreadable as error:
            yield error.unchecked
