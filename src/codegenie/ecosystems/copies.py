"""Puts a tree's vendored copies of packages into the scratch checkout."""

from collections.abc import Collection

from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.project import Tree, WorkArea
from codegenie.repo.paths import folder_of, upwards
from codegenie.sandbox.scratch import put, read_left_behind

_MOST_BYTES = 512 << 20


def refuse_clashes(changed: Collection[str]) -> None:
    """Raises Refused if one name would have to serve for a file and a folder."""
    folders = {above for folder in set(map(folder_of, changed)) for above in upwards(folder)}
    if clash := min(folders.intersection(changed), default=None):
        raise Refused(f"{clash} would be both a file and a folder during the change; vendor this release by hand")


class Copies:
    def __init__(self, area: WorkArea) -> None:
        self._area = area
        self._committed: dict[str, bytes | None] = {}  # the files that some tree has changed

    def check_out(self, tree: Tree) -> None:
        """Also puts back what an earlier tree has changed."""
        area = self._area
        for name in tree.vendored.keys() - self._committed.keys():
            self._committed[name] = read_left_behind(area.checkout / area.place(name), _MOST_BYTES)
        for name, data in {**self._committed, **tree.vendored}.items():
            put(area.checkout, area.place(name), data or b"")
            if data is None:
                (area.checkout / area.place(name)).unlink()
