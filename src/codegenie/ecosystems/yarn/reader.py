"""Builds the graph of a yarn project."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property
from urllib.parse import unquote

from msgspec import structs

from codegenie import semver
from codegenie.ecosystems.documents import Document, Unreadable, document, required
from codegenie.ecosystems.files import Files
from codegenie.ecosystems.model import Edge, Lines, Package, Pin, Unchecked
from codegenie.ecosystems.node import manifests, specs
from codegenie.ecosystems.node.manifests import table
from codegenie.ecosystems.node.source import PATCHED, Describe, Rule, Source, from_registry, peer_edges, plain
from codegenie.ecosystems.yarn import lockfile
from codegenie.jsontext import Object

_SEGMENT = re.compile(r"(?:@[^/]+/)?[^/@]+(?:@(?:npm:@[^/]+/)?[^/]*)?")
_BUILT_IN_PATCH = re.compile(r"@patch:.*#(?:~|optional!)?builtin<[^&]*?(?:::|$)")
_ARCHIVE = re.compile(r"\.(tgz|tar|tar\.gz)($|[#:])")


def load(files: Files, path: str) -> "Yarn":
    return Yarn(files, required(files, path, lockfile.load))


def is_built_in_patch(key: str) -> bool:
    """yarn patches a few packages by itself, and then locks them both with and without the patch."""
    return bool(_BUILT_IN_PATCH.search(key))


class Yarn(Source):
    manager = "yarn"

    def __init__(self, files: Files, lock: Document) -> None:
        super().__init__(files, lock)
        self.berry = lockfile.METADATA in lock.value
        self.entries = {k: e for k, e in lock.value.items() if k != lockfile.METADATA and not is_built_in_patch(k)}
        if self.berry:
            from codegenie import yamltext

            try:
                self.settings = document(files, posixpath.join(self.folder, ".yarnrc.yml"), yamltext.load)
            except Unreadable as error:
                self.problems.append(error.unchecked)
        locked = (_workspace(entry) for entry in self.entries.values())
        self.add_workspaces(manifests.workspace_patterns(self.root), filter(None, locked))

    def descriptor(self, slot: str, spec: str) -> str:
        bare = self.berry and specs.is_registry(spec)
        return f"{slot}@{'npm:' * bare}{spec or '*' * self.berry}"

    def descriptor_of(self, parent: Package, edge: Edge) -> str:
        """The one under which the lockfile has this edge's package. Classic keeps what an override replaced."""
        entry = self.catalog_entry(edge.slot, edge.written)
        written = entry.value if entry else edge.written
        rule = self.rule_for(parent, edge.slot, written) if self.berry else None
        return self.descriptor(edge.slot, rule.value if rule else written)

    def rule_for(self, parent: Package, slot: str, written: str) -> Rule | None:
        for (*above, own), rule in self._resolutions.get(slot, ()):
            parent_name, parent_version = specs.split_name(above[-1]) if above else ("**", "")
            if self.berry:
                applies = (
                    "**" not in above
                    and plain(specs.split_name(own)[1]) in ("", plain(written))
                    and plain(parent_version) in ("", parent.version)
                )
            else:  # the root's own dependencies are exempt
                applies = bool(parent.location)
            if applies and parent_name in ("*", "**", parent.name):
                return rule
        return None

    @cached_property
    def _resolutions(self) -> dict[str, list[tuple[list[str], Rule]]]:
        found = defaultdict(list)
        for key, value in table(self.root, "resolutions").items():
            if segments := _SEGMENT.findall(key):
                rule = Rule((self.manifests[""].file.name, "resolutions", key), value)
                found[specs.split_name(segments[-1])[0]].append((segments, rule))
        return found

    def graph(self, describe: Describe) -> tuple[dict[str, Package], list[Edge], list[Unchecked]]:
        packages = {location: self.local(location) for location in ("", *self.manifests)}
        by_name = {package.name: package for package in packages.values()}
        located: dict[str, str] = {}
        entries, unchecked = {}, []
        for key, entry in self.entries.items():
            package, address = self.package(key, entry, describe)
            if package.location not in packages or package.frozen:
                packages[package.location] = package
            if package.source == "other":
                unchecked.append(Unchecked(self.lock.file.name, package.name, manifests.elsewhere(address)))
            entries[package.location] = entry
            located |= {descriptor.partition("::")[0]: package.location for descriptor in lockfile.descriptors(key)}
        edges = []
        for location, package in packages.items():
            own = location in self.manifests
            wanted = self.manifests[location].value if own else entries.get(location, {})
            optional = wanted.get("dependenciesMeta")
            for slot, kind, written in manifests.requirements(wanted, local=own):
                if kind == "peer":
                    continue
                meta = table(optional, slot) if isinstance(optional, dict) else {}
                edge = self.edge(package, None, slot, "optional" if meta.get("optional") else kind, written)
                child = located.get(self.descriptor_of(package, edge).partition("::")[0])
                if child is None and not edge.override:
                    child = located.get(self.descriptor(slot, written))
                if child is None and slot in by_name and semver.accepts(edge.spec, by_name[slot].version):
                    child = by_name[slot].location
                if child is not None and edge.override and not semver.accepts(edge.spec, packages[child].version):
                    # A path in a resolution reaches fewer edges than its last two names say.
                    edge = (
                        structs.replace(edge, spec=edge.declared, override=())
                        if "**/" in edge.override[-1] and self._unreached(edge, located)
                        else edge
                    )
                edges.append(structs.replace(edge, child=child))

        def peers(location: str) -> Object:
            registry = packages[location].source == "registry" and not self.berry
            return table(
                describe(packages[location].pin) if registry else entries.get(location, {}), "peerDependencies"
            )

        return packages, edges + list(peer_edges(edges, peers)), unchecked

    def _unreached(self, edge: Edge, located: dict[str, str]) -> bool:
        return self.descriptor(edge.slot, table(self.root, "resolutions")[edge.override[-1]]) in located

    def package(self, key: str, entry: Object, describe: Describe = lambda pin: {}) -> tuple[Package, str]:
        """Also gives where it comes from."""
        if (folder := _workspace(entry)) is not None:
            return self.local(folder), ""
        version = entry["version"]
        if self.berry:
            name, address = specs.split_name(entry["resolution"])
            origin = unquote(specs.split_name(address[6:].partition("#")[0])[1]) if address[:6] == "patch:" else address
            registry, frozen = origin.startswith(("npm:", "patch:")), PATCHED if origin != address else None
        else:
            asked = [specs.split_name(descriptor) for descriptor in lockfile.descriptors(key)]
            name = next((specs.real_name(slot, spec) for slot, spec in asked if spec.startswith("npm:")), asked[0][0])
            foreign = [spec for _, spec in asked if not specs.is_registry(specs.range_of(spec))]
            address, frozen = str(entry.get("resolved") or next(iter(foreign), "")), None
            # A resolution can send a download's dependents to the registry, and the other way round.
            conventional = f"/-/{name.rpartition('/')[2]}-{version}.tgz" in address and len(foreign) < len(asked)
            registry = conventional or (not foreign and not address.startswith("git"))
            address = f"file:{address}" if foreign and foreign[0].startswith((".", "/", "file:")) else address
        if registry and semver.parse(version):
            return from_registry(Pin(name, version), describe, frozen=frozen), address
        folder_like = address.startswith(("file:", "link:", "portal:")) and not _ARCHIVE.search(address)
        return Package(f"{name}@{address}", name, version, "local" if folder_like else "other"), address * (
            not registry
        )

    def lines(self) -> Lines:
        starts, found = lockfile.key_lines(self.lock.file.text), {}
        for key, entry in reversed(self.entries.items()):
            found[self.lock.file.name, self.package(key, entry)[0].pin] = starts.get(lockfile.descriptors(key)[0], 1)
        return found


def _workspace(entry: Object) -> str | None:
    address = specs.split_name(str(entry.get("resolution", "")))[1]
    return posixpath.normpath(address[10:]).removesuffix(".") if address.startswith("workspace:") else None
