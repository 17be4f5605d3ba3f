"""Finds every project in a repository, and names every dependency file that could not be checked."""

import posixpath
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from codegenie.ecosystems.files import Files
from codegenie.ecosystems.model import Inventory, Unchecked
from codegenie.ecosystems.npm import reader as npm
from codegenie.errors import BadInput

_OTHER_JAVASCRIPT_LOCKS = ("yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "deno.lock")
_NOT_READ = {
    *_OTHER_JAVASCRIPT_LOCKS,
    "Pipfile.lock", "Pipfile", "poetry.lock", "uv.lock", "pdm.lock", "pylock.toml", "pyproject.toml", "setup.py",
    "go.mod", "Cargo.lock", "pom.xml", "build.gradle", "build.gradle.kts", "Gemfile.lock", "composer.lock",
    "packages.lock.json", "mix.lock", "pubspec.lock", "Package.resolved",
}  # fmt: skip


def discover(files: Files, exclude: Sequence[str]) -> tuple[list[Inventory], list[Unchecked]]:
    excluded = _matcher(exclude)
    inventories: list[Inventory] = []
    unchecked = [entry for entry in files.closed if not excluded(f"{entry.file}/")]
    folders = set()
    for path in sorted(files.paths):
        folder, name = posixpath.split(path)
        if name in (npm.MANIFEST, *npm.LOCKFILES) and not excluded(path):
            folders.add(folder)
        elif (name in _NOT_READ or fnmatchcase(name, "requirements*.txt")) and not excluded(path):
            unchecked.append(Unchecked(path, None, "codegenie does not read this kind of file yet"))
    covered: set[str] = set()
    for folder in sorted(folders):  # a workspace's root comes before its members
        manifest = posixpath.join(folder, npm.MANIFEST)
        try:
            if inventory := npm.read(files, folder):
                inventories.append(inventory)
                covered.update(inventory.manifests)
                unchecked += [entry for entry in inventory.unchecked if not excluded(entry.file)]
            elif manifest not in covered and npm.has_dependencies(files, folder):
                unchecked += _unlocked(files, folder)
        except npm.Unreadable as error:
            unchecked.append(Unchecked(error.file, None, str(error), unreadable=True))
    if not (folders or unchecked or exclude):
        unchecked.append(Unchecked(".", None, "no manifest or lockfile was found here; check the path"))
    return inventories, list(dict.fromkeys(unchecked))


def _unlocked(files: Files, folder: str) -> list[Unchecked]:
    if any(posixpath.join(folder, name) in files.paths for name in _OTHER_JAVASCRIPT_LOCKS):
        return []  # listed under its lockfile
    reason = (
        "it has no npm lockfile, so its versions are unknown; run `npm install --package-lock-only` and "
        "commit the result, or, if it is a workspace, run codegenie at the workspace root"
    )
    return [Unchecked(posixpath.join(folder, npm.MANIFEST), None, reason)]


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    import pathspec

    try:
        return pathspec.GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise BadInput(f"an exclude pattern is not valid ({error}); write it as in .gitignore") from error
