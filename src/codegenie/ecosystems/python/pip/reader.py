"""Reads a project's requirements files, with what they include."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.model import Inventory, Lines, Pin
from codegenie.ecosystems.python import pep503
from codegenie.ecosystems.python.needs import Kind, Need
from codegenie.ecosystems.python.pip import manifests
from codegenie.ecosystems.python.pip.layout import Included, inputs_of, is_dev, project_folder, projects
from codegenie.ecosystems.python.pip.lines import Line, Requirements
from codegenie.ecosystems.python.pip.source import ParsedPip
from codegenie.ecosystems.python.source import LockedPackage, elsewhere, locked
from codegenie.repo.files import Files
from codegenie.repo.unchecked import Unchecked

if TYPE_CHECKING:
    from codegenie.ecosystems.lookups import Lookups

_LOCAL_FOLDER = re.compile(r"(file:|\.|/|[\w.-]+/)(?!.*\.(whl|zip|tar|gz|bz2|xz|tgz)\b).*")


def read(files: Files, paths: Sequence[str]) -> Iterator[Inventory | Unchecked]:
    cache: dict[str, Requirements] = {}
    for roots in projects(files, paths, cache):
        try:
            source = load(files, roots, cache)
        except Unreadable as error:
            yield error.unchecked
            continue
        if not source.parsed:
            yield from source.problems
        elif source.needs_the_index:
            found = source.unconfirmed(source.partial, "is known only to the index, which `codegenie scan` asks")
            yield replace(found, roots=tuple(roots), look_up=partial(_look_up, files, source))
        else:
            yield replace(source.inventory(), roots=tuple(roots))


def _look_up(files: Files, source: ParsedPip, lookups: "Lookups") -> Inventory:
    from codegenie.ecosystems.python.pip import unpinned

    return replace(unpinned.look_up(files, source, lookups), roots=tuple(source.roots))


def is_hashed(source: ParsedPip, files: Files, root: str) -> bool:
    return any(file.hashed for file in Included(files, [root], dict(source.parsed)).parsed.values())


def load(files: Files, roots: Sequence[str], cache: dict[str, Requirements]) -> ParsedPip:
    reach, folder = Included(files, roots, cache), posixpath.commonpath([project_folder(path) for path in roots])
    inputs = inputs_of(files, reach, cache)
    shipped = Included(files, [path for path in reach.required if not is_dev(path)], cache).parsed
    problems = reach.problems + [problem for problem in inputs.problems if problem.unreadable]
    entries, numbers = _entries(reach, shipped.keys())
    parsed = reach.parsed | inputs.parsed
    asked = []
    for path, file in parsed.items():
        required = path in reach.required | inputs.required
        kind: Kind = "peer" if not required else "dev" if is_dev(path) and path not in shipped else "prod"
        for place, line in enumerate(file.lines):
            if line.need and not line.need.url and (not line.pin or path in inputs.parsed):
                asked.append(line.need._replace(kind=kind, where=(path, *_ordinal(file, place))))
            elif path in reach.parsed:
                problems += _not_from_an_index(path, line)
    names = {entry.name for entry in entries}
    compiled = "".join(file.file.text for file in reach.parsed.values() if file.compiled)
    beside = manifests.load(files, folder, names, parsed, compiled)
    entries += _pinned_in_manifests(beside.needs, names)
    asked += beside.needs
    direct = {line.name for file in parsed.values() for line in file.lines if line.is_direct and line.name}
    inputs_named = [path for path in files.paths if path.endswith(".in") and _is_input(path, folder, compiled)]
    return ParsedPip(
        "pip",
        next((path for path in reach.parsed if path in shipped and path in reach.required), roots[0]),
        folder,
        [LockedPackage(beside.name, "", "local", needs=asked), *entries],
        [file.file for file in parsed.values()] + beside.documents,
        lambda: numbers,
        problems + beside.problems,
        manifests=list(dict.fromkeys([*parsed, *inputs_named, *(file.name for file in beside.documents)])),
        requires_python=beside.requires_python,
        universal=False,
        advice="pin it, for example with pip-compile",
        roots=list(roots),
        required=sorted(reach.required, key=lambda path: (path not in shipped, path)),
        reaches={path: set(Included(files, [path], cache).parsed) for path in sorted(reach.required)},
        parsed=parsed,
        inputs=frozenset(inputs.parsed),
        not_from_an_index=frozenset({beside.name, *direct, *(need.name for need in asked if need.url)}),
    )


def _is_input(path: str, folder: str, compiled: str) -> bool:
    """Whether a compiled file of the same project says that it was made from this one."""
    return project_folder(path) == folder and bool(
        re.search(rf"[\s/]{re.escape(posixpath.basename(path))}\s", compiled)
    )


def _entries(reach: Included, shipped: Collection[str]) -> tuple[list[LockedPackage], Lines]:
    found: dict[Pin, LockedPackage] = {}
    numbers: Lines = {}
    brings: dict[str, list[Need]] = defaultdict(list)
    for path, file in reach.parsed.items():
        for place, line in enumerate(file.lines):
            if not (line.need and (version := line.pin)):
                continue
            pin, marker = Pin(line.need.name, version[1]), line.need.marker
            numbers.setdefault((path, pin), line.number)
            if old := found.get(pin):
                marker = f"({old.marker}) or ({marker})" if old.marker and marker else ""
            holders = tuple(dict.fromkeys([*(old.files if old else ()), path]))
            parents = file.via(place) if file.compiled else []
            is_chosen = not parents or any(re.match(r"-r |\S+ \(", parent) for parent in parents)
            found[pin] = locked(
                *pin,
                marker=marker,
                files=holders,
                extras=line.need.extras | (old.extras if old else frozenset()),
                dev=not any(holder in shipped for holder in holders),
                chosen=(is_chosen and path in reach.required) or bool(old and old.chosen),
            )
            for parent in parents:
                brings[pep503.normalise(parent)].append(Need(pin.name, version=pin.version))
    return [entry._replace(needs=brings.get(entry.name)) for entry in found.values()], numbers


def _pinned_in_manifests(declared: Sequence[Need], pinned: Collection[str]) -> list[LockedPackage]:
    """The exact versions and the URLs that a manifest names for packages which no requirements file pins."""
    found: dict[Pin, LockedPackage] = {}
    for need in sorted(declared, key=lambda need: need.kind != "dev"):  # so that production has the last word
        if need.kind == "peer" or need.name in pinned:
            continue
        if need.url:
            found[Pin(need.name, "")] = LockedPackage(need.name, "", "other", need.url, files=need.where[:1])
        elif need.exact:
            pin = Pin(need.name, need.exact)
            found[pin] = locked(*pin, marker=need.marker, files=need.where[:1], extras=need.extras)
    return list(found.values())


def _ordinal(file: Requirements, place: int) -> tuple[str, str]:
    """Names a line in a way that lasts while others are added and removed."""
    need = file.lines[place].need
    assert need
    return need.name, str(file.places[need.name].index(place))


def _not_from_an_index(path: str, line: Line) -> Iterator[Unchecked]:
    if not line.is_direct:
        return
    origin = (line.need.url if line.need else None) or line.value
    # In a conda environment, `pip freeze` names the folder in which each package was built.
    frozen = line.need and re.match(r"file:///(?!\$)", origin)
    if not frozen and (_LOCAL_FOLDER.fullmatch(origin) or (line.option and ":" not in origin)):
        return
    if "://" in origin or origin.startswith("git+") or re.search(r"\.(whl|zip|tar|gz|bz2|xz|tgz)\b", origin):
        yield Unchecked(path, line.name, f"line {line.number}: {elsewhere(origin)}")
    else:
        reason = f"{path} has no valid requirement on line {line.number}; correct it and run again"
        yield Unchecked(path, None, reason, unreadable="${" not in origin)
