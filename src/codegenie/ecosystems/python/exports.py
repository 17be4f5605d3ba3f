"""Requirements files that were exported from a lockfile. They belong to its project, and move with it."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from codegenie.ecosystems import documents
from codegenie.ecosystems.model import Inventory, Lines, Pin
from codegenie.ecosystems.python import pep440
from codegenie.ecosystems.python.pip import lines, rewrite
from codegenie.ecosystems.python.pip.lines import Requirements
from codegenie.ecosystems.python.source import Describe, ParsedProject
from codegenie.errors import BadInput
from codegenie.repo.files import Files

Parsed = TypeVar("Parsed", bound=ParsedProject)

_NAME = re.compile(r"(?:[^/]*[-_.])?requirements[^/]*\.txt|requirements/[^/]+\.txt")


def attached(files: Files, source: Parsed) -> Parsed:
    """The project with the exports beside its lockfile. One that is out of step is left to be a project of its own."""
    prefix = posixpath.join(source.folder, "")
    near = (path for path in files.paths if path.endswith(".txt") and path.startswith(prefix))
    found: list[Requirements] = []
    for path in sorted(path for path in near if _NAME.fullmatch(path.removeprefix(prefix))):
        with suppress(BadInput):  # the reader of requirements files reports it
            if (text := documents.text(files, path)) and _is_export(file := lines.parse(text), source):
                found.append(file)
    if not found:
        return source
    numbers: Lines = {(file.file.name, pin): number for file in found for pin, number in _pins(file).items()}
    entries = []
    for entry in source.entries:
        holders = [file.file.name for file in found if (file.file.name, entry.pin) in numbers]
        entries.append(entry._replace(files=(source.file, *holders)) if holders else entry)
    return replace(
        source,
        entries=entries,
        documents=[*source.documents, *(file.file for file in found)],
        lines=lambda: source.lines() | numbers,
        exports=found,
    )


def _pins(file: Requirements) -> dict[Pin, int]:
    return {Pin(line.need.name, pin[1]): line.number for line in file.lines if line.need and (pin := line.pin)}


def _is_export(file: Requirements, source: ParsedProject) -> bool:
    """Whether a file has nothing but the lockfile's packages, and all that those need."""
    pins, locked = _pins(file), {entry.pin: entry for entry in source.entries if entry.source == "registry"}
    others = {entry.name for entry in source.entries if entry.source != "registry"}
    loose = [line for line in file.lines if not line.pin and line.option in (None, "--editable")]
    if not pins or file.includes or not pins.keys() <= locked.keys():
        return False
    if not all(line in file.folders or (line.is_direct and line.name in others) for line in loose):
        return False
    names = {pin.name for pin in pins} | others
    if any(locked[pin].needs is None for pin in pins):  # the lockfile has no graph
        return file.whole or any(
            names >= {e.name for e in locked.values() if e.dev is dev} > set() for dev in (False, True)
        )
    needed = (need for pin in pins for need in locked[pin].needs or () if not (need.marker or need.python))
    return file.whole or all(need.name in names for need in needed)


def moved(
    old: ParsedProject, new: ParsedProject, describe: Describe, digests: Callable[[Pin], Sequence[str]]
) -> dict[str, bytes]:
    """The exports of `old`, brought in step with the lockfile of `new`."""
    before, after = old.inventory(describe), new.inventory(describe)

    def hashes(pin: Pin) -> Sequence[str]:
        """A lockfile may leave out the files for Pythons that the project rules out."""
        return [digest for digest in digests(pin) if digest in new.documents[0].text] or digests(pin)

    def marker(pin: Pin) -> str:
        parents = (after.packages[edge.parent].pin for edge in after.edges_in[str(pin)] if edge.parent)
        asked = {need.marker for parent in parents for need in describe(parent) or () if need.name == pin.name}
        return " or ".join(sorted(asked)) if all(each and "extra" not in each for each in asked) else ""

    return {
        file.file.name: file.file.encode(rewrite.spliced(file.file.text, _spans(file, before, after, hashes, marker)))
        for file in old.exports
    }


def _spans(
    file: Requirements,
    before: Inventory,
    after: Inventory,
    hashes: Callable[[Pin], Sequence[str]],
    marker: Callable[[Pin], str],
) -> Iterator[rewrite.Span]:
    changed = []
    for place, line in enumerate(file.lines):
        if line.need and (version := line.pin) and Pin(name := line.need.name, version[1]) not in after.copies:
            versions = sorted(after.versions.get(name, ()), key=pep440.key)
            later = [v for v in versions if pep440.key(v) > pep440.key(version[1])] or versions[-1:]
            if same_build := [v for v in later if pep440.build(v) == pep440.build(version[1])] or later:
                changed.append(Pin(name, same_build[0]))
                yield from rewrite.repin(file, line, same_build[0], partial(hashes, changed[-1]))
            else:
                yield rewrite.removal(file, place)
    left_out = {before.packages[at].name for at in before.shipped_with(before.locations(_pins(file)))}
    for location in sorted(after.shipped_with(after.locations(changed)) & after.locations(after.copies)):
        if (pin := after.packages[location].pin).name not in left_out:
            parents = sorted({after.packages[edge.parent].name for edge in after.edges_in[location] if edge.parent})
            written = " ; ".join(filter(None, [pin.version, marker(pin)]))
            yield rewrite.addition(file, pin.name, written, parents, partial(hashes, pin))
