"""Recognises the files that declare dependencies although no manager claims them by name."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from codegenie.errors import BadInput
from codegenie.repo.files import Files
from codegenie.text import textfile

OTHER_LOCKS = {"bun.lockb", "deno.lock", "pdm.lock", "pixi.lock", "shrinkwrap.yaml"}
NOT_READ = {
    *OTHER_LOCKS,
    "go.mod", "Gopkg.lock", "glide.lock", "Cargo.lock", "pom.xml", "build.gradle", "build.gradle.kts",
    "gradle.lockfile", "build.sbt", "ivy.xml", "project.clj", "deps.edn", "Gemfile.lock", "gems.locked",
    "composer.lock", "packages.lock.json", "packages.config", "paket.lock", "mix.lock", "rebar.lock", "pubspec.lock",
    "Package.resolved", "Podfile.lock", "Cartfile.resolved", "conan.lock", "vcpkg.json", "renv.lock", "bower.json",
    "conda-lock.yml", "environment.yml", "environment.yaml", "stack.yaml.lock", "cabal.project.freeze",
    "Manifest.toml", "cpanfile.snapshot",
}  # fmt: skip
NOT_READ_ENDINGS = (".csproj", ".fsproj", ".vbproj")
# Each of these is listed unless its lockfile, in its folder or one above, is listed in its place.
UNLOCKED = {
    "Cargo.toml": "Cargo.lock", "Gemfile": "Gemfile.lock", "composer.json": "composer.lock", "mix.exs": "mix.lock",
    "pubspec.yaml": "pubspec.lock", "Package.swift": "Package.resolved", "Podfile": "Podfile.lock",
    "conanfile.txt": "conan.lock", "conanfile.py": "conan.lock", "pixi.toml": "pixi.lock",
    "cpanfile": "cpanfile.snapshot",
    "paket.dependencies": "paket.lock", "rebar.config": "rebar.lock", "stack.yaml": "stack.yaml.lock",
}  # fmt: skip

_LISTS = (".txt", ".in", ".pip", ".lock")
_OTHER_NAMES = re.compile(r"tox\.ini$|deno\.jsonc?$|requirements?(?![a-z])(?!.*\.(md|rst|html|py|[jt]sx?)$)")
_LARGEST = 2 << 20
_MOST_IN_A_FOLDER = 200  # a folder with more such files holds data
# These are compiled only when they are used, which in most scans is never.
_NAMED = r"(?<![a-z])(requirements?|reqs?)(?![a-z])"
_SUGGESTIVE = r"req|dep|env|conda|constraint|pin"
_PACKAGE = r"[A-Za-z0-9][\w.-]*+\s*+(?:\[[\w\s,.-]*+\])?\s*+"
_RANGE = rf"{_PACKAGE}\(?(?:(?:===?|~=|!=|[<>]=?)\s*+v?\d[\w.*+!-]*+\s*+,?\s*+)++\)?\s*+(?:;.*|--hash.*|\\)?"
_OTHER_LINE = rf"{_PACKAGE}(?:;.*|@\s*\S+.*|\\)?|--?[a-z].*|(?:\w+\+)?\w+://\S+|\.\S*|[\w.-]+/\S*"
_CONDA = r"(?m)^dependencies:[ \t]*(?:#.*)?\s*(?:#.*\s*)*(?:- *[\"']?[\w.:-]+(?:[ \t]*[=<>#\"'].*|\r?$)|\[\s*[\w\"'])"
_CONDA_LINE = r"[\w.-]+=\d.*"
_CONDA_WORDS = r"(?m)^channels:|\b(?:python|pip)\b|\w[<>]?==?\d"
_CONDA_RECIPE = r"(?m)^requirements:\s+(?:build|host|run):"
_TOX_PIN = r"(?m)^deps\s*=(?:.*\n[ \t])*?.*\w\s*[=<~]=?\s*\d"


class Recognised(NamedTuple):
    by_manager: dict[str, list[str]]
    inputs: list[str]  # in pip's format, but meant for pip-compile
    not_read: list[str]


def is_not_read(path: str) -> bool:
    return posixpath.basename(path) in NOT_READ or path.endswith(NOT_READ_ENDINGS)


def without_their_lock(paths: Iterable[str]) -> Iterator[str]:
    known = set(paths)
    for path in sorted(known):
        if lock := UNLOCKED.get(posixpath.basename(path)):
            steps = path.split("/")[:-1]
            if all("/".join([*steps[:depth], lock]) not in known for depth in range(len(steps) + 1)):
                yield path


def may_declare(path: str) -> bool:
    """Whether a file's name makes it worth a look by `by_content`."""
    is_generated = ".egg-info/" in path or ".dist-info/" in path
    name = path.rpartition("/")[2].lower()
    return (name.endswith((*_LISTS, ".yml", ".yaml")) or bool(_OTHER_NAMES.match(name))) and not is_generated


