"""Finds a task's manifest: the repository's, or else the user's, or else the one that is shipped."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from codegenie import config
from codegenie.context.bundle import entries
from codegenie.context.facts import Context
from codegenie.context.task_classes import task_name
from codegenie.errors import BadInput
from codegenie.gather import authored
from codegenie.gather.source import SourceText
from codegenie.repo.paths import folder_of
from codegenie.secrets.redact import short

Origin = Literal["shipped", "user", "repository"]


class Budget(msgspec.Struct, frozen=True):
    files: int
    tokens: int


_DEFAULT = Budget(files=50, tokens=16_000)


@dataclass(frozen=True)
class Manifest:
    task: str
    origin: Origin
    written: entries.ManifestFile
    budget: Budget
    notes: list[str]


class TaskSummary(msgspec.Struct, frozen=True):
    name: str
    origin: Origin
    description: str
    budget: Budget | None
    problem: str | None = None  # why its manifest does not load


class _File(NamedTuple):
    origin: Origin
    place: str
    source: Callable[[], SourceText]


def _every_file(context: Context) -> Iterator[_File]:
    for path in sorted(Path(__file__).with_name("manifests").glob("*")):
        yield _File("shipped", path.name, partial(authored.read_user_file, path))
    for path in sorted((config.home() / "manifests").glob("*")):
        yield _File("user", f"{authored.USER}/manifests/{path.name}", partial(authored.read_user_file, path))
    snapshot = context.gathering.snapshot
    for name in sorted(name for name in snapshot.statuses if folder_of(name) == ".codegenie/manifests"):
        yield _File("repository", name, partial(lambda name: SourceText(snapshot.read(name), "YAML"), name))


def _files(context: Context) -> dict[str, list[_File]]:
    """The manifests' files by task: the shipped one, the user's, the repository's. The last wins."""
    found: dict[str, list[_File]] = {}
    for file in _every_file(context):
        path = Path(file.place)
        if path.suffix in (".yaml", ".yml") and not path.name.startswith("."):
            found.setdefault(task_name(path.stem), []).append(file)
    return found


def _load(task: str, files: list[_File]) -> Manifest:
    budget, notes = _DEFAULT, []
    for number, file in enumerate(files):
        if number and files[number - 1].origin == file.origin:
            raise BadInput(f"{files[number - 1].place} and {file.place} are both for {task}; remove one")
        try:
            written = entries.read(file.source())
        except BadInput as error:
            raise BadInput(f"{file.place}: {error}") from error
        asked = Budget(written.budget.files or budget.files, written.budget.tokens or budget.tokens)
        allowed = Budget(min(asked.files, budget.files), min(asked.tokens, budget.tokens))
        if file.origin == "repository" and asked != allowed:
            notes.append(
                f"A repository cannot raise the budget above {budget.files} files and {budget.tokens} tokens; "
                "--max-files and --max-tokens can."
            )
        budget = allowed if file.origin == "repository" else asked
    return Manifest(task, files[-1].origin, written, budget, notes)


def find(context: Context, task: str) -> Manifest:
    files, task = _files(context), task_name(task)
    if task not in files:
        raise BadInput(
            f"there is no manifest for the task {task}; use {', '.join(sorted(files))}, "
            "or write one in .codegenie/manifests/"
        )
    return _load(task, files[task])


def tasks(context: Context) -> list[TaskSummary]:
    found = []
    for name, files in sorted(_files(context).items()):
        try:
            loaded = _load(name, files)
            found.append(TaskSummary(name, loaded.origin, short(loaded.written.description, 300), loaded.budget))
        except BadInput as error:
            found.append(TaskSummary(name, files[-1].origin, "", None, str(error)))
    return found
