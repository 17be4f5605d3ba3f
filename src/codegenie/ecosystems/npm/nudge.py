"""Makes npm check packages that only a workspace depends on.

npm looks for unmet dependencies by walking from the root, and that walk stops at links. But
`npm update NAME` revisits every package that depends on NAME, and never updates a workspace. So the
packages to be checked are given a temporary dependency on one.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from codegenie.ecosystems.npm import graph
from codegenie.ecosystems.npm.graph import Entries
from codegenie.jsontext import Object

# npm reads `*` with any space around it as "any version", and the space tells ours from a real one.
_ANY = " * "


def workspace_name(entries: Entries, workspaces: Collection[str]) -> str | None:
    """One that no other package in the lockfile is called by."""
    uses = Counter(map(graph.slot_of, filter(graph.is_installed, entries)))
    links = (place for place, entry in entries.items() if entry.get("link") and entry.get("resolved") in workspaces)
    return next((slot for slot in map(graph.slot_of, links) if uses[slot] == 1), None)


def add(entries: Entries, places: Collection[str], name: str) -> Entries:
    def with_dependency(entry: Object) -> Object:
        if any(slot == name for slot, _, _ in graph.requirements(entry, False)):
            return entry
        return entry | {"optionalDependencies": graph.table(entry, "optionalDependencies") | {name: _ANY}}

    return entries | {place: with_dependency(entries[place]) for place in places}


def remove(lock: Object, name: str) -> None:
    for entry in (*lock["packages"].values(), *_nested(lock)):
        for key in ("optionalDependencies", "requires"):
            if graph.table(entry, key).get(name) == _ANY:
                del entry[key][name]
                if not entry[key]:
                    del entry[key]


def _nested(owner: Object) -> Iterator[Object]:
    for entry in owner.get("dependencies", {}).values():
        yield entry
        yield from _nested(entry)
