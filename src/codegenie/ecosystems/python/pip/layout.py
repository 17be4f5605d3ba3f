"""Works out which requirements files belong together, and which of them serve development alone."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.python import markers, pep440
from codegenie.ecosystems.python.needs import DEVELOPMENT
from codegenie.ecosystems.python.pip import lines
from codegenie.ecosystems.python.pip.lines import Requirements
from codegenie.repo.files import Files, Unchecked

Parsed = dict[str, Requirements]
"""Requirements files by path."""


class Included:
    """Some files and all that they include, each read once."""

    def __init__(self, files: Files, roots: Sequence[str], cache: Parsed) -> None:
        self.parsed: Parsed = {}
        self.required: set[str] = set()  # the rest are constraints
        self.problems: list[Unchecked] = []
        self._files, self._cache = files, cache
        queue = [(path, True, path) for path in reversed(roots)]
        while queue:
            path, required, parent = queue.pop()
            known = path in self.required if required else path in self.parsed
            if known or not (found := self._read(path, parent)):
                continue
            self.parsed[path] = found
            if required:
                self.required.add(path)
            queue += [(to, line.option == "--requirement", path) for line, to in reversed(found.includes)]

    def _read(self, path: str, parent: str) -> Requirements | None:
        if "://" in path or path.startswith(("../", "/")):
            reason = f"it includes {path}, which lies outside the folder that is scanned"
            self.problems.append(Unchecked(parent, None, reason))
            return None
        with documents.noting(self.problems):
            with documents.blaming(path):
                if path not in self._cache and (file := documents.text(self._files, path)):
                    self._cache[path] = lines.parse(file)
            if path not in self._cache:
                raise Unreadable(parent, f"{parent} includes {path}, which does not exist; correct that line")
        return self._cache.get(path)

    def pins(self) -> Iterator[tuple[Pin, int]]:
        """Each pin in the files, with the machines that it applies to."""
        for file in self.parsed.values():
            for line in file.lines:
                if line.need and (version := line.pin):
                    yield Pin(line.need.name, version[1]), markers.where(line.need.marker)


def inputs_of(files: Files, reach: Included, cache: Parsed) -> tuple[Included, Parsed]:
    """The `.in` file of each of these with all that it includes and, of those, the ones that are only inputs.

    Those are what pip-compile reads to write the files: `.in` files, and the hand-written constraints that they name.
    """
    named = [f"{path.removesuffix('.txt')}.in" for path in reach.parsed]
    inputs = Included(files, [path for path in named if path in files.paths], cache)

    def is_input(path: str, file: Requirements) -> bool:
        limits = path not in inputs.required and "constraint" in posixpath.basename(path)
        return path.endswith(".in") or (limits and not (file.compiled or file.hashed))

    own = {path: file for path, file in inputs.parsed.items() if path not in reach.parsed and is_input(path, file)}
    return inputs, own


@dataclass
class _FileGroup:
    roots: list[str] = field(default_factory=list)
    ties: set[str] = field(default_factory=set)  # its folders and files
    versions: dict[str, list[tuple[str, int]]] = field(default_factory=lambda: defaultdict(list))

    def conflicts(self, pins: Iterable[tuple[Pin, int]]) -> bool:
        return any(
            machines & other and pep440.key(pin.version) != pep440.key(known)
            for pin, machines in pins
            for known, other in self.versions.get(pin.name, ())
        )


def project_folder(path: str) -> str:
    *above, _ = path.split("/")
    for depth, step in enumerate(above):
        if step.lower() in ("requirements", "reqs") or (step in ("tests", "test") and depth == len(above) - 1):
            return "/".join(above[:depth])
    return "/".join(above)


def is_dev(path: str) -> bool:
    """Whether a file serves development alone. A folder counts only by its whole name: `docs-api` may be a service."""
    folder, name = posixpath.split(path.lower())
    return bool(DEVELOPMENT.search(name) or DEVELOPMENT.fullmatch(posixpath.basename(folder)))


def projects(files: Files, paths: Sequence[str], cache: Parsed) -> list[list[str]]:
    """Groups files into projects. They go together if they share a folder or an include, and no pins conflict."""
    reaches = {path: Included(files, [path], cache) for path in paths}
    included = {
        other
        for path, reach in reaches.items()
        for other in reach.required
        if other != path and path not in getattr(reaches.get(other), "required", ())
    }
    constraints = {
        other for reach in reaches.values() for other in reach.parsed.keys() - reach.required if "constraint" in other
    }
    inputs = {other for reach in reaches.values() for other in inputs_of(files, reach, cache)[1]}
    roots = set(paths) - included - constraints - inputs
    groups: list[_FileGroup] = []
    for path in sorted(roots, key=lambda path: (is_dev(path), path.count("/"), len(path), path)):
        ties, pins = {f"{project_folder(path)}/", *reaches[path].parsed}, list(reaches[path].pins())
        group = next((group for group in groups if group.ties & ties and not group.conflicts(pins)), None)
        if group is None:
            groups.append(group := _FileGroup())
        group.roots.append(path)
        group.ties |= ties
        for pin, machines in pins:
            group.versions[pin.name].append((pin.version, machines))
    return [group.roots for group in groups]
