"""Changes an npm project's manifests and lockfile. npm has the last word on the lockfile."""

import json
import posixpath
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.manifests import MANIFEST, raised, table, with_value
from codegenie.ecosystems.javascript.npm import graph, lockfile, nudge, reader
from codegenie.ecosystems.javascript.npm.draft import UNREAD, Draft
from codegenie.ecosystems.javascript.npm.merge import merge
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Refused, TooNew
from codegenie.ecosystems.project import Follow, Tree, WorkArea
from codegenie.text import jsontext
from codegenie.text.jsontext import Object
from codegenie.text.textfile import decode

_INSTALL = ("install", "--save")


@dataclass(frozen=True, eq=False)
class NpmTree(Tree):
    entries: graph.Entries
    manifests: Mapping[str, Object]
    moved: frozenset[Pin] = frozenset()


class NpmResolver:
    def __init__(self, area: WorkArea, client: NodeClient, registry: NpmRegistry, source: reader.ParsedNpm) -> None:
        self._area, self._client, self._registry, self._source = area, client, registry, source
        self._folder = area.place(source.folder)
        self._locations = {document.file.name: location for location, document in source.manifests.items()}
        self._template = client.box.folder("relock")
        area.copy(self._template, self._companions())

    @property
    def original_files(self) -> dict[str, bytes]:
        return {document.file.name: document.data for document in self._source.documents}

    @cached_property
    def _plain_relock(self) -> Object:
        """The lockfile as npm writes it when it is asked for no change."""
        return self._relock(self._source.lock.value, self._source.values, *_INSTALL)

    def untouched(self) -> NpmTree:
        return self._tree(self._source.lock.value, self._plain_relock, self._source.values, frozenset())

    def apply(
        self, tree: NpmTree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> NpmTree:
        manifests = dict(tree.manifests)
        for edit in edits:
            location = self._locations[edit.file]
            manifests[location] = with_value(manifests[location], edit.path, edit.value)
        draft = Draft(tree.entries, manifests, self._registry.lock_entry)
        for bump in bumps:
            draft.bump(bump)
        draft.follow(follow)
        draft.deduplicate()
        result = self._complete(draft, manifests, background)
        if unread := [place for place, entry in result["packages"].items() if entry.get("version") == UNREAD]:
            raise Refused(f"npm did not list what {graph.slot_of(graph.container_of(unread[0]))} bundles")
        moved = tree.moved | {bump.old for bump in bumps}
        return self._tree(merge(self._source.lock.value, self._plain_relock, result, moved), result, manifests, moved)

    def reread(self, tree: NpmTree) -> Inventory:
        name = self._source.lock.file.name
        return graph.build(name, lockfile.entries(lockfile.load(decode(name, tree.files[name]))), tree.manifests)

    def raise_range(self, tree: NpmTree, edge: Edge, version: str) -> list[Edit]:
        """Also raises any override that repeats the range."""
        if edge.parent not in tree.manifests or self._file(edge.parent) in self._area.shared:
            return []
        edits = [raised(self._file(edge.parent), tree.inventory, edge, version)]
        return edits + (self._raise_override(tree, edge, version) if edge.override else [])

    def override(self, tree: NpmTree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """Forces `version` on one dependent or, if not `by_parent`, on all that ask for the same range."""
        if edge.override and by_parent:
            return self._raise_override(tree, edge, version)
        inventory = tree.inventory
        parent = inventory.packages[edge.parent]
        # A rule under a parent reaches everything below every version of that parent.
        namesakes = [p.location for p in inventory.packages.values() if p.name == parent.name]
        below = (other for place in inventory.below(namesakes) for other in inventory.edges_out[place])
        reached = {other.declared for other in below if other.slot == edge.slot}
        key = edge.slot if by_parent and reached == {edge.declared} else f"{edge.slot}@{edge.declared}"
        path = ("overrides", graph.slot_of(edge.parent), key) if by_parent else ("overrides", key)
        return [Edit(self._file(""), path, specs.with_range(edge.written, f"^{version}"), version)]

    def _raise_override(self, tree: NpmTree, edge: Edge, version: str) -> list[Edit]:
        root = tree.manifests[""]
        value = next(rule.value for rule in specs.overrides(root["overrides"]) if rule.path == edge.override)
        wanted = semver.raised(edge.spec, version)
        if not value.startswith("$"):
            return [Edit(self._file(""), ("overrides", *edge.override), specs.with_range(value, wanted), version)]
        return [
            Edit(self._file(""), (section, value[1:]), specs.with_range(spec, wanted), version)
            for section in specs.SECTIONS
            if (spec := table(root, section).get(value[1:])) and specs.range_of(spec) == edge.spec
        ]

    def _file(self, location: str) -> str:
        return self._source.manifests[location].file.name

    def _tree(self, lock: Object, relocked: Object, manifests: Mapping[str, Object], moved: frozenset[Pin]) -> NpmTree:
        entries = lockfile.entries(lock)
        if "packages" not in lock:  # version 1 leaves out peers and engines, which npm has looked up
            known = self._plain_relock["packages"]
            entries = {place: entry for place, entry in entries.items() if place not in known} | relocked["packages"]
        else:  # npm needs the URLs that the user's form may leave out
            entries = {place: {**relocked["packages"].get(place, {}), **entry} for place, entry in entries.items()}
        files = self.original_files
        own = [(self._source.manifests[location], value) for location, value in manifests.items()]
        for document, value in [(self._source.lock, lock), *own]:
            if value != document.value:
                files[document.file.name] = jsontext.rewrite(document.file, value)
        return NpmTree(files, graph.build(self._source.lock.file.name, entries, manifests), entries, manifests, moved)

    def _complete(self, draft: Draft, manifests: Mapping[str, Object], background: bool) -> Object:
        command = [*_INSTALL]
        entries, shown = draft.entries, manifests
        if nudged := nudge.is_needed(entries):
            command = [*nudge.COMMAND]
            entries, shown = nudge.add(entries, manifests, draft.disturbed())
        lock = {"lockfileVersion": 3, "requires": True, "packages": entries}
        result = self._relock(lock, shown, *command, f"--before={self._area.cutoff.isoformat()}", background=background)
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
                (project / location / MANIFEST).write_text(json.dumps(manifest))
            name = self._source.lock.file.name
            self._area.write(view.tree, name, json.dumps(lock).encode())
            form = ["--package-lock-only", "--lockfile-version=2", "--omit-lockfile-registry-resolved=false"]
            run = self._client.download(view, self._folder, [*command, *form], background)
            if not run.ok and re.search(r"with a date before|code ENOVERSIONS", run.output):
                raise TooNew(self._area.refusal(run))
            return lockfile.without_extraneous(json.loads(self._area.relocked(view, name, run).readable))

    def _companions(self) -> list[str]:
        """The files that resolving reads besides the manifests: .npmrc and local archives."""
        entries = self._source.entries
        names = [".npmrc", *(posixpath.join(place, MANIFEST) for place in entries if not graph.is_installed(place))]
        names += [url[5:] for entry in entries.values() if (url := str(entry.get("resolved"))).startswith("file:")]
        return [posixpath.join(self._source.folder, name) for name in names]
