"""Writes the chosen releases into a draft of bun.lock, which bun then checks, hoists and writes."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.bun.reader import ParsedBun
from codegenie.ecosystems.javascript.manifests import table
from codegenie.ecosystems.javascript.resolver import EdgeChoice, SteeredResolver
from codegenie.ecosystems.model import Edge, Pin, Refused
from codegenie.ecosystems.project import Tree
from codegenie.text import nested

_DEEPEST = 40
_ADDRESS = re.compile(r'\["([^"]+@\d[^"]*)", "([^"]*)"')


class BunResolver(SteeredResolver[ParsedBun]):
    rejection = "lockfile had changes|[Ii]gnoring lockfile"

    def relock(self, edited: ParsedBun, choices: Sequence[EdgeChoice], background: bool) -> str:
        draft = edited.lock.value | edited.declarations() | {"packages": self._packages(edited, choices)}
        with self.scratch(edited) as view:
            self.area.write(view.tree, self.lockfile, json.dumps(draft).encode())
            text = self.resolve(view, ["install", "--lockfile-only"], background)
        original = self.source.lock.file.text
        if '"configVersion"' not in original:
            text = re.sub(r'(?m)^  "configVersion": 0,\n', "", text)
        # bun writes out the address of any registry but its default, which here may be the user's mirror.
        known = dict(_ADDRESS.findall(original))
        is_bare = "" in known.values() or not known
        return _ADDRESS.sub(lambda m: f'["{m[1]}", "{known.get(m[1], "" if is_bare else m[2])}"', text)

    def new_override(self, tree: Tree, edge: Edge) -> tuple[str, ...] | None:
        """An override reaches every copy of a package, so it must not drag an older one along."""
        child = tree.inventory.child_of(edge)
        if child is None or min(tree.inventory.versions[child.name], key=semver.key) != child.version:
            return None
        return self.source.manifests[""].file.name, self.source.override_key, edge.slot

    def _packages(self, edited: ParsedBun, choices: Sequence[EdgeChoice]) -> dict[str, list[Any]]:
        entries = edited.entries_by_location()
        children: dict[str, dict[str, str]] = defaultdict(dict)
        children[""] = {edited.local(place).name: place for place in edited.workspaces}
        for edge in edited.inventory().edges:
            if edge.child:
                children[edge.parent][edge.slot] = edge.child
        for parent, edge, pin in choices:
            children[parent.location][edge.slot] = str(pin)
            entries[str(pin)] = entries.get(str(pin)) or self._entry(pin)
        return {key: entries[location] for key, location in _hoisted(children).items() if location in entries}

    def _entry(self, pin: Pin) -> list[Any]:
        entry = self.registry.lock_entry(pin)
        about = {key: entry[key] for key in (*specs.SECTIONS, "os", "cpu", "bin") if entry.get(key)}
        meta = nested.table(entry, "peerDependenciesMeta")
        if optional := [slot for slot in table(entry, "peerDependencies") if nested.at(meta, slot, "optional")]:
            about["optionalPeers"] = optional
        return [str(pin), entry.get("resolved", ""), about, entry.get("integrity", "")]


def _hoisted(children: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """A location for each key, such as `a/b`: a package lies at the top unless another of its name is in the way."""
    placed: dict[tuple[str, ...], str] = {}
    queue: deque[tuple[tuple[str, ...], str]] = deque([((), "")])
    while queue:
        path, location = queue.popleft()
        if len(path) > _DEEPEST:
            raise Refused(f"{path[-1]} and its dependencies need each other at conflicting versions")
        for slot, child in children.get(location, {}).items():
            places = ((*path[:depth], slot) for depth in range(len(path), -1, -1))
            found = next((placed[place] for place in places if place in placed), None)
            if found != child:
                place = (slot,) if found is None else (*path, slot)
                placed[place] = child
                queue.append((place, child))
    return {"/".join(path): location for path, location in placed.items()}
