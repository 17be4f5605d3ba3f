"""Keeps the copies that `cargo vendor` has made in step with a changed lockfile."""

import hashlib
import json
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from gzip import BadGzipFile

from codegenie.ecosystems.cargo import semver
from codegenie.ecosystems.cargo.lockfile import Entry, Lockfile
from codegenie.ecosystems.cargo.manifests import LOCKFILE, Workspace
from codegenie.ecosystems.cargo.reader import ParsedCargo
from codegenie.ecosystems.cargo.registry import CargoRegistry
from codegenie.ecosystems.copies import refuse_clashes
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.model import Pin, Refused
from codegenie.repo.files import Files
from codegenie.repo.paths import folder_of, inside

_CHECKSUMS = ".cargo-checksum.json"
_LEFT_OUT = {".gitattributes", ".gitignore", ".git", ".cargo-ok"}
_NOT_IN_A_NAME = re.compile(r"[\x00-\x1f\udc80-\udcff]|[^/]{256}")  # a surrogate stands for a byte that is not UTF-8
_MOST_BYTES = 512 << 20


class Vendor:
    def __init__(self, files: Files, folder: str, committed: Lockfile, registry: CargoRegistry) -> None:
        self._files, self._folder, self._committed, self._registry = files, folder, committed, registry
        # With `--versioned-dirs` every folder's name has a version. Otherwise that of a crate's highest has none.
        self._is_versioned = not any(map(self._has, committed.named))

    def changes(self, lock: Lockfile) -> dict[str, bytes | None]:
        """The files that differ from the commit's, where None removes one. Raises Refused."""
        before, after = dict(self._places(self._committed)), dict(self._places(lock))
        old: dict[str, bytes] = {}
        for place in (place for place in before if after.get(place) != before[place]):
            pin = before[place].pin
            if pin not in {each.pin for each in after.values()} and (other := self._shared.get(pin)):
                raise Refused(f"{other} needs the copy of {pin} too; update both, and run `cargo vendor --sync`")
            old |= self._as_committed(place, before[place])
        for place in sorted(after.keys() - before.keys()):
            if any(path.startswith(f"{place}/") for path in self._files.paths):
                old |= self._as_committed(place, after[place])
        new = {
            f"{place}/{name}": data
            for place, entry in after.items()
            if before.get(place) != entry
            for name, data in _with_checksums(self._unpacked(entry), entry).items()
        }
        refuse_clashes({*old, *new})
        return {name: new.get(name) for name in sorted({*old, *new}) if old.get(name) != new.get(name)}

    @cached_property
    def _shared(self) -> dict[Pin, str]:
        """What other projects that are built from the same copies have locked, each with such a lockfile."""
        files = self._files
        found: dict[Pin, str] = {}
        others = (path for path in files.paths if f"/{path}".endswith(f"/{LOCKFILE}"))
        for path in sorted(path for path in others if not path.startswith(f"{self._folder}/")):
            if path == self._committed.file.name or Workspace(files, folder_of(path)).vendor_folder != self._folder:
                continue
            try:
                entries = ParsedCargo(files, path).lock.entries
            except Unreadable:  # `scan` reports it, and Cargo cannot build from it
                continue
            pins = [entry.pin for entry in entries if entry.is_from_registry]
            if all(self._has(pin.name) or self._has(f"{pin.name}-{pin.version}") for pin in pins):
                found |= dict.fromkeys(pins, path)
        return found

    def _has(self, name: str) -> bool:
        return inside(self._folder, f"{name}/{_CHECKSUMS}") in self._files.paths

    def _places(self, lock: Lockfile) -> Iterator[tuple[str, Entry]]:
        for name, entries in lock.named.items():
            own: Sequence[Entry] = [each for each in entries if each.is_from_registry]
            highest = max(own, key=lambda each: semver.key(each.version), default=None)
            for each in own:
                folder = name if each is highest and not self._is_versioned else f"{name}-{each.version}"
                yield inside(self._folder, folder), Entry(name, each.version, each.source, each.checksum)

    def _as_committed(self, place: str, entry: Entry) -> dict[str, bytes]:
        """Raises Refused if someone has edited the copy, or has trimmed it to a stub."""
        paths = [path for path in self._files.paths if path.startswith(f"{place}/")]
        if f"{place}/{_CHECKSUMS}" not in paths:
            raise Refused(f"{place} is not there as `cargo vendor` writes it; run that, and commit the result")
        found, published = self._files.read_many(paths, _MOST_BYTES), self._unpacked(entry)
        for path in paths:
            name = path[len(place) + 1 :]
            is_ours = name == _CHECKSUMS or not _LEFT_OUT.isdisjoint(name.split("/"))
            if not is_ours and (path not in found or found[path] != published.get(name)):
                raise Refused(f"{path} is not as `cargo vendor` writes it, and the change would overwrite it")
        return found

    def _unpacked(self, entry: Entry) -> dict[str, bytes]:
        found, top, size = {}, f"{entry.name}-{entry.version}/", 0
        try:
            with tarfile.open(self._registry.archive(entry)) as archive:
                for member in (each for each in archive if not each.isdir()):
                    name, size = member.name.removeprefix(top), size + member.size
                    steps = set(name.split("/"))
                    is_plain = member.isfile() and member.name.startswith(top) and steps.isdisjoint(("", ".", ".."))
                    is_plain &= _NOT_IN_A_NAME.search(name) is None
                    if not is_plain or size > _MOST_BYTES or (file := archive.extractfile(member)) is None:
                        raise Refused(f"{member.name!r} in the archive of {entry.pin} cannot be copied safely")
                    if _LEFT_OUT.isdisjoint(step.lower() for step in steps):
                        found[name] = file.read()
        except (tarfile.TarError, EOFError, zlib.error, BadGzipFile) as error:
            raise Refused(f"the archive of {entry.pin} cannot be read ({error})") from error
        return found


def _with_checksums(files: dict[str, bytes], entry: Entry) -> dict[str, bytes]:
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items()) if name != _CHECKSUMS}
    text = json.dumps({"files": sums, "package": entry.checksum}, separators=(",", ":"), ensure_ascii=False)
    return files | {_CHECKSUMS: text.encode()}
