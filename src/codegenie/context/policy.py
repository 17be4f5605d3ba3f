"""What a repository's people have laid down for a change: what must not be touched, and who owns the rest.

These few files are read directly, so that no setting of `gather` can hide one, and so that no probe has to run.
"""

import os
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from codegenie.context.task_classes import TASK_NAMES, task_name
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.errors import BadInput
from codegenie.repo.files import Files
from codegenie.repo.paths import folder_of, inside, language_of, upwards
from codegenie.text import textfile

_EXCEPTIONS = (".codegenie/exceptions.yaml", ".codegenie/exceptions.yml")


@dataclass(frozen=True)
class Ban:
    """An exception that is in force for a task. Paths are from the folder that the task runs in."""

    id: str
    file: str
    line: int | None
    reason: str
    expires: date | None
    packages: tuple[str, ...]
    covers: Callable[[str], bool] | None  # None if it names no paths

    @property
    def total(self) -> bool:
        return not (self.packages or self.covers)

    def forbids(self, what: str) -> str:
        until = f" until {self.expires}" if self.expires else ""
        return f"The exception {self.id} forbids {what}{until}: {' '.join(self.reason.split()).rstrip('.')}."

    def cited(self, what: str) -> str:
        return f"{self.forbids(what)} See {self.file}:{self.line}."

    def holds_file(self, path: str) -> bool:
        return not self.packages and (self.covers is None or self.covers(path))

    def held(self, inventory: Inventory) -> set[Pin]:
        """The pins that may not change: those that a covered file locks, and all that a covered workspace installs."""
        packages = list(inventory.packages.values())
        if covers := self.covers:
            files = {file for file in (*inventory.lockfiles, *inventory.manifests) if covers(file)}
            manifest = ecosystem_named(inventory.ecosystem).load_profile().workspace_manifest
            folders = {folder_of(file) or "." for file in files if posixpath.basename(file) == manifest}
            home = inventory.folder
            below = inventory.below(
                p.location
                for p in packages
                if p.source == "local" and posixpath.normpath(posixpath.join(home, p.location)) in folders
            )
            packages = [p for p in packages if p.location in below or files.intersection(p.files or [inventory.file])]
        names = set(map(ecosystem_named(inventory.ecosystem).normalise, self.packages))
        return {p.pin for p in packages if p.source != "local" and (not names or p.name in names)}


def bans_on(task: str, top: Path, prefix: str, committed: Files, today: date) -> tuple[list[Ban], list[str]]:
    """The bans from the folder at `prefix` and those above it, and warnings. An unreadable file raises BadInput."""
    found: list[Ban] = []
    warnings: list[str] = []
    for folder in upwards(prefix := prefix.rstrip("/")):
        for path in (inside(folder, name) for name in _EXCEPTIONS):
            shown = posixpath.relpath(f"/{path}", f"/{prefix}")
            try:
                if (data := _read(top, path, committed)) is not None:
                    found += _bans(task, shown, data, prefix[len(folder) :].lstrip("/"), today, warnings)
            except BadInput as error:
                raise BadInput(f"{shown}: {error}. It may forbid this task, so nothing was changed") from error
    return found, warnings


def _read(top: Path, path: str, committed: Files) -> bytes | None:
    """A file from the working tree, or else from the commit, since a sparse checkout may have it only there."""
    try:
        (top / path).lstat()
    except (FileNotFoundError, NotADirectoryError):
        return committed.read(path)
    except OSError as error:
        raise BadInput(f"it cannot be read ({error.strerror}); check its permissions") from error
    if not Path(os.path.realpath(top / path)).is_relative_to(top.resolve()):
        raise BadInput("it links to a place outside the repository; replace the link with the file")
    return textfile.read_bytes(top / path, "it")


def _bans(task: str, file: str, data: bytes, below: str, today: date, warnings: list[str]) -> Iterable[Ban]:
    """The bans in one file. `below` leads from the folder that the file speaks for to the one that the task runs in."""
    from codegenie.gather import authored
    from codegenie.gather.probes.organisation import exceptions
    from codegenie.gather.source import SourceText

    def covering(patterns: tuple[str, ...]) -> Callable[[str], bool]:
        matches = authored.globs(["*" if pattern in (".", "./", "/") else pattern for pattern in patterns])
        return lambda path: matches(posixpath.normpath(inside(below, path)))

    for row in exceptions.load(file, SourceText(data, language_of(file)), today):
        subject, tasks = f"{file}:{row.line}: the exception {row.id}", list(map(task_name, row.tasks))
        warnings += [
            f"{subject} names {name}, which is no task class; use {' or '.join(TASK_NAMES)}."
            for name in tasks
            if name not in TASK_NAMES
        ]
        if task in tasks and row.state == "expired":
            warnings.append(f"{subject} expired on {row.expires}, and forbids nothing; renew or remove it.")
        elif task in tasks:
            covers = covering(row.paths) if row.paths else None
            yield Ban(row.id, file, row.line, row.reason, row.expires, row.packages, covers)


def owners(committed: Files) -> tuple[Callable[[str], tuple[str, ...]] | None, list[str]]:
    """A function from a path to its owners, or None with no CODEOWNERS, and warnings. Raises BadInput."""
    if not any(path.endswith("CODEOWNERS") for path in committed.paths):
        return None, []
    from codegenie.gather.probes.operations.owners import PLACES, OwnerRule, owners_of, read_rules
    from codegenie.gather.records import Gap
    from codegenie.gather.source import SourceText

    for path in PLACES:
        if (data := committed.read(path)) is not None:
            read = list(read_rules(path, SourceText(data, language_of(path)).text))
            warnings = [f"{path}: {gap.reason}." for gap in read if isinstance(gap, Gap)]
            return owners_of(rule for rule in read if isinstance(rule, OwnerRule)), warnings
    return None, []
