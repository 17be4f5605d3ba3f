"""Moves a pnpm project's packages to chosen releases.

pnpm has no command for that: `pnpm update x@v` does nothing to a transitive package. But it keeps any locked
version that fits. So it locks once with an override for every choice, and again without them.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codegenie.ecosystems.javascript import semver
from codegenie.ecosystems.javascript.manifests import manifest_path
from codegenie.ecosystems.javascript.pnpm import drift
from codegenie.ecosystems.javascript.pnpm.reader import WORKSPACE, ParsedPnpm
from codegenie.ecosystems.javascript.resolver import EdgeChoice, SteeredResolver, with_edits
from codegenie.ecosystems.model import Edge, Edit, Inventory, Package, Pin
from codegenie.ecosystems.project import Tree

_LOCK = ("install", "--lockfile-only", "--no-frozen-lockfile")

# Fields that vary with the registry's answer and with the release of pnpm, though the package has not changed.
_INCIDENTAL = re.compile(r"^    (resolution|libc|deprecated|engines):.*\n(?:     .*\n)*", re.MULTILINE)
_ENTRY = re.compile(r"^(  \S.*:)\n(?:    .*\n)+", re.MULTILINE)


@dataclass
class PnpmResolver(SteeredResolver[ParsedPnpm]):
    version: str
    rejection = "OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH|LOCKFILE_MISSING_DEPENDENCY"

    @property
    def original_files(self) -> dict[str, bytes]:
        """Also has the file for overrides, empty, if it may be added. It may not where it would hide one above it."""
        return dict.fromkeys(self._addable, b"") | super().original_files

    @cached_property
    def _addable(self) -> list[str]:
        place = Path(self.area.place(self.source.folder))
        taken = any(os.path.lexists(self.area.checkout / at / WORKSPACE) for at in (place, *place.parents))
        return [] if taken else [self._override_table(self.source)[0]]

    def relock(self, edited: ParsedPnpm, choices: Sequence[EdgeChoice], background: bool) -> str:
        file, *keys = self._override_table(edited)
        edits = []
        for choice in choices:
            parent, edge, pin = choice
            key, exact = override_for(choice)
            edits.append(Edit(file, (*keys, key), exact, pin.version))
            if has_rival(edge):
                edits.append(Edit(edge.override[0], edge.override[1:], exact, pin.version))
            if manifest := edited.manifests.get(parent.location):
                edits.append(Edit(manifest.file.name, ("name",), _selector(parent), ""))
        only_this = [] if edited.workspace_root is None else ["--filter=."]
        files = {file: self.area.files.read(file) or b""} | {
            document.file.name: document.data for document in edited.documents[1:]
        }
        with self.scratch(edited) as view:
            for state in (with_edits(files, dict.fromkeys(edits)), files):
                for name, data in state.items():
                    self.area.write(view.tree, name, data)
                text = self.resolve(view, [*_LOCK, *only_this], background)
        if choices:  # with none, pnpm is asked to mend the lockfile as it sees fit
            text = drift.undone(text, edited.lock.file.readable, {choice.pin for choice in choices})
        return with_old_entries(text, self.source.lock.file.text)

    def worth_describing(self, inventory: Inventory) -> Iterable[Pin]:
        """Every package with dependencies, since the lockfile has no ranges."""
        return {
            p.pin for p in inventory.packages.values() if p.source == "registry" and inventory.edges_out[p.location]
        }

    def new_override(self, tree: Tree, edge: Edge) -> tuple[str, ...] | None:
        parent, where = tree.inventory.packages[edge.parent], self._override_table(self.source)
        namesakes = len(tree.inventory.versions[parent.name]) > 1 if parent.source == "registry" else False
        scope = f"{parent.name}@^{parent.version}" if namesakes else parent.name
        return (*where, f"{scope}>{edge.slot}") if where[0] in tree.files else None

    def _override_table(self, source: ParsedPnpm) -> tuple[str, ...]:
        manifest = manifest_path(source.folder if source.workspace_root is None else source.workspace_root, "")
        if semver.key(self.version)[0] > 10:  # from 11 on, pnpm reads no overrides in package.json
            return manifest.removesuffix("package.json") + WORKSPACE, "overrides"
        return (
            source.override_tables[0][0]
            if source.override_tables and source.workspace_root is None
            else (manifest, "pnpm", "overrides")
        )


def override_for(choice: EdgeChoice) -> tuple[str, str]:
    """The key and value of an override that forces a choice."""
    parent, edge, pin = choice
    return f"{_selector(parent)}>{edge.slot}", pin.version if pin.name == edge.slot else f"npm:{pin}"


def has_rival(edge: Edge) -> bool:
    """Whether the project's own override for an edge names a parent too, and so could outrank ours."""
    return bool(edge.override) and ">" in edge.override[-1].rpartition(edge.slot)[0]


def _selector(parent: Package) -> str:
    """How an override names a parent. A workspace is found by its name, so one without is lent a name."""
    if parent.source != "local":
        return str(parent.pin)
    return parent.name if parent.name not in (parent.location, "(project)") else f"w{parent.location.encode().hex()}"


def with_old_entries(text: str, original: str) -> str:
    """Restores the text of unchanged entries, and drops a new one's registry if the old ones did not name it."""
    original = original.replace("\r\n", "\n").rstrip("\n") + "\n"
    old = {
        (match[1], _INCIDENTAL.sub("", match[0])): match[0]
        for match in _ENTRY.finditer(original)
        if "    resolution:" in match[0]
    }
    hosts = set(re.findall(r"tarball: '?(https?://[^/]+)", original))

    def restored(match: re.Match[str]) -> str:
        if "    resolution:" not in match[0]:
            return match[0]
        known = old.get((match[1], _INCIDENTAL.sub("", match[0])))
        tarball = r"(?<=\S), tarball: '?(https?://[^/]+)\S*/-/[^\s}]*"
        return known or re.sub(tarball, lambda found: found[0] if found[1] in hosts else "", match[0])

    return _ENTRY.sub(restored, text)
