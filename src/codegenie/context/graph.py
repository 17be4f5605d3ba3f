"""The import graph, and walks along it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from codegenie.context.facts import Context
from codegenie.gather.probes.code import imports
from codegenie.gather.probes.code.imports import Import


class Graph:
    """The imports by target and by file. An import of absent build output counts as one of its source."""

    def __init__(self, context: Context) -> None:
        self.into: dict[str, list[Import]] = defaultdict(list)
        self.out_of: dict[str, list[Import]] = defaultdict(list)
        for row in context.rows(imports.PROBE):
            self.out_of[row.file].append(row)
            if target := row.target or row.built_from:
                self.into[target].append(row)

    def upwards(self, direct: Iterable[Import]) -> Iterator[tuple[Import, int]]:
        """The direct imports at depth 1, and then one import for each file that leads to them, the nearest first."""
        queue = deque((row, 1) for row in direct)
        seen = {row.file for row, _ in queue} | {row.target for row, _ in queue}
        while queue:
            row, depth = queue.popleft()
            yield row, depth
            for above in self.into.get(row.file, ()):
                if above.file not in seen:
                    seen.add(above.file)
                    queue.append((above, depth + 1))
