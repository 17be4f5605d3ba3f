"""Writes the chosen releases into a draft of yarn.lock, which yarn then checks, prunes and writes."""

import posixpath
import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from codegenie.ecosystems.javascript import specs
from codegenie.ecosystems.javascript.manifests import table
from codegenie.ecosystems.javascript.resolver import EdgeChoice, SteeredResolver
from codegenie.ecosystems.javascript.source import without_protocol
from codegenie.ecosystems.javascript.yarn import lockfile
from codegenie.ecosystems.javascript.yarn.client import Mirror
from codegenie.ecosystems.javascript.yarn.reader import ParsedYarn
from codegenie.ecosystems.model import Edge, Inventory, Pin
from codegenie.ecosystems.project import Follow, Mend, Tree
from codegenie.errors import Unavailable
from codegenie.text import nested
from codegenie.text.jsontext import Object
from codegenie.text.textfile import TextFile


class _YarnResolver(SteeredResolver[ParsedYarn]):
    rejection = "lockfile needs to be updated|YN0028"

    @abstractmethod
    def entry(self, pin: Pin) -> Object: ...

    def draft(self, edited: ParsedYarn, choices: Sequence[EdgeChoice]) -> Object:
        entries = {d: entry for key, entry in edited.lock.value.items() for d in lockfile.descriptors(key)}
        pins: dict[str, Pin] = {}
        locked: dict[Pin, Object] = {}
        for key, entry in edited.entries.items():
            pin = edited.package(key, entry)[0].pin
            for descriptor in edited.descriptors(key):
                pins[descriptor] = pin
                if specs.split_name(descriptor)[0] == pin.name and "@patch:" not in descriptor:
                    locked[pin] = entry
        chosen: dict[str, Pin] = {}
        for parent, edge, pin in choices:
            rule = edited.rule_for(parent, edge.slot, edge.written)
            named = [edited.descriptor_of(parent, edge), *([edited.descriptor(edge.slot, rule.value)] if rule else [])]
            for descriptor in named if edge.kind != "peer" else ():
                # A new release that asks for what is locked already gets that.
                if descriptor not in pins or parent.source == "local" or parent.pin in locked or edge.child:
                    chosen.setdefault(descriptor, pin)
        changed = {descriptor: pin for descriptor, pin in chosen.items() if pins.get(descriptor) != pin}
        patched = {d.partition("@patch:")[0] for d in entries if edited.berry and "@patch:" in d}
        for descriptor, pin in changed.items():
            entries[descriptor] = locked.get(pin) or self.entry(pin)
            slot, spec = specs.split_name(descriptor)
            if slot in patched and edited.berry_format < 6:  # early releases look for those without the protocol
                entries[f"{slot}@{without_protocol(spec)}"] = entries[descriptor]
        stale = tuple(f"{specs.split_name(descriptor)[0]}@patch:" for descriptor in changed)
        return {d: entry for d, entry in entries.items() if not (d.startswith(stale) and "builtin<" in d)}


@dataclass
class ClassicResolver(_YarnResolver):
    mirror: Mirror

    def relock(self, edited: ParsedYarn, choices: Sequence[EdgeChoice], background: bool) -> str:
        # yarn leaves a lockfile as it is unless there is something to prune.
        draft = lockfile.dump(self.draft(edited, choices) | {"codegenie-relock@0": {"version": "0.0.0"}})
        with self.scratch(edited) as view:
            self.area.write(view.tree, self.lockfile, self.mirror.served(draft).encode())
            for settings in view.tree.rglob(".yarnrc"):  # flags there, such as --frozen-lockfile, cannot be undone
                settings.write_bytes(re.sub(rb'(?m)^"?--.*', b"", settings.read_bytes()))
            # yarn 1 cannot lock without installing, but with Plug'n'Play it only fills its cache.
            return self.mirror.restored(self.resolve(view, ["install", "--pnp"], background), draft)

    def mend(self, complaint: str, follow: Follow) -> Mend | None:
        """yarn 1 alone refuses a package that is not made for this Node or platform."""
        flag = "--ignore-engines" if re.search(r'The engine "\w+" is incompatible', complaint) else None
        flag = (
            "--ignore-platform"
            if re.search(r'The (platform|CPU architecture) "\w+" is incompatible', complaint)
            else flag
        )
        return Mend(install=f"yarn install --frozen-lockfile {flag}") if flag else super().mend(complaint, follow)

    def entry(self, pin: Pin) -> Object:
        entry, dist = self.registry.lock_entry(pin), table(self.registry.known(pin), "dist")
        resolved = self.mirror.in_own_form(entry.get("resolved", ""))
        kept = {k: v for k, v in entry.items() if k in ("integrity", "dependencies", "optionalDependencies")}
        return {"version": pin.version, "resolved": f"{resolved}#{dist.get('shasum', '')}".rstrip("#"), **kept}

    def worth_describing(self, inventory: Inventory) -> Iterable[Pin]:
        """The project's own dependencies, among which peers matter. The lockfile leaves peers out."""
        direct = (e.child for e in inventory.edges if e.child and inventory.packages[e.parent].source == "local")
        return {package.pin for package in map(inventory.packages.__getitem__, direct) if package.source == "registry"}

    def new_override(self, tree: Tree, edge: Edge) -> tuple[str, ...] | None:
        key = f"**/{tree.inventory.packages[edge.parent].name}/{edge.slot}"
        return (self.source.manifests[""].file.name, "resolutions", key) if edge.kind != "peer" else None