def by_content(files: Files, paths: list[str]) -> Recognised:
    folder_sizes = Counter(map(posixpath.dirname, paths))
    worth_reading = [
        path
        for path in paths
        if folder_sizes[posixpath.dirname(path)] <= _MOST_IN_A_FOLDER or re.search(_SUGGESTIVE, path.lower())
    ]
    found = Recognised({"pip": []}, [], [])
    for path, data in files.read_many(worth_reading, _LARGEST).items():
        try:
            text = textfile.decode(path, data).readable
        except BadInput:  # it is not text
            continue
        if not path.lower().endswith(_LISTS):
            if _declares_in_another_form(posixpath.basename(path).lower(), text):
                found.not_read.append(path)
        elif re.search(r"(?m)^@EXPLICIT\s*$|^# \$ conda create .*--file", text):
            found.not_read.append(path)
        elif _lists_requirements(path, text):
            (found.inputs if path.endswith(".in") else found.by_manager["pip"]).append(path)
        elif posixpath.basename(path).lower() in ("dependencies.txt", "deps.txt") and _count(text).has_only_names:
            found.not_read.append(path)
    return found


def _declares_in_another_form(name: str, text: str) -> bool:
    if name == "tox.ini":
        return bool(re.search(_TOX_PIN, text))
    if name.startswith("deno.json"):
        return bool(re.search(r'"(npm|jsr):', text))
    if not name.endswith((".yml", ".yaml")):  # such as the template of a requirements file
        return _count(text).ranges > 0
    # Helm and Ansible have `dependencies` too, but theirs are tables, with no versions in this form.
    is_environment = "dependencies:" in text and re.search(_CONDA, text) and re.search(_CONDA_WORDS, text)
    return bool(is_environment or (name == "meta.yaml" and re.search(_CONDA_RECIPE, text)))


class _LineCounts(NamedTuple):
    """How many of a file's lines are of each kind."""

    ranges: int  # requirements with a version
    others: int  # bare names, options, paths and URLs
    conda: int  # `name=1.0`
    faults: int

    @property
    def has_only_names(self) -> bool:
        return self.others > 0 and not (self.ranges or self.conda or self.faults)


def _count(text: str) -> _LineCounts:
    kinds = (_RANGE, _OTHER_LINE, _CONDA_LINE)
    counts = [0] * (len(kinds) + 1)
    for raw in text.splitlines()[:500]:
        if line := re.split(r"(?:^|\s)#", raw[:1000])[0].strip():
            counts[next((at for at, kind in enumerate(kinds) if re.fullmatch(kind, line)), -1)] += 1
    return _LineCounts(*counts)


def _lists_requirements(path: str, text: str) -> bool:
    """Whether a file is in pip's format. If its path does not suggest that, it must consist mostly of versions."""
    lines = _count(text)
    if re.search(_NAMED, path.lower()):
        return any(lines) and lines.ranges + lines.conda >= lines.faults
    return lines.ranges > 3 * (lines.conda + lines.faults)
