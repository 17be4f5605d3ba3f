"""Reads a Pipenv project."""

import posixpath
from dataclasses import dataclass, field

import msgspec

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.model import Lines, Pin
from codegenie.ecosystems.python import exports, pep503, pyproject
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.source import GitCommit, LockedPackage, ParsedProject, local_folder, locked
from codegenie.repo.files import Files, Unchecked
from codegenie.text import jsontext, nested, tomltext
from codegenie.text.jsontext import Object


class _Package(msgspec.Struct):
    version: str = ""
    markers: str | None = None
    extras: list[str] = []
    index: str = ""
    git: str | None = None
    ref: str = ""
    file: str | None = None
    path: str | None = None


@dataclass
class ParsedPipenv(ParsedProject):
    lock: Object = field(default_factory=dict)
    pipfile: Document | None = None
    locks_itself: bool = False  # the project is one of its own dependencies, so its setup.py asks for others

    def entry(self, name: str) -> Object:
        """What the lockfile has on a package, in production if it is there."""
        categories = sorted(self.lock.keys() - {"_meta"}, key=lambda category: (category != "default", category))
        found = (e for each in categories for key, e in self.lock[each].items() if pep503.normalise(key) == name)
        return next(found, {})


def load(files: Files, path: str) -> ParsedPipenv:
    lock, folder = documents.required(files, path, jsontext.load), posixpath.dirname(path)
    if (version := nested.at(lock.value, "_meta", "pipfile-spec")) != 6:
        raise documents.unknown_version(path, version, "6")
    groups = documents.shaped(
        path, {k: v for k, v in lock.value.items() if k != "_meta"}, dict[str, dict[str, _Package]]
    )
    entries = {
        (entry := _entry(name, package, group != "default")).location: entry
        for group in sorted(groups, key="default".__eq__)
        for name, package in groups[group].items()
    }
    problems: list[Unchecked] = []
    manifest = path.removesuffix(".lock")
    asked: list[Need] = []
    pipfile = None
    with documents.noting(problems):
        if pipfile := documents.document(files, manifest, tomltext.load):
            for need in pyproject.pipfile_needs(pipfile):
                if not any(nested.text(pipfile.value, *need.where[1:3], key) for key in ("path", "file", "git")):
                    asked.append(need)
    linked = [posixpath.join(folder, entry.origin) for entry in entries.values() if entry.source == "local"]
    covered = [manifest, *(each for at in linked for each in pyproject.locked_with(at, None))]
    locks_itself = "" in entries
    entries[""] = LockedPackage("(project)", "", "local", needs=asked)

    def lines() -> Lines:
        return {
            (path, Pin(pep503.normalise(keys[1]), groups[keys[0]][keys[1]].version.lstrip("="))): line
            for keys, line in reversed(list(jsontext.key_lines(lock.file.text)))
            if len(keys) == 2 and keys[1] in groups.get(keys[0], ())
        }

    from_git = ((name, package) for group in groups.values() for name, package in group.items())
    source = ParsedPipenv(
        "pipenv",
        path,
        folder,
        list(entries.values()),
        [lock.file, *([pipfile.file] if pipfile else [])],
        lines,
        problems,
        manifests=covered,
        advice="run `pipenv lock` to bring them in step",
        commits={pep503.normalise(n): GitCommit(p.git.removeprefix("git+"), p.ref) for n, p in from_git if p.git},
        lock=lock.value,
        pipfile=pipfile,
        locks_itself=locks_itself,
    )
    return exports.attached(files, source)


def _entry(name: str, package: _Package, dev: bool) -> LockedPackage:
    extras, marker = frozenset(map(pep503.normalise, package.extras)), package.markers or ""
    entry = locked(name, package.version.lstrip("="), origin=package.index, marker=marker, dev=dev, extras=extras)
    origin = "git" if package.git else package.file or package.path
    if not origin:
        return entry
    is_download = package.git or "://" in origin.removeprefix("file://") or origin.endswith((".whl", ".gz", ".zip"))
    if is_download:
        return entry._replace(source="other", origin=origin)
    return entry._replace(source="local", origin=local_folder(origin))
