"""Builds the graph of a yarn project."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from urllib.parse import unquote

from msgspec import structs

from codegenie.ecosystems.documents import required
from codegenie.ecosystems.javascript import manifests, semver, specs
from codegenie.ecosystems.javascript.manifests import table
from codegenie.ecosystems.javascript.source import (
    PATCHED,
    Describe,
    Download,
    ParsedProject,
    RangeRule,
    from_registry,
    without_protocol,
)
from codegenie.ecosystems.javascript.yarn import lockfile
from codegenie.ecosystems.model import Edge, Lines, Package, Pin
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested
from codegenie.text.jsontext import Object

_SEGMENT = re.compile(r"(?:@[^/]+/)?[^/@]+(?:@(?:npm:@[^/]+/)?[^/]*)?")
# The key of one of yarn's own patches. Such a package is locked both with and without the patch.
_BUILT_IN_PATCH = re.compile(r"@patch:.*#(?:~|optional!)?builtin<[^&]*?(?:::|$)")
_ARCHIVE = re.compile(r"\.(tgz|tar|tar\.gz)($|[#:])")


class ParsedYarn(ParsedProject):
    manager = "yarn"

    def __init__(self, files: Files, path: str) -> None:
        lock = required(files, path, lockfile.load)
        self.berry = lockfile.METADATA in lock.value
        super().__init__(files, lock, ".yarnrc.yml" if self.berry else None)
        self.entries = {k: e for k, e in lock.value.items() if k != lockfile.METADATA and not _BUILT_IN_PATCH.search(k)}
        locked = (_workspace(entry) for entry in self.entries.values())
        self.add_workspaces(manifests.workspace_patterns(self.root), filter(None, locked))
        self._by_name = {package.name: package for package in map(self.local, ("", *self.manifests))}

    def descriptor(self, slot: str, spec: str) -> str:
        return f"{slot}@npm:{spec or '*'}" if self.berry and specs.is_registry(spec) else f"{slot}@{spec}"

    def descriptors(self, key: str) -> list[str]:
        """A key's descriptors, each with its protocol, which early berry leaves out where a package is also patched."""
        return [self.descriptor(*specs.split_name(descriptor)) for descriptor in lockfile.descriptors(key)]

    @property
    def berry_format(self) -> int:
        return int(self.lock.value[lockfile.METADATA]["version"])

    def descriptor_of(self, parent: Package, edge: Edge) -> str:
        """The descriptor under which the lockfile has an edge's package. Classic keeps what an override replaced."""
        written = self.asked_range(edge.slot, edge.written)
        rule = self.rule_for(parent, edge.slot, written) if self.berry else None
        return self.descriptor(edge.slot, rule.value if rule else written)

    def rule_for(self, parent: Package, slot: str, written: str) -> RangeRule | None:
        for (*above, own), rule in self._resolutions.get(slot, ()):
            parent_name, parent_version = specs.split_name(above[-1]) if above else ("**", "")
            if self.berry:
                applies = (
                    "**" not in above
                    and without_protocol(specs.split_name(own)[1]) in ("", without_protocol(written))
                    and without_protocol(parent_version) in ("", parent.version)
                )
            else:  # the root's own dependencies are exempt
                applies = bool(parent.location)
            if applies and parent_name in ("*", "**", parent.name):
                return rule
        return None

    @cached_property
    def _resolutions(self) -> dict[str, list[tuple[list[str], RangeRule]]]:
        found = defaultdict(list)
        for key, value in table(self.root, "resolutions").items():
            if segments := _SEGMENT.findall(key):
                rule = RangeRule((self.manifests[""].file.name, "resolutions", key), value)
                found[specs.split_name(segments[-1])[0]].append((segments, rule))
        return found

    def graph(self, describe: Describe) -> tuple[dict[str, Package], list[Edge], list[Unchecked]]:
        packages = {location: self.local(location) for location in ("", *self.manifests)}
        located: dict[str, str] = {}
        entries, unchecked = {}, []
        for key, entry in self.entries.items():
            package, address = self.package(key, entry, describe)
            if package.location not in packages or package.frozen:
                packages[package.location] = package
            if package.source == "other":
                unchecked.append(Unchecked(self.lock.file.name, package.name, manifests.elsewhere(address)))
            entries[package.location] = entry
            located |= {descriptor.partition("::")[0]: package.location for descriptor in self.descriptors(key)}
        edges = []
        for location, package in packages.items():
            own = location in self.manifests
            wanted = self.manifests[location].value if own else entries.get(location, {})
            for slot, kind, written in manifests.requirements(wanted, local=own):
                if kind == "peer":
                    continue
                meta = table(wanted, "dependenciesMeta", slot)
                edge = self.edge(package, None, slot, "optional" if meta.get("optional") else kind, written)
                edges.append(self._linked(package, edge, located, packages))
        unchecked += self._missing_entries(packages, edges, located)

        def peers(location: str) -> Object:
            registry = packages[location].source == "registry" and not self.berry
            manifest = describe(packages[location].pin) if registry else entries.get(location, {})
            return table(manifest, "peerDependencies")

        return packages, edges + list(_peer_edges(edges, peers)), unchecked

    def _linked(self, parent: Package, edge: Edge, located: dict[str, str], packages: dict[str, Package]) -> Edge:
        child = located.get(self.descriptor_of(parent, edge).partition("::")[0])
        if child is None and not edge.override:
            child = located.get(self.descriptor(edge.slot, edge.written))
        if child is None and (member := self._by_name.get(edge.slot)) and semver.accepts(edge.spec, member.version):
            child = member.location
        if child is not None and edge.override and not semver.accepts(edge.spec, packages[child].version):
            # A path in a resolution reaches fewer edges than its last two names say.
            key = edge.override[-1]
            if "**/" in key and self.descriptor(edge.slot, table(self.root, "resolutions")[key]) in located:
                edge = structs.replace(edge, spec=edge.declared, override=())
        return structs.replace(edge, child=child)

    def _missing_entries(
        self, packages: dict[str, Package], edges: list[Edge], located: Iterable[str]
    ) -> list[Unchecked]:
        """Reports a dependency with no entry. A lockfile that is cut off between two entries still parses."""
        name, names = self.lock.file.name, {*self._by_name, *(specs.split_name(each)[0] for each in located)}
        for edge in edges:
            parent = packages[edge.parent]
            if parent.source == "registry" and edge.kind == "prod" and not edge.override and edge.slot not in names:
                reason = f"{name} is incomplete ({parent.pin} needs {edge.slot}, which has no entry); "
                return [Unchecked(name, None, f"{reason}restore it, or run `yarn install`", unreadable=True)]
        return []

    def package(self, key: str, entry: Object, describe: Describe = lambda pin: {}) -> tuple[Package, str]:
        """The package of a lockfile's entry and, unless it is a registry's, the address that it comes from."""
        if (folder := _workspace(entry)) is not None:
            return self.local(folder), ""
        version = entry["version"]
        name, address, registry = _berry_origin(entry) if self.berry else _classic_origin(key, entry)
        if registry and semver.parse(version):
            frozen = PATCHED if address.startswith("patch:") else None
            return from_registry(Pin(name, version), describe, frozen=frozen), ""
        folder_like = address.startswith(("file:", "link:", "portal:")) and not _ARCHIVE.search(address)
        package = Package(f"{name}@{address}", name, version, "local" if folder_like else "other")
        return package, "" if registry else address

    def downloads(self) -> Iterator[Download]:
        for key, entry in self.entries.items():
            if (package := self.package(key, entry)[0]).source != "registry":
                continue
            if self.berry:
                url = unquote(entry["resolution"].partition("__archiveUrl=")[2].partition("&")[0])
                yield Download(package.pin, url, nested.text(entry, "checksum"))
            else:
                url, _, sha1 = nested.text(entry, "resolved").partition("#")
                yield Download(package.pin, url, nested.text(entry, "integrity") or sha1)

    def addresses(self) -> Iterator[str]:
        found = (self.package(key, entry) for key, entry in self.entries.items())
        return (address for package, address in found if package.source == "other")

    def lines(self) -> Lines:
        starts, found = lockfile.key_lines(self.lock.file.text), {}
        for key, entry in reversed(self.entries.items()):
            found[self.lock.file.name, self.package(key, entry)[0].pin] = starts.get(lockfile.descriptors(key)[0], 1)
        return found


