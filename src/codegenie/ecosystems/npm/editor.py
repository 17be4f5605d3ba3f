"""Changes an npm project's manifests and lockfile. npm has the last word on the lockfile."""

import copy
import json
import posixpath
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from codegenie import jsontext, semver
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Refused
from codegenie.ecosystems.npm import graph, lockfile, nudge, reader, specs
from codegenie.ecosystems.npm.client import Client
from codegenie.ecosystems.npm.draft import UNREAD, Draft, Follow
from codegenie.ecosystems.npm.merge import merge
from codegenie.ecosystems.npm.registry import Registry
from codegenie.jsontext import Object
from codegenie.sandbox.scratch import read_left_behind
from codegenie.textfile import MAX_BYTES, decode

_INSTALL = ("install", "--save")


@dataclass(frozen=True, eq=False)
class Tree:
    """One state of the project."""

    files: Mapping[str, bytes]  # the lockfile and manifests, in the user's own form
    inventory: Inventory
    entries: graph.Entries
    manifests: Mapping[str, Object]
    moved: frozenset[Pin] = frozenset()


class Editor:
    def __init__(
        self, client: Client, registry: Registry, source: reader.Source, checkout: Path, folder: str, cutoff: datetime
    ) -> None:
        """`folder` is the project's place in `checkout`. Releases after `cutoff` are never chosen."""
        self._client, self._registry, self._source = client, registry, source
        self._folder, self._cutoff = folder, cutoff
        self._locations = {document.file.name: location for location, document in source.manifests.items()}
        self._manifests = {location: document.value for location, document in source.manifests.items()}
        self.shared: Collection[str] = ()
        """Manifests to leave alone, because another lockfile or repository also answers for them."""
        self._template = client.box.folder("relock")
        self._copy_companions(checkout)

    @property
    def original_files(self) -> dict[str, bytes]:
        documents = (self._source.lock, *self._source.manifests.values())
        return {document.file.name: document.file.encode(document.file.text) for document in documents}

    @cached_property
    def _unasked(self) -> Object:
        return self._relock(self._source.lock.value, self._manifests, *_INSTALL)

    def untouched(self) -> Tree:
        return self._tree(self._source.lock.value, self._unasked, self._manifests, frozenset())

    def apply(
        self, tree: Tree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> Tree:
        """Bumps apply in order, so a parent's must come before its child's."""
        manifests = dict(tree.manifests)
        for edit in edits:
            location = self._locations[edit.file]
            manifests[location] = _with(manifests[location], edit.path, edit.value)
        draft = Draft(tree.entries, manifests, self._registry.lock_entry)
        for bump in bumps:
            draft.bump(bump)
        draft.follow(follow)
        draft.deduplicate()
        result = self._complete(draft, manifests, background)
        if unread := [place for place, entry in result["packages"].items() if entry.get("version") == UNREAD]:
            raise Refused(f"npm did not list what {graph.slot_of(graph.container_of(unread[0]))} bundles")
        moved = tree.moved | {bump.old for bump in bumps}
        return self._tree(merge(self._source.lock.value, self._unasked, result, moved), result, manifests, moved)

    def reread(self, tree: Tree) -> Inventory:
        """What a scan finds in the bytes that would be committed."""
        name = self._source.lock.file.name
        return graph.build(name, lockfile.entries(lockfile.load(decode(name, tree.files[name]))), tree.manifests)

    @property
    def predates_overrides(self) -> bool:
        return "packages" not in self._source.lock.value

    def raise_range(self, tree: Tree, edge: Edge, version: str) -> list[Edit]:
        """Makes one of the project's own manifests ask for `version`, and any override that repeats it."""
        if edge.parent not in tree.manifests or self._file(edge.parent) in self.shared:
            return []
        section = next(section for section, kind in specs.SECTIONS.items() if kind == edge.kind)
        spec = tree.manifests[edge.parent][section][edge.slot]
        raised = semver.raised(edge.declared, version)
        if edge.kind == "peer" and semver.line(version) != semver.line(self._locked(tree, edge)):
            raised = f"{edge.declared} || {raised}"  # a peer range says what consumers may use
        edits = [Edit(self._file(edge.parent), (section, edge.slot), specs.with_range(spec, raised))]
        return edits + (self._raise_override(tree, edge, version) if edge.override else [])

    def override(self, tree: Tree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """Forces `version` on one dependent or, if not `by_parent`, on all that ask for the same range."""
        if edge.override and by_parent:
            return self._raise_override(tree, edge, version)
        inventory = tree.inventory
        parent = inventory.packages[edge.parent]
        spec = next(s for slot, _, s in graph.requirements(tree.entries[edge.parent], False) if slot == edge.slot)
        # A rule under a parent reaches everything below every version of that parent.
        namesakes = [p.location for p in inventory.packages.values() if p.name == parent.name]
        reached = {
            e.declared
            for place in inventory.below(namesakes)
            for e in inventory.edges_out[place]
            if e.slot == edge.slot
        }
        key = edge.slot if by_parent and reached == {edge.declared} else f"{edge.slot}@{edge.declared}"
        path = ("overrides", graph.slot_of(edge.parent), key) if by_parent else ("overrides", key)
        return [Edit(self._file(""), path, specs.with_range(spec, f"^{version}"))]

    def _raise_override(self, tree: Tree, edge: Edge, version: str) -> list[Edit]:
        root = tree.manifests[""]
        value = next(rule.value for rule in specs.overrides(root["overrides"]) if rule.path == edge.override)
        if not value.startswith("$"):
            raised = specs.with_range(value, semver.raised(edge.spec, version))
            return [Edit(self._file(""), ("overrides", *edge.override), raised)]
        return [
            Edit(self._file(""), (section, value[1:]), specs.with_range(spec, semver.raised(edge.spec, version)))
            for section in specs.SECTIONS
            if (spec := graph.table(root, section).get(value[1:])) and specs.range_of(spec) == edge.spec
        ]

    def _file(self, location: str) -> str:
        return self._source.manifests[location].file.name

    @staticmethod
    def _locked(tree: Tree, edge: Edge) -> str:
        return tree.inventory.packages[edge.child].version if edge.child else ""

    def _tree(self, lock: Object, npms: Object, manifests: Mapping[str, Object], moved: frozenset[Pin]) -> Tree:
        entries = lockfile.entries(lock)
        if "packages" not in lock:  # version 1 leaves out peers and engines, which npm has looked up
            full = npms["packages"]
            entries = {
                place: entry for place, entry in entries.items() if place not in self._unasked["packages"]
            } | full
        else:  # npm needs the URLs that the user's form may leave out
            entries = {place: {**npms["packages"].get(place, {}), **entry} for place, entry in entries.items()}
        files = self.original_files
        for document, value in [
            (self._source.lock, lock),
            *((self._source.manifests[at], manifests[at]) for at in manifests),
        ]:
            if value != document.value:
                files[document.file.name] = jsontext.rewrite(document.file, value)
        return Tree(files, graph.build(self._source.lock.file.name, entries, manifests), entries, manifests, moved)

    def _complete(self, draft: Draft, manifests: Mapping[str, Object], background: bool) -> Object:
        nudged = nudge.is_needed(draft.entries)
        entries, shown = (
            nudge.add(draft.entries, manifests, draft.disturbed()) if nudged else (draft.entries, manifests)
        )
        command = [*(nudge.COMMAND if nudged else _INSTALL), f"--before={self._cutoff.isoformat()}"]
        result = self._relock(
            {"lockfileVersion": 3, "requires": True, "packages": entries}, shown, *command, background=background
        )
        if nudged:
            nudge.remove(result, manifests[""])
        return result

    def _relock(self, lock: Object, manifests: Mapping[str, Object], *command: str, background: bool = False) -> Object:
        if "packages" in lock:
            # npm prunes orphans and recomputes `dev` flags only if the root entry disagrees with package.json.
            lock = lock | {"packages": lock["packages"] | {"": {"dependencies": {"codegenie-relock": "*"}}}}
        with self._client.box.view() as view:
            shutil.copytree(self._template, view.tree, dirs_exist_ok=True)
            project = view.tree / self._folder
            for location, manifest in manifests.items():
                (project / location).mkdir(parents=True, exist_ok=True)
                (project / location / reader.MANIFEST).write_text(json.dumps(manifest))
            path = project / posixpath.basename(self._source.lock.file.name)
            path.write_text(json.dumps(lock))
            form = ["--package-lock-only", "--lockfile-version=2", "--omit-lockfile-registry-resolved=false"]
            run = self._client.download(view, self._folder, [*command, *form], background)
            written = read_left_behind(path, MAX_BYTES)
        if not run.ok or written is None:
            hints = self._client.grants.hints(run, self._client.box.isolated) if run.denied or run.stopped else []
            raise Refused("\n".join([*hints, run.output.strip()]))
        return lockfile.without_extraneous(json.loads(written))

    def _copy_companions(self, checkout: Path) -> None:
        """Besides manifests, resolving reads .npmrc and local archives."""
        entries = lockfile.entries(self._source.lock.value)
        names = [
            ".npmrc",
            *(posixpath.join(place, reader.MANIFEST) for place in entries if not graph.is_installed(place)),
        ]
        names += [url[5:] for entry in entries.values() if (url := str(entry.get("resolved"))).startswith("file:")]
        for name in names:
            relative = posixpath.normpath(posixpath.join(self._folder, name))
            path = (checkout / relative).resolve()
            if path.is_relative_to(checkout) and not relative.startswith(("../", "/")) and path.is_file():
                (self._template / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, self._template / relative)


def _with(table: Object, path: tuple[str, ...], value: str) -> Object:
    """In `overrides`, a package that has rules below it keeps its own version under the key `.`."""
    changed = copy.copy(table)
    key, old = path[0], table.get(path[0])
    if len(path) > 1:
        changed[key] = _with({".": old} if isinstance(old, str) else old or {}, path[1:], value)
    else:
        changed[key] = old | {".": value} if isinstance(old, dict) else value
    return changed
