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
from codegenie.repo.files import Files
from codegenie.repo.unchecked import Unchecked


class Included:
    """Some files and all that they include, each read once."""

    def __init__(self, files: Files, roots: Sequence[str], cache: dict[str, Requirements]) -> None:
        self.parsed: dict[str, Requirements] = {}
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
            self.required |= {path} if required else set()
            queue += [(to, line.option == "--requirement", path) for line, to in reversed(found.includes)]

    def _read(self, path: str, parent: str) -> Requirements | None:
        if "://" in path or path.startswith(("../", "/")):
            self.problems.append(
                Unchecked(parent, None, f"it includes {path}, which lies outside the folder that is scanned")
            )
            return None
        try:
            with documents.blaming(path):
                if path not in self._cache and (file := documents.text(self._files, path)):
                    self._cache[path] = lines.parse(file)
            if path not in self._cache:
                raise Unreadable(parent, f"{parent} includes {path}, which does not exist; correct that line")
        except Unreadable as error:
            self.problems.append(error.unchecked)
        return self._cache.get(path)

    def pins(self) -> Iterator[tuple[Pin, int]]:
        """Each with the machines that it applies to."""
        for file in self.parsed.values():
            for line in file.lines:
                if line.need and (version := line.pin):
                    yield Pin(line.need.name, version[1]), markers.where(line.need.marker)


def inputs_of(files: Files, reach: Included, cache: dict[str, Requirements]) -> Included:
    """What pip-compile reads to write these files: each one's `.in` file, and the constraints that those name."""
    named = [f"{path.removesuffix('.txt')}.in" for path in reach.parsed]
    inputs = Included(files, [path for path in named if path in files.paths], cache)

    def is_input(path: str, file: Requirements) -> bool:
        limits = path not in inputs.required and "constraint" in posixpath.basename(path)
        return path.endswith(".in") or (limits and not (file.compiled or file.hashed))

    inputs.parsed = {
        path: file for path, file in inputs.parsed.items() if path not in reach.parsed and is_input(path, file)
    }
    return inputs


@dataclass
class _Group:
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
    """A folder counts only by its whole name, since `dev-portal` or `docs-api` may well be a service."""
    folder, name = posixpath.split(path.lower())
    return bool(DEVELOPMENT.search(name) or DEVELOPMENT.fullmatch(posixpath.basename(folder)))


def projects(files: Files, paths: Sequence[str], cache: dict[str, Requirements]) -> list[list[str]]:
    """Files go together if they share a folder or an included file, and can be installed together."""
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
    inputs = {other for reach in reaches.values() for other in inputs_of(files, reach, cache).parsed}
    roots = set(paths) - included - constraints - inputs
    groups: list[_Group] = []
    for path in sorted(roots, key=lambda path: (is_dev(path), path.count("/"), len(path), path)):
        ties, pins = {f"{project_folder(path)}/", *reaches[path].parsed}, list(reaches[path].pins())
        group = next((group for group in groups if group.ties & ties and not group.conflicts(pins)), None)
        if group is None:
            groups.append(group := _Group())
        group.roots.append(path)
        group.ties |= ties
        for pin, machines in pins:
            group.versions[pin.name].append((pin.version, machines))
    return [group.roots for group in groups]
