"""The environment of each project in a folder, as `fix` would build it."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from codegenie.config import RepoConfig, UserConfig, load_repo
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.environment import render
from codegenie.environment.describe import describe
from codegenie.environment.model import Environment, Step
from codegenie.environment.scope import Scope
from codegenie.errors import BadInput
from codegenie.repo.files import Commit, Files, Folder, Unchecked
from codegenie.repo.repository import Repo


class ProjectEnvironment(msgspec.Struct, frozen=True):
    file: str
    manager: str
    test_command: str | None
    environment: Environment


class Described(msgspec.Struct, frozen=True):
    projects: list[ProjectEnvironment]
    unreadable: list[Unchecked]
    warnings: list[str]

    def text(self) -> str:
        blocks = [
            [f"{each.file} ({each.manager})", *render.lines(each.environment, whole=True)] for each in self.projects
        ]
        blocks += [[f"{each.file} is not read: {each.reason}"] for each in self.unreadable]
        return "\n\n".join("\n".join(block) for block in blocks) or "No project was found here; check the path."


def describe_folder(folder: Path, user: UserConfig) -> Described:
    """Reads the last commit, as `fix` does. It runs none of the repository's code, and asks no registry."""
    files: Files
    whole: Files
    repo: Repo | None
    try:
        repo = Repo.open(folder)
    except BadInput:
        files = whole = Folder(folder)
        repo, prefix, warnings = None, "", ["this shows the files as they are; `fix` needs them in a git commit"]
    else:
        files, prefix, warnings = Commit(repo.folder, repo.commit), repo.prefix, []
        whole = Commit(repo.top, repo.commit) if prefix else files
    config = load_repo(folder)
    inventories, unchecked = discover(files, config.exclude)
    given = {text.partition("=")[0] for text in user.sandbox.env}
    projects = [
        _project(Scope(whole, prefix, inventory), config, given, repo)
        for inventory in (*inventories, *_without_lockfile(unchecked, inventories))
    ]
    warnings += config.unknown_projects(each.file for each in projects)
    return Described(projects, [entry for entry in unchecked if entry.unreadable], warnings)


def _without_lockfile(unchecked: Sequence[Unchecked], inventories: Sequence[Inventory]) -> Iterator[Inventory]:
    """The projects whose packages only a registry could tell, with none."""
    seen = {(each.ecosystem, posixpath.dirname(path)) for each in inventories for path in (each.file, *each.manifests)}
    for path in (entry.file for entry in unchecked if not entry.unreadable):
        folder, name = posixpath.split(path)
        for ecosystem in ECOSYSTEMS:
            usual = next((each for each in ecosystem.managers if each.told_its_files), ecosystem.managers[0])
            if (name in ecosystem.manifests or usual.claims(path)) and (ecosystem.name, folder) not in seen:
                seen.add((ecosystem.name, folder))
                yield Inventory(ecosystem.name, ecosystem.scheme, usual.name, path, {}, ())


def _project(scope: Scope, config: RepoConfig, given: set[str], repo: Repo | None) -> ProjectEnvironment:
    locked_on = repo.changed_on(scope.inventory.lockfiles) if repo else None
    environment = describe(scope.files, scope.inventory, config, scope.prefix, given, locked_on=locked_on)
    if environment.test is None and (command := scope.rules.manifest_test(scope.files, scope.folder, scope.inventory)):
        manifests = (posixpath.join(scope.folder, name) for name in scope.ecosystem.project_files)
        test = Step(command, file=next((path for path in manifests if path in scope.files.paths), None))
        environment = msgspec.structs.replace(environment, test=test)
    shown = render.masked(environment)
    return ProjectEnvironment(
        scope.inventory.file, scope.inventory.manager, shown.test.command if shown.test else None, shown
    )
