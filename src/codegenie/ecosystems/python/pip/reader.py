"""Reads a project's requirements files, with what they include."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from codegenie.ecosystems.contract import Claimed, Inventories
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.model import Inventory, Lines, Pin
from codegenie.ecosystems.python import pep503
from codegenie.ecosystems.python.needs import Kind, Need
from codegenie.ecosystems.python.pip import manifests
from codegenie.ecosystems.python.pip.layout import Included, inputs_of, is_dev, project_folder, projects
from codegenie.ecosystems.python.pip.lines import Line, Requirements
from codegenie.ecosystems.python.pip.source import ParsedPip
from codegenie.ecosystems.python.source import GitCommit, LockedPackage, elsewhere, locked
from codegenie.repo.files import Files, Unchecked

_LOCAL_FOLDER = re.compile(r"(file:|\.|/|[\w.-]+/)(?!.*\.(whl|zip|tar|gz|bz2|xz|tgz)\b).*")
_COMMIT = re.compile(r"git\+(\S+)@([0-9a-f]{40})\b")


def read(claimed: Claimed) -> Inventories:
    cache: dict[str, Requirements] = {}
    for roots in projects(claimed.files, claimed.paths, cache):
        try:
            source = load(claimed.files, roots, cache)
        except Unreadable as error:
            yield error.unchecked
            continue
        yield from [inventory(claimed, source)] if source.parsed else source.problems


def inventory(claimed: Claimed, source: ParsedPip) -> Inventory:
    if not source.needs_the_index:
        return source.inventory()
    if lookups := claimed.lookups_for(source.file):
        from codegenie.ecosystems.python.pip import unpinned

        return unpinned.look_up(claimed.files, source, lookups)
    return source.unconfirmed(source.partial, "is known only to the index, which `codegenie scan` asks")


def load(files: Files, roots: Sequence[str], cache: dict[str, Requirements], folder: str = "") -> ParsedPip:
    """With no `roots`, the project consists of the manifests in `folder`."""
    included = Included(files, roots, cache)
    folder = posixpath.commonpath([project_folder(path) for path in roots]) if roots else folder
    inputs, input_files = inputs_of(files, included, cache)
    shipped = Included(files, [path for path in included.required if not is_dev(path)], cache).parsed
    problems = included.problems + [problem for problem in inputs.problems if problem.unreadable]
    entries, numbers = _entries(included, shipped.keys())
    parsed = included.parsed | input_files
    asked = []
    for path, file in parsed.items():
        kind: Kind = "dev" if is_dev(path) and path not in shipped else "prod"
        if path not in included.required | inputs.required:
            kind = "peer"
        for place, line in enumerate(file.lines):
            if line.need and not line.need.url and (not line.pin or path in input_files):
                asked.append(line.need._replace(kind=kind, where=(path, *_ordinal(file, place))))
            elif path in included.parsed:
                problems += _not_from_an_index(path, line)
    names = {entry.name for entry in entries}
    compiled = "".join(file.file.text for file in included.parsed.values() if file.compiled)
    declared = manifests.load(files, folder, names, parsed, compiled)
    entries += _pinned_in_manifests(declared.needs, names)
    asked += declared.needs
    direct = {line.name for file in parsed.values() for line in file.lines if line.is_direct and line.name}
    inputs_named = [path for path in files.paths if path.endswith(".in") and _is_input(path, folder, compiled)]
    production_first = sorted(included.required, key=lambda path: (path not in shipped, path))
    main = [path for path in included.parsed if path in shipped and path in included.required]
    asking = [need.where[0] for need in sorted(declared.needs, key=lambda need: need.kind != "prod")]
    origins = [(line.need and line.need.url) or line.value for file in parsed.values() for line in file.lines]
    origins += [need.url for need in declared.needs if need.url]
    numbers |= declared.lines()
    return ParsedPip(
        "pip",
        [*main, *roots, *asking, ""][0],
        folder,
        [LockedPackage(declared.name, "", "local", needs=asked), *entries],
        [file.file for file in parsed.values()] + declared.documents,
        lambda: numbers,
        problems + declared.problems,
        manifests=list(dict.fromkeys([*parsed, *inputs_named, *(file.name for file in declared.documents)])),
        requires_python=declared.requires_python,
        universal=False,
        advice="pin it, for example with pip-compile",
        roots=list(roots),
        reaches={path: set(Included(files, [path], cache).parsed) for path in production_first},
        parsed=parsed,
        commits={found[0]: GitCommit(*found.groups()) for text in origins if (found := _COMMIT.match(text))},
        own_extras=declared.own_extras,
        inputs=frozenset(input_files),
        not_from_an_index=frozenset({declared.name, *direct, *(need.name for need in asked if need.url)}),
    )


def _is_input(path: str, folder: str, compiled: str) -> bool:
    """Whether a compiled file of the same project says that it was made from this one."""
    named = rf"[\s/]{re.escape(posixpath.basename(path))}\s"
    return project_folder(path) == folder and bool(re.search(named, compiled))


def _entries(included: Included, shipped: Collection[str]) -> tuple[list[LockedPackage], Lines]:
    found: dict[Pin, LockedPackage] = {}
    numbers: Lines = {}
    brings: dict[str, list[Need]] = defaultdict(list)
    for path, file in included.parsed.items():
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
                chosen=(is_chosen and path in included.required) or bool(old and old.chosen),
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
