"""Changes an npm project's manifests and lockfile. npm has the last word on the lockfile."""

import json
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.downloads import mirrored, with_readable_hashes, with_urls
from codegenie.ecosystems.javascript.manifests import MANIFEST, raised, runtime_notes, table, with_value
from codegenie.ecosystems.javascript.npm import graph, lockfile, nudge, reader
from codegenie.ecosystems.javascript.npm.draft import UNREAD, Draft
from codegenie.ecosystems.javascript.npm.merge import mended, merge
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Refused, TooNew
from codegenie.ecosystems.project import Follow, Mend, Tree, WorkArea
from codegenie.sandbox.job import Run, View
from codegenie.text import jsontext
from codegenie.text.jsontext import Object
from codegenie.text.textfile import decode

_INSTALL = ("install", "--save")
_REJECTED = re.compile(r"ERESOLVE|EUSAGE|EBADPLATFORM|from lock file|lock file's|Could not resolve dependency")


@dataclass(frozen=True, eq=False)
class NpmTree(Tree):
    entries: graph.Entries
    manifests: Mapping[str, Object]
    moved: frozenset[Pin] = frozenset()


def in_new_form(entries: graph.Entries) -> Object:
    """They are sorted, since npm loses track of what lies beside an entry that comes before its holder."""
    return {"lockfileVersion": 3, "requires": True, "packages": dict(sorted(entries.items()))}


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

    @cached_property
    def _has_no_peers(self) -> bool:
        """Whether the lockfile lacks a peer because npm 6 locked none. A later npm would add it with any change."""
        entries = self._plain_relock["packages"]
        if "packages" in self._source.lock.value or any(entry.get("peer") for entry in entries.values()):
            return False
        return any(
            graph.resolve(entries, place, slot) is None and not table(entry, "peerDependenciesMeta").get(slot)
            for place, entry in entries.items()
            for slot in table(entry, "peerDependencies")
        )

    def untouched(self) -> NpmTree:
        return self._tree(self._source.lock.value, self._plain_relock, self._source.values, frozenset())

    def apply(
        self, tree: NpmTree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> NpmTree:
        manifests = self._edited(tree, edits)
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

    def raise_runtime(self, tree: NpmTree, version: str) -> list[Edit]:
        own = {self._file(at): value for at, value in tree.manifests.items() if self._file(at) not in self._area.shared}
        return runtime_notes(own, version)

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

    def mend(self, complaint: str, follow: Follow) -> Mend | None:
        """Prefers a flag with which npm installs what is locked, and otherwise relocks with nothing asked."""
        lock, values = self._source.lock, self._source.values
        if "EINTEGRITY" in complaint:
            text = with_readable_hashes(self._source, self._registry)
            return Mend({lock.file.name: lock.file.encode(text)}) if text != lock.file.text else None
        if complaint and not _REJECTED.search(complaint):
            return None
        # With --legacy-peer-deps, npm would leave out the packages that are locked only as peers.
        has_peers = any(entry.get("peer") for entry in self._source.entries.values())
        choices = [[], ["--force"] if has_peers else ["--legacy-peer-deps"], ["--force"]]
        for flags in choices[1:] if complaint else []:
            if self._accepts(lock.value, flags):
                return Mend(install=" ".join(["npm ci", *flags]))
        # A lockfile of npm 6 has no peers, and is to get none.
        for flags in choices if "packages" in lock.value else choices[1:]:
            with suppress(Refused):
                result = self._relock(
                    lock.value, values, *_INSTALL, f"--before={self._area.cutoff.isoformat()}", *flags
                )
                if self._accepts(value := mended(lock.value, result), flags):
                    files = {lock.file.name: jsontext.rewrite(lock.file, value)} if value != lock.value else {}
                    return Mend(files, " ".join(["npm ci", *flags]) if flags else None)
        raise Refused(f"npm cannot bring {lock.file.name} in step with its manifests")

    def dry_run(self, files: Mapping[str, bytes], flags: Sequence[str] = ()) -> Run:
        """Whether `npm ci` accepts a project with these files."""
        with self._scratch(files) as view:
            return self._client.download(view, self._folder, ["ci", "--dry-run", *flags])

    def _accepts(self, lock: Object, flags: Sequence[str]) -> bool:
        return self.dry_run(self._for_npm(lock, self._source.values), flags).ok

    def _edited(self, tree: NpmTree, edits: Sequence[Edit]) -> dict[str, Object]:
        manifests = dict(tree.manifests)
        for edit in edits:
            location = self._locations[edit.file]
            manifests[location] = with_value(manifests[location], edit.path, edit.value)
        return manifests

    def _with_manifests(self, manifests: Mapping[str, Object]) -> dict[str, bytes]:
        own = ((self._source.manifests[location], value) for location, value in manifests.items())
        changed = {old.file.name: jsontext.rewrite(old.file, value) for old, value in own if value != old.value}
        return self.original_files | changed

    def _file(self, location: str) -> str:
        return self._source.manifests[location].file.name

    def _tree(self, lock: Object, relocked: Object, manifests: Mapping[str, Object], moved: frozenset[Pin]) -> NpmTree:
        entries = lockfile.entries(lock)
        if "packages" not in lock:  # version 1 leaves out peers and engines, which npm has looked up
            known = self._plain_relock["packages"]
            entries = {place: entry for place, entry in entries.items() if place not in known} | relocked["packages"]
        else:  # npm needs the URLs that the user's form may leave out
            entries = {place: {**relocked["packages"].get(place, {}), **entry} for place, entry in entries.items()}
        files, original = self._with_manifests(manifests), self._source.lock
        if lock != original.value:
            files[original.file.name] = jsontext.rewrite(original.file, lock)
        return NpmTree(files, graph.build(self._source.lock.file.name, entries, manifests), entries, manifests, moved)

    def _complete(self, draft: Draft, manifests: Mapping[str, Object], background: bool) -> Object:
        command = [*_INSTALL]
        entries, shown = draft.entries, manifests
        if nudged := nudge.is_needed(entries):
            command = [*nudge.COMMAND]
            entries, shown = nudge.add(entries, manifests, draft.disturbed())
        if self._has_no_peers:
            command.append("--legacy-peer-deps")
        lock = in_new_form(entries)
        result = self._relock(lock, shown, *command, f"--before={self._area.cutoff.isoformat()}", background=background)
        if nudged:
            nudge.remove(result, manifests[""])
        return result

    def _relock(self, lock: Object, manifests: Mapping[str, Object], *command: str, background: bool = False) -> Object:
        if "packages" in lock:
            # npm prunes orphans and recomputes `dev` flags only if the root entry disagrees with package.json.
            lock = lock | {"packages": lock["packages"] | {"": {"dependencies": {"codegenie-relock": "*"}}}}
        with self._scratch(self._for_npm(lock, manifests)) as view:
            name = self._source.lock.file.name
            form = ["--package-lock-only", "--lockfile-version=2", "--omit-lockfile-registry-resolved=false"]
            run = self._client.download(view, self._folder, [*command, *form], background)
            if not run.ok and re.search(r"with a date before|code ENOVERSIONS", run.output):
                raise TooNew(self._area.refusal(run))
            return lockfile.without_extraneous(json.loads(self._area.relocked(view, name, run).readable))

    @contextmanager
    def _scratch(self, files: Mapping[str, bytes]) -> Iterator[View]:
        with self._client.box.view() as view:
            shutil.copytree(self._template, view.tree, dirs_exist_ok=True)
            for name, data in files.items():
                self._area.write(view.tree, name, data)
            yield view

    def _for_npm(self, lock: Object, manifests: Mapping[str, Object]) -> dict[str, bytes]:
        """npm opens the archives of an old lockfile's packages, and of those that bundle others."""
        files = {
            posixpath.normpath(posixpath.join(self._source.folder, location, MANIFEST)): json.dumps(manifest).encode()
            for location, manifest in manifests.items()
        }
        return files | {self._source.lock.file.name: with_urls(json.dumps(lock), self._mirrored).encode()}

    @cached_property
    def _mirrored(self) -> dict[str, str]:
        return mirrored(self._source.downloads(), self._registry)

    def _companions(self) -> list[str]:
        """The files that resolving reads besides the manifests: .npmrc and local archives."""
        entries = self._source.entries
        names = [".npmrc", *(posixpath.join(place, MANIFEST) for place in entries if not graph.is_installed(place))]
        names += [url[5:] for entry in entries.values() if (url := str(entry.get("resolved"))).startswith("file:")]
        return [posixpath.join(self._source.folder, name) for name in names]
