"""Makes npm check packages that only a workspace or a linked folder depends on.

npm looks for unmet dependencies by walking from the root, and that walk stops at links. But
`npm update NAME` revisits every package that depends on NAME, and never fetches a workspace. So for
one relock the project gets an extra workspace, on which the packages to be checked depend.
"""

from collections.abc import Collection, Iterator, Mapping

from codegenie.ecosystems.javascript.manifests import table, workspace_patterns
from codegenie.ecosystems.javascript.npm import graph
from codegenie.ecosystems.javascript.npm.graph import Entries
from codegenie.ecosystems.model import Refused
from codegenie.text.jsontext import Object

ANCHOR = "codegenie-anchor"
COMMAND = ("update", ANCHOR)


def is_needed(entries: Entries) -> bool:
    """Whether the project has a link, other than one to itself, that could hide packages from npm."""
    return any(entry.get("link") and entry.get("resolved") not in ("", ".", None) for entry in entries.values())


def add(
    entries: Entries, manifests: Mapping[str, Object], places: Collection[str]
) -> tuple[Entries, dict[str, Object]]:
    """The entries and manifests with the extra workspace, on which the packages at `places` depend."""
    anchor = {"name": ANCHOR, "version": "1.0.0"}
    patterns = workspace_patterns(manifests[""])
    nudged: Entries = {**entries, ANCHOR: anchor, graph.place_in("", ANCHOR): {"link": True, "resolved": ANCHOR}}
    for place in places:
        if not place.startswith("../"):  # from outside the project, npm would look for it in the registry
            optional = table(entries[place], "optionalDependencies") | {ANCHOR: "*"}
            nudged[place] = entries[place] | {"optionalDependencies": optional}
    return nudged, {**manifests, "": manifests[""] | {"workspaces": [*patterns, ANCHOR]}, ANCHOR: anchor}


def remove(lock: Object, root: Object) -> None:
    """Takes the extra workspace out of the lockfile that npm wrote. `root` is the project's real manifest."""
    packages = lock["packages"]
    if ANCHOR not in packages:
        raise Refused("npm did not check the packages below the project's links")
    del packages[ANCHOR], packages[graph.place_in("", ANCHOR)]
    del packages[""]["workspaces"]
    if root.get("workspaces"):
        packages[""]["workspaces"] = root["workspaces"]
    for entry in (lock, *packages.values(), *_nested(lock)):
        for key in ("dependencies", "optionalDependencies", "requires"):
            if isinstance(entry.get(key), dict) and ANCHOR in entry[key]:
                del entry[key][ANCHOR]
                if not entry[key]:
                    del entry[key]


def _nested(owner: Object) -> Iterator[Object]:
    for entry in owner.get("dependencies", {}).values():
        yield entry
        yield from _nested(entry)