@dataclass
class BerryResolver(_YarnResolver):
    version: str

    def relock(self, edited: ParsedYarn, choices: Sequence[EdgeChoice], background: bool) -> str:
        with self.scratch(edited) as view:
            self.area.write(view.tree, self.lockfile, lockfile.dump(self.draft(edited, choices)).encode())
            mode = "--skip-builds" if self.version.startswith("2.") else "--mode=update-lockfile"
            text = self.resolve(view, ["install", mode], background)
        written = lockfile.load(TextFile(self.lockfile, text))[lockfile.METADATA]
        if any(written.get(key) != value for key, value in edited.lock.value[lockfile.METADATA].items()):
            raise Unavailable(
                f"yarn {self.version} would change the format of {self.lockfile}; "
                "name the release that wrote it in the `packageManager` field of package.json"
            )
        return text

    def entry(self, pin: Pin) -> Object:
        """The entry that yarn would make of the registry's manifest, but for the checksum, which yarn adds."""
        entry, manifest = self.registry.lock_entry(pin), self.registry.known(pin)
        optional = table(entry, "optionalDependencies")
        needs = table(entry, "dependencies") | optional
        builds = any(re.search(r"\b(node-gyp|prebuild-install)\b", s) for s in table(manifest, "scripts").values())
        if builds and "node-gyp" not in needs | table(entry, "peerDependencies"):
            needs["node-gyp"] = "latest"
        if self.source.berry_format > 6:  # yarn no longer adds the protocol itself
            needs = {slot: f"npm:{spec or '*'}" if specs.is_registry(spec) else spec for slot, spec in needs.items()}
        meta = nested.table(manifest, "dependenciesMeta") | {name: {"optional": True} for name in optional}
        conventional = f"/-/{posixpath.basename(pin.name)}-{pin.version}.tgz"
        tarball = entry.get("resolved", conventional)
        archive = "" if tarball.endswith(conventional) else f"::__archiveUrl={quote(tarball, safe='')}"
        fields = {
            "version": pin.version,
            "resolution": f"{pin.name}@npm:{pin.version}{archive}",
            "dependencies": needs,
            "dependenciesMeta": meta,
            **{key: entry.get(key) for key in ("peerDependencies", "peerDependenciesMeta", "bin")},
            "conditions": " & ".join(filter(None, (_condition(key, entry.get(key)) for key in ("os", "cpu", "libc")))),
            "languageName": "node",
            "linkType": "hard",
        }
        return {key: value for key, value in fields.items() if value}

    def new_override(self, tree: Tree, edge: Edge) -> tuple[str, ...] | None:
        key = f"{edge.slot}@{edge.written}"
        return (self.source.manifests[""].file.name, "resolutions", key) if edge.kind != "peer" else None


def _condition(name: str, values: object) -> str:
    listed = map(str, nested.array(values))
    tokens = [f"!{name}={value.lstrip('!')}" if value.startswith("!") else f"{name}={value}" for value in listed]
    return f"({' | '.join(tokens)})" if len(tokens) > 1 else "".join(tokens)
