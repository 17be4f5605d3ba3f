"""Puts a tree's vendored copies of packages into the scratch checkout."""

from codegenie.ecosystems.project import Tree, WorkArea
from codegenie.sandbox.scratch import put, read_left_behind

_MOST_BYTES = 512 << 20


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
