"""Reads a project's requirements files, with what they include."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from codegenie import pep440
from codegenie.ecosystems.documents import Document, Unreadable
from codegenie.ecosystems.files import Files
from codegenie.ecosystems.model import Inventory, Lines, Pin, Unchecked
from codegenie.ecosystems.pip.layout import Reach, inputs_of, is_dev, project_folder, projects
from codegenie.ecosystems.pip.lines import Line, Requirements
from codegenie.ecosystems.python import markers, pyproject
from codegenie.ecosystems.python.needs import Kind, Need
from codegenie.ecosystems.python.source import Entry, Source, elsewhere, locked

_LOCAL_FOLDER = re.compile(r"(file:|\.|/|[\w.-]+/)(?!.*\.(whl|zip|tar|gz|bz2|xz|tgz)\b).*")
_OTHER_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")


@dataclass
class Pip(Source):
    roots: list[str] = field(default_factory=list)  # the files to install
    required: list[str] = field(default_factory=list)  # those and what they include, but for constraints
    parsed: dict[str, Requirements] = field(default_factory=dict)
    inputs: frozenset[str] = frozenset()  # those among them that pip-compile reads, and that pin nothing


def read(files: Files, paths: Sequence[str]) -> Iterator[Inventory | Unchecked]:
    cache: dict[str, Requirements] = {}
    for roots in projects(files, paths, cache):
        try:
            source = load(files, roots, cache)
            yield from [replace(source.inventory(), roots=tuple(roots))] if source.parsed else source.problems
        except Unreadable as error:
            yield error.unchecked


def is_hashed(source: Pip, files: Files, root: str) -> bool:
    return any(file.hashed for file in Reach(files, [root], dict(source.parsed)).parsed.values())


def load(files: Files, roots: Sequence[str], cache: dict[str, Requirements]) -> Pip:
    reach, folder = Reach(files, roots, cache), posixpath.commonpath([project_folder(path) for path in roots])
    inputs = inputs_of(files, reach, cache)
    shipped = Reach(files, [path for path in reach.required if not is_dev(path)], cache).parsed
    problems = reach.problems + [problem for problem in inputs.problems if problem.unreadable]
    entries, numbers = _entries(reach, shipped.keys())
    asked = []
    for path, file in (reach.parsed | inputs.parsed).items():
        required = path in reach.required | inputs.required
        kind: Kind = "peer" if not required else "dev" if is_dev(path) and path not in shipped else "prod"
        for place, line in enumerate(file.lines):
            if line.need and not line.need.url and (not line.pin or path in inputs.parsed):
                asked.append(line.need._replace(kind=kind, where=(path, *_ordinal(file, place))))
            elif path in reach.parsed:
                problems += _not_from_an_index(path, line)
    project = pyproject.load(files, folder, problems)
    beside_lock = any(posixpath.join(folder, name) in files.paths for name in _OTHER_LOCKS)
    names, own = {entry.name for entry in entries}, pyproject.name(project)
    if project:
        declared = pyproject.standard_needs(project)
        # Extras and groups may be installed some other way, so they only limit what is pinned here.
        asked += [
            n if n.where[2] == "dependencies" and not beside_lock else n._replace(kind="peer")
            for n in declared
            if n.name != own and (n.name in names or n.machines() & markers.LINUX)
        ]
    partial = [
        path
        for path in reach.required
        if not (reach.parsed[path].compiled or reach.parsed[path].hashed)
        and any(line.pin for line in reach.parsed[path].lines)
    ]
    covered = [] if beside_lock else _manifests_covered(folder, project, reach, entries)
    covered += [path for path in reach.parsed if path.endswith(".in")]
    parsed = reach.parsed | inputs.parsed
    return Pip(
        "pip",
        next((path for path in reach.parsed if path in shipped and path in reach.required), roots[0]),
        folder,
        [Entry(own, "", "local", needs=asked), *entries],
        [file.file for file in parsed.values()] + ([project.file] if project and not beside_lock else []),
        lambda: numbers,
        problems,
        manifests=[*reach.parsed, *covered, *inputs.parsed],
        requires_python=pyproject.requires_python(project),
        universal=False,
        advice="pin it, for example with pip-compile",
        warnings=tuple(
            f"{path}: only what it pins is checked, and it may not pin all that those packages need."
            for path in sorted(partial)[:1]
        ),
        roots=list(roots),
        required=sorted(reach.required, key=lambda path: (path not in shipped, path)),
        parsed=parsed,
        inputs=frozenset(inputs.parsed),
    )


def _manifests_covered(folder: str, project: Document | None, reach: Reach, entries: Sequence[Entry]) -> list[str]:
    """What a build computes cannot be compared with the pins, and pins of tools alone do not answer for it."""
    ships = any(not entry.dev for entry in entries)
    compiled = "".join(file.file.text for file in reach.parsed.values() if file.compiled)
    names = [name for name in (pyproject.PYPROJECT, "setup.py") if ships or name in compiled]
    if project and not pyproject.computes_needs(project):
        names.append(pyproject.PYPROJECT)
    if pyproject.REQUIREMENTS_IN in compiled:
        names.append(pyproject.REQUIREMENTS_IN)
    return [posixpath.join(folder, name) for name in dict.fromkeys(names)]


def _entries(reach: Reach, shipped: Collection[str]) -> tuple[list[Entry], Lines]:
    found: dict[Pin, Entry] = {}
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
            found[pin] = locked(
                *pin,
                marker=marker,
                files=holders,
                extras=line.need.extras | (old.extras if old else frozenset()),
                dev=not any(holder in shipped for holder in holders),
            )
            for parent in file.via(place) if file.compiled else ():
                brings[pep440.normalise(parent)].append(Need(pin.name, version=pin.version))
    return [entry._replace(needs=brings.get(entry.name)) for entry in found.values()], numbers


def _ordinal(file: Requirements, place: int) -> tuple[str, str]:
    """Names a line in a way that lasts while others are added and removed."""
    need = file.lines[place].need
    assert need
    return need.name, str(file.places[need.name].index(place))


def _not_from_an_index(path: str, line: Line) -> Iterator[Unchecked]:
    if line.option not in (None, "--editable") or (line.need and not line.need.url):
        return
    origin = (line.need.url if line.need else None) or line.value
    egg = re.search(r"#egg=([\w.-]+)", origin)
    name = line.need.name if line.need else egg and egg[1]
    # In a conda environment, `pip freeze` names the folder in which each package was built.
    frozen = line.need and re.match(r"file:///(?!\$)", origin)
    if not frozen and (_LOCAL_FOLDER.fullmatch(origin) or (line.option and ":" not in origin)):
        return
    if "://" in origin or origin.startswith("git+") or re.search(r"\.(whl|zip|tar|gz|bz2|xz|tgz)\b", origin):
        yield Unchecked(path, name, f"line {line.number}: {elsewhere(origin)}")
    else:
        reason = f"{path} has no valid requirement on line {line.number}; correct it and run again"
        yield Unchecked(path, None, reason, unreadable="${" not in origin)
