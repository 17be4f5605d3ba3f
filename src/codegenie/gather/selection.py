"""Finds the files of a snapshot that a probe's Select names."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import count, filterfalse

from codegenie.gather.contract import EVERY_FILE, Select
from codegenie.gather.snapshot import Snapshot
from codegenie.repo.paths import PathIndex, language_of_name

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", ",": "|", "}": ")"}


@cache
def compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """One regular expression for several globs. Only for our own: a user's could take exponential time.

    pathspec has no `{a,b}`, and wcmatch takes 83 ms to compile the probes' globs where this takes 9 ms.
    """

    def translated(pattern: str) -> str:
        pieces = re.findall(r"\*\*/|\*\*|\[[^]]+\]|.", pattern.lstrip("/"))
        body = "".join(_WILDCARDS.get(piece, piece if len(piece) > 1 else re.escape(piece)) for piece in pieces)
        return f"^{body}" if pattern.startswith("/") else f"(?<![^/]){body}"

    return re.compile(f"(?:{'|'.join(map(translated, patterns))})\\Z", re.DOTALL)


class Selector:
    def __init__(self, snapshot: Snapshot, earlier: Mapping[str, list[int]]) -> None:
        """`earlier` is what `selections` gave for a snapshot with the same paths."""
        self.snapshot, self._earlier = snapshot, earlier
        self._paths, self._index = list(snapshot.statuses), PathIndex(snapshot.paths)
        self._selected: dict[Select, list[str]] = {EVERY_FILE: snapshot.paths}
        self._to_read: dict[Select, list[str]] = {}

    def select(self, select: Select) -> list[str]:
        """The matching paths, in order. A file that git ignores is found only by a pattern, and not by `*`."""
        if select not in self._selected:
            places = self._earlier.get(repr(select))
            self._selected[select] = self._find(select) if places is None else [self._paths[at] for at in places]
        return self._selected[select]

    def to_read(self, select: Select) -> list[str]:
        """The paths that a PerFile reader is given: without symbolic links, unless it asks for them."""
        if select not in self._to_read:
            links = {} if select.links else self.snapshot.links
            self._to_read[select] = list(filterfalse(links.__contains__, self.select(select)))
        return self._to_read[select]

    def selections(self) -> dict[str, list[int]]:
        """Every selection, for the cache. A path may itself be a secret, so it is given by its place in the listing."""
        place = dict(zip(self._paths, count())).__getitem__
        new = [select for select in self._selected if select != EVERY_FILE and repr(select) not in self._earlier]
        return {**self._earlier, **{repr(select): list(map(place, self._selected[select])) for select in new}}

    def _find(self, select: Select) -> list[str]:
        found = {path for language in select.languages for path in self._by_language.get(language, ())}
        if "*" in select.patterns:
            found.update(self.snapshot.paths)
        if patterns := tuple(pattern for pattern in select.patterns if pattern != "*"):
            names = tuple(pattern.rpartition("/")[2] for pattern in patterns)
            named = filter(compiled(names).fullmatch, self._index.by_name)
            candidates = [*(path for name in named for path in self._index.by_name[name]), *self.snapshot.ignored]
            found.update(filter(compiled(patterns).search, candidates))
        return sorted(found)

    @cached_property
    def _by_language(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for name, paths in self._index.by_name.items():
            found[language_of_name(name)] += paths
        return found
