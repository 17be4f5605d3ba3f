"""The ways in which a project's requirements files get installed, as questions for the solver.

A production file is installed alone, so a pin in another file does not count for it. A development file is installed
with the production files that it includes, or else beside the main one.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from codegenie.ecosystems.python import markers
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.pip.layout import is_dev
from codegenie.ecosystems.python.pip.source import ParsedPip
from codegenie.ecosystems.python.solver import Target


class Install(NamedTuple):
    file: str  # the file that is given to pip
    is_dev: bool
    asked: list[Need]
    target: Target


def of(source: ParsedPip, python: str) -> Iterator[Install]:
    """A project's installs, production's first. What the manifests ask for goes with the file that pins most of it."""
    in_manifests = [need for need in source.asked if need.where[0] not in source.parsed]
    for_production = [need for need in in_manifests if need.kind != "dev"]
    shipped = {path: source.reaches[path] for path in _production_files(source)} or {source.file: set()}
    main = _pinning_most(source, shipped, for_production)
    for path, files in shipped.items():
        yield Install(path, False, *_question(source, python, files, for_production if path == main else []))
    development = {}
    for path in filter(is_dev, source.reaches.keys() & source.roots):
        includes_production = not all(map(is_dev, source.reaches[path] & source.reaches.keys()))
        development[path] = source.reaches[path] | (set() if includes_production else shipped[main])
    if development or for_production != in_manifests:
        development = dict(sorted(development.items())) or {main: shipped[main]}
        first = _pinning_most(source, development, in_manifests)
        for path, files in development.items():
            more = in_manifests if path == first else for_production
            yield Install(path, True, *_question(source, python, files, more))


def _production_files(source: ParsedPip) -> list[str]:
    """The files that may be installed alone: not those inside one whose name says that production installs it."""
    paths = [path for path in source.reaches if not is_dev(path)]

    def is_part_of(path: str, other: str) -> bool:
        is_main = re.search(r"(?i)prod|^requirements\.txt$", posixpath.basename(other))
        return bool(is_main) and path in source.reaches[other] and other not in source.reaches[path]

    alone = [path for path in paths if not any(is_part_of(path, other) for other in paths)]
    return sorted(alone, key=lambda path: len(source.reaches[path]))


def _pinning_most(source: ParsedPip, choices: dict[str, set[str]], needs: list[Need]) -> str:
    names = {need.name for need in needs}
    holders = [set(entry.files) for entry in source.entries if entry.name in names]
    return max(choices, key=lambda path: (sum(bool(choices[path] & each) for each in holders), path == source.file))


def _question(source: ParsedPip, python: str, files: set[str], more: list[Need]) -> tuple[list[Need], Target]:
    machine = markers.linux(python)
    pins: dict[str, list[str]] = defaultdict(list)
    asked = []
    for entry in source.entries:
        if entry.source == "registry" and files & set(entry.files) and markers.where(entry.marker) & machine:
            pins[entry.name].append(entry.version)
            if files & set(source.open_holders(entry)):
                asked.append(Need(entry.name, extras=entry.extras))
    whole = pins.keys() - {need.name for need in asked}
    inputs = {f"{path.removesuffix('.txt')}.in" for path in files}
    own = [need for need in source.asked if need.where[0] in files or need.where[0] in inputs] + more
    limits = [need for need in own if need.kind == "peer" and need.machines() & machine]
    for_linux = {need.name for need in own if need.machines() & machine}
    # What the project asks for on another platform alone is resolved too, as far as Linux's metadata tells.
    for need in own:
        machines = machine if need.name in for_linux else markers.with_python(f"=={python}.*")
        if need.kind != "peer" and need.machines() & machines:
            asked.append(need._replace(spec="") if need.name in pins else need)
    return asked, Target(dict(pins), whole, limits, source.not_from_an_index, python)