def _berry_origin(entry: Object) -> tuple[str, str, bool]:
    """The real name, the address, and whether that is a registry's."""
    name, address = specs.split_name(entry["resolution"])
    origin = address
    if address.startswith("patch:"):
        origin = unquote(specs.split_name(address.removeprefix("patch:").partition("#")[0])[1])
    return name, address, origin.startswith(("npm:", "patch:"))


def _classic_origin(key: str, entry: Object) -> tuple[str, str, bool]:
    asked = [specs.split_name(descriptor) for descriptor in lockfile.descriptors(key)]
    name = next((specs.real_name(slot, spec) for slot, spec in asked if spec.startswith("npm:")), asked[0][0])
    foreign = [spec for _, spec in asked if not specs.is_registry(specs.range_of(spec))]
    address = str(entry.get("resolved") or next(iter(foreign), ""))
    # A resolution can send a download's dependents to the registry, and the other way round.
    conventional = f"/-/{name.rpartition('/')[2]}-{entry['version']}.tgz" in address and len(foreign) < len(asked)
    registry = conventional or (not foreign and not address.startswith("git"))
    if foreign and foreign[0].startswith((".", "/", "file:")):
        address = f"file:{address}"
    return name, address, registry


def _workspace(entry: Object) -> str | None:
    address = specs.split_name(str(entry.get("resolution", "")))[1]
    return posixpath.normpath(address[10:]).removesuffix(".") if address.startswith("workspace:") else None


def _peer_edges(edges: list[Edge], peers: Callable[[str], Object]) -> Iterator[Edge]:
    """The edges for peers, which yarn.lock leaves out. Each goes to what the dependents have under that name."""
    children = {(edge.parent, edge.slot): edge.child for edge in edges}
    for edge in edges:
        for slot, spec in peers(edge.child).items() if edge.child else ():
            if edge.child and (edge.child, slot) not in children and (peer := children.get((edge.parent, slot))):
                yield Edge(edge.child, peer, slot, "peer", without_protocol(spec), without_protocol(spec), (), spec)
