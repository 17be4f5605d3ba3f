"""Writes the chosen releases into a draft of yarn.lock, which yarn then checks, prunes and writes."""

import posixpath
import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from codegenie.ecosystems.javascript import specs
from codegenie.ecosystems.javascript.manifests import table
from codegenie.ecosystems.javascript.resolver import SteeredResolver
from codegenie.ecosystems.javascript.source import without_protocol
from codegenie.ecosystems.javascript.steer import EdgeChoice
from codegenie.ecosystems.javascript.yarn import lockfile
from codegenie.ecosystems.javascript.yarn.mirror import Mirror
from codegenie.ecosystems.javascript.yarn.reader import ParsedYarn
from codegenie.ecosystems.model import Edge, Inventory, Pin
from codegenie.ecosystems.project import Tree
from codegenie.errors import Unavailable
from codegenie.text.jsontext import Object
from codegenie.text.textfile import TextFile


class _YarnResolver(SteeredResolver[ParsedYarn]):
    @abstractmethod
    def entry(self, pin: Pin) -> Object: ...

    def draft(self, edited: ParsedYarn, wants: Sequence[EdgeChoice]) -> Object:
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
        for parent, edge, pin in wants:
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


class ClassicResolver(_YarnResolver):
    mirror: Mirror

    def relock(self, edited: ParsedYarn, wants: Sequence[EdgeChoice], background: bool) -> str:
        # yarn leaves a lockfile as it is unless there is something to prune.
        draft = lockfile.dump(self.draft(edited, wants) | {"codegenie-relock@0": {"version": "0.0.0"}})
        with self.scratch(edited) as view:
            self.area.write(view.tree, self.lockfile, self.mirror.served(draft).encode())
            for settings in view.tree.rglob(".yarnrc"):  # flags there, such as --frozen-lockfile, cannot be undone
                settings.write_bytes(re.sub(rb'(?m)^"?--.*', b"", settings.read_bytes()))
            # yarn 1 cannot lock without installing, but with Plug'n'Play it only fills its cache.
            return self.mirror.restored(self.resolve(view, ["install", "--pnp"], background), draft)

    def entry(self, pin: Pin) -> Object:
        entry, dist = self.registry.lock_entry(pin), table(self.registry.known(pin), "dist")
        resolved = self.mirror.in_own_form(entry.get("resolved", ""))
        kept: Object = {
            key: entry[key] for key in ("integrity", "dependencies", "optionalDependencies") if key in entry
        }
        return {"version": pin.version, "resolved": f"{resolved}#{dist.get('shasum', '')}".rstrip("#"), **kept}

    def worth_describing(self, inventory: Inventory) -> Iterable[Pin]:
        """The lockfile leaves out peers, which matter among the project's own dependencies."""
        direct = (e.child for e in inventory.edges if e.child and inventory.packages[e.parent].source == "local")
        return {package.pin for package in map(inventory.packages.__getitem__, direct) if package.source == "registry"}

    def new_override(self, tree: Tree, edge: Edge) -> tuple[str, ...] | None:
        key = f"**/{tree.inventory.packages[edge.parent].name}/{edge.slot}"
        return (self.source.manifests[""].file.name, "resolutions", key) if edge.kind != "peer" else None


class BerryResolver(_YarnResolver):
    version: str

    def relock(self, edited: ParsedYarn, wants: Sequence[EdgeChoice], background: bool) -> str:
        with self.scratch(edited) as view:
            self.area.write(view.tree, self.lockfile, lockfile.dump(self.draft(edited, wants)).encode())
            mode = "--skip-builds" if self.version.startswith("2.") else "--mode=update-lockfile"
            text = self.resolve(view, ["install", mode], background)
        written, wanted = (
            lock[lockfile.METADATA] for lock in (lockfile.load(TextFile(self.lockfile, text)), edited.lock.value)
        )
        if any(written.get(key) != value for key, value in wanted.items()):
            raise Unavailable(
                f"yarn {self.version} would change the format of {self.lockfile}; "
                "name the release that wrote it in the `packageManager` field of package.json"
            )
        return text

    def entry(self, pin: Pin) -> Object:
        """What yarn would make of the registry's manifest. It adds the checksum."""
        entry, manifest = self.registry.lock_entry(pin), self.registry.known(pin)
        optional = table(entry, "optionalDependencies")
        needs = table(entry, "dependencies") | optional
        builds = any(re.search(r"\b(node-gyp|prebuild-install)\b", s) for s in table(manifest, "scripts").values())
        if builds and "node-gyp" not in needs | table(entry, "peerDependencies"):
            needs["node-gyp"] = "latest"
        if self.source.berry_format > 6:  # yarn no longer adds the protocol itself
            needs = {slot: f"npm:{spec or '*'}" if specs.is_registry(spec) else spec for slot, spec in needs.items()}
        meta = manifest.get("dependenciesMeta")
        conventional = f"/-/{posixpath.basename(pin.name)}-{pin.version}.tgz"
        tarball = entry.get("resolved", conventional)
        archive = "" if tarball.endswith(conventional) else f"::__archiveUrl={quote(tarball, safe='')}"
        fields = {
            "version": pin.version,
            "resolution": f"{pin.name}@npm:{pin.version}{archive}",
            "dependencies": needs,
            "dependenciesMeta": (meta if isinstance(meta, dict) else {})
            | {name: {"optional": True} for name in optional},
            **{key: entry.get(key) for key in ("peerDependencies", "peerDependenciesMeta", "bin")},
            "conditions": " & ".join(filter(None, (_condition(key, entry.get(key)) for key in ("os", "cpu", "libc")))),
            "languageName": "node",
            "linkType": "hard",
        }
        return {key: value for key, value in fields.items() if value}

    def worth_describing(self, inventory: Inventory) -> Iterable[Pin]:
        return ()

    def new_override(self, tree: Tree, edge: Edge) -> tuple[str, ...] | None:
        key = f"{edge.slot}@{edge.written}"
        return (self.source.manifests[""].file.name, "resolutions", key) if edge.kind != "peer" else None


def _condition(name: str, values: object) -> str:
    tokens = [
        f"{'!' * v.startswith('!')}{name}={v.lstrip('!')}" for v in map(str, values if isinstance(values, list) else ())
    ]
    return f"({' | '.join(tokens)})" if len(tokens) > 1 else "".join(tokens)
