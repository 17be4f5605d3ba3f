"""Finds a repository's modules, and sorts those that must change together into projects."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Unreadable, blaming, noting
from codegenie.ecosystems.fixtures import is_fixture
from codegenie.ecosystems.go import modfile, source
from codegenie.ecosystems.go.modfile import ModFile, Replace
from codegenie.ecosystems.go.source import Import
from codegenie.ecosystems.model import reachable
from codegenie.repo.files import Files, Unchecked
from codegenie.text import textfile

STDLIB = "stdlib"
"""OSV's name for the standard library."""


def joined(folder: str, name: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path


def load(files: Files, path: str) -> ModFile:
    if (file := documents.text(files, path)) is None:
        raise Unreadable(path, f"{path} has been deleted but git still tracks it; restore it, or commit its removal")
    with blaming(path):
        return modfile.parse(file)


@dataclass
class Code:
    """What some Go files import."""

    imports: list[Import] = field(default_factory=list)
    is_whole: bool = True  # each file could be read

    @classmethod
    def of(cls, files: Files, paths: Sequence[str]) -> "Code":
        contents = files.read_many(paths, textfile.MAX_BYTES)
        found = [source.imports(path, contents[path]) if path in contents else None for path in paths]
        return cls([each for own in found for each in own or ()], None not in found)


@dataclass
class Module:
    path: str  # of its go.mod
    mod: ModFile
    sources: list[str]
    work: ModFile | None = None  # the go.work that uses it

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    def replacement(self, name: str, version: str) -> tuple[Replace, str] | None:
        """The module's own `replace` that covers a release, with the file that has it."""
        return _replacement(self.mod, name, version)

    def in_workspace(self, name: str, version: str) -> tuple[Replace, str] | None:
        return _replacement(self.work, name, version) if self.work else None

    def linked_files(self) -> Iterator[str]:
        """The go.mod of each folder that replaces a module."""
        for mod in filter(None, (self.mod, self.work)):
            folders = (each.new_name for each in mod.replaces.values() if not each.new_version)
            yield from (joined(posixpath.dirname(mod.file.name), f"{folder}/go.mod") for folder in folders)


def _replacement(mod: ModFile, name: str, version: str) -> tuple[Replace, str] | None:
    found = mod.replaces.get((name, version)) or mod.replaces.get((name, ""))
    return (found, mod.file.name) if found else None


@dataclass
class Group:
    """The modules of a go.work, and those that a `replace` ties to each other. They must change together."""

    modules: list[Module]  # the topmost first

    @cached_property
    def works(self) -> dict[str, ModFile]:
        return {each.work.file.name: each.work for each in self.modules if each.work}

    @property
    def file(self) -> str:
        return min([*self.works, self.modules[0].path], key=lambda path: path.count("/"))

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.file)

    def location(self, module: Module) -> str:
        return joined("", posixpath.relpath(f"/{module.folder}", f"/{self.folder}"))

    def vendor_folder(self, module: Module, files: Files) -> str | None:
        """The folder of copies that a module is built from, if it has one."""
        folder = joined(posixpath.dirname(module.work.file.name) if module.work else module.folder, "vendor")
        return folder if f"{folder}/modules.txt" in files.paths else None


def groups(files: Files, paths: Sequence[str], problems: list[Unchecked]) -> list[Group]:
    """`paths` are of go.mod and go.work files. Those that cannot be read go to `problems`."""
    sources = _sources(files)
    modules: dict[str, Module] = {}
    for path in (path for path in paths if path.endswith("go.mod")):
        with noting(problems):
            modules[path] = Module(path, load(files, path), sources[posixpath.dirname(path)])
    links: dict[str, set[str]] = defaultdict(set)
    for path in sorted((path for path in paths if path.endswith("go.work")), key=len):
        with noting(problems):
            work = load(files, path)
            for used in (joined(posixpath.dirname(path), f"{folder}/go.mod") for folder in work.uses):
                if used in modules:
                    modules[used].work = work
                    links[path].add(used)
                    links[used].add(path)
                elif used not in files.paths:
                    problems.append(Unchecked(path, None, f"it uses {used}, which is missing or lies outside PATH"))
    for path, module in modules.items():
        for other in module.linked_files():
            if other in modules and is_fixture(other) == is_fixture(path):
                links[path].add(other)
                links[other].add(path)
    found = []
    while modules:
        tied = reachable([next(iter(modules))], links.__getitem__) & modules.keys()
        found.append(Group([modules.pop(path) for path in sorted(tied, key=lambda path: (path.count("/"), path))]))
    return found


def _sources(files: Files) -> dict[str, list[str]]:
    """The Go files that are built, by their module's folder."""
    roots = {posixpath.dirname(path) for path in files.paths if f"/{path}".endswith("/go.mod")}
    found = defaultdict(list)
    for path in (path for path in files.paths if path.endswith(".go")):
        folder = source.provider(path, roots) or ""
        if source.is_built(path[len(folder) :]):
            found[folder].append(path)
    return found
