"""Locks and installs with uv."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from codegenie.ecosystems import documents
from codegenie.ecosystems.model import Edge, Edit, Inventory, Pin, Refused
from codegenie.ecosystems.project import AgeLimit, Project, Tree
from codegenie.ecosystems.python import interpreters, pep440, pyproject, tools
from codegenie.ecosystems.python.client import PythonClient
from codegenie.ecosystems.python.interpreters import Python
from codegenie.ecosystems.python.resolver import LockingResolver, Moves
from codegenie.ecosystems.python.runner import PythonRunner
from codegenie.ecosystems.python.settings import PipSettings, is_remote, uv_indexes
from codegenie.ecosystems.python.source import LockedPackage
from codegenie.ecosystems.python.uv import reader
from codegenie.ecosystems.python.uv.folders import FolderIndexes
from codegenie.ecosystems.python.uv.reader import ParsedUv
from codegenie.ecosystems.web import parse_time
from codegenie.ecosystems.workarea import WorkArea
from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox.job import Run
from codegenie.sandbox.network import without_login
from codegenie.text import nested, tomltext
from codegenie.text.textfile import decode

# The releases that write each revision of the lockfile.
_WRITERS = {0: ">=0.5,<0.6", 1: ">=0.6,<0.6.15", 2: ">=0.6.15,<0.8.4", 3: ">=0.8.4,<0.12.21"}
_OPTIONS = {
    "exclude-newer": "UV_EXCLUDE_NEWER",
    "resolution-mode": "UV_RESOLUTION",
    "prerelease-mode": "UV_PRERELEASE",
    "fork-strategy": "UV_FORK_STRATEGY",
}


class UvResolver(LockingResolver[ParsedUv]):
    folders: FolderIndexes

    def relock(
        self, edited: ParsedUv, moves: Moves, before: Inventory, draft: Inventory, background: bool
    ) -> dict[str, bytes]:
        # uv forgets every locked version of a package that it is told to upgrade, so each is named, with its marker.
        names = {old.name for old in moves}
        asked = [f"{old.name}=={version}" for old, version in moves.items() if not old.version]
        for entry in edited.entries:
            if entry.name in names and entry.source == "registry":
                asked.append(
                    f"{entry.name}=={moves.get(entry.pin, entry.version)}" + f"; {entry.marker}" * bool(entry.marker)
                )
        argv = ["uv", "lock", *(f"--upgrade-package={requirement}" for requirement in asked)]
        with self.scratch(edited) as view:
            draft_text = self.folders.for_copy(edited.documents[0].readable, view.tree)
            self.area.write(view.tree, self.source.file, draft_text.encode())
            run = self.client.download(view, argv, [*argv, "--no-build"], enough=True, background=background)
            text = self.folders.from_copy(self.area.relocked(view, self.source.file, run).text, view.tree)
            files = {self.source.file: self.source.documents[0].in_own_form(text)}
        after = self.load(files)
        if after.lock.revision != edited.lock.revision:
            raise Unavailable(
                f"uv would change {self.source.file} from revision {edited.lock.revision} to {after.lock.revision}; "
                "set `required-version` in [tool.uv] to the release that wrote it, or run `uv lock` and commit"
            )
        if moved := from_another_index(edited.entries, after.entries):
            raise Refused(f"it would take {moved[0]} from another index")
        return files

    def override(self, tree: Tree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """It replaces every requirement for the package, extras included."""
        project = self.source.project
        if edge.override or project is None or project.file.name in self.area.shared:
            return super().override(tree, edge, version, by_parent)
        extras = ",".join(sorted(self.index.use_of(Pin(edge.slot, version)).extras))
        value = f"{edge.slot}{f'[{extras}]' * bool(extras)}{pep440.both(f'^{version}')}"
        return [
            Edit(
                project.file.name, ("tool", "uv", "override-dependencies", tomltext.APPEND + edge.slot), value, version
            )
        ]


def from_another_index(before: Iterable[LockedPackage], after: Iterable[LockedPackage]) -> list[str]:
    """A package may have an index for each platform. One that is new may come from any that is in use."""
    origins = defaultdict(set)
    for entry in before:
        origins[entry.name].add(entry.origin)
    in_use = set().union(*origins.values())
    return [entry.name for entry in after if entry.origin not in origins.get(entry.name, in_use)]


class UvRunner(PythonRunner):
    folders: FolderIndexes
    choices: list[list[str]]
    """What to install, the most first. The baseline settles on one."""

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        self.write(tree.files)
        if self.folders.outside:
            text = decode(self.source.file, tree.files[self.source.file]).readable
            self.write({self.source.file: self.folders.for_copy(text, self.area.checkout).encode()})
        if fresh or self.client.settings.has_logins:
            self.clear()
        with self.area.box.view(self.area.checkout) as view:
            while True:
                argv = ["uv", "sync", "--locked", *self.choices[0]]
                run = self.client.download(view, argv, [*argv, "--no-build", "--no-install-workspace"])
                if run.ok or len(self.choices) == 1:
                    del self.choices[1:]
                    return " ".join(argv), run
                del self.choices[0]


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    source = reader.load(area.files, inventory.file)
    if source.project is None:
        raise BadInput(f"{inventory.file} has no readable pyproject.toml beside it; commit one and run again")
    own = documents.document(area.files, posixpath.join(source.folder, "uv.toml"), tomltext.load)
    settings = own.value if own else source.settings
    python = interpreters.choose(area, source.folder, source.requires_python)
    client = PythonClient(area, PipSettings.load(), python, source.folder)
    declared, writers = nested.text(settings, "required-version"), _WRITERS.get(source.lock.revision, ">=0.12.21")
    folder = tools.provide(client, "uv", [pep440.both(declared, writers), *filter(None, [declared])], Python.own())[1]
    program = next(path for path in (folder / "bin/uv", folder / "uv") if path.is_file())
    client.add_program("uv", [str(program)], program)
    client.env |= {"UV_PYTHON": str(python.program), "UV_PYTHON_DOWNLOADS": "never", "UV_LINK_MODE": "copy"}
    client.env |= {"UV_NO_PROGRESS": "1", "UV_NATIVE_TLS": "1"}
    client.env |= {
        name: str(source.lock.options[key])
        for key, name in _OPTIONS.items()
        if key in source.lock.options.keys() - settings.keys()
    }
    origins = {entry.name: entry.origin for entry in source.entries if entry.source == "registry"}
    folders = FolderIndexes(client, origins.values())
    urls = {origin: path.as_uri() for origin, path in folders.outside.items()}
    paged = {o for name, o in origins.items() if o in folders.paths and (folders.paths[o] / name).is_dir()}
    # The lockfile may have been made with an index that only its author's own settings name.
    named = {without_login(url).rstrip("/").removeprefix("./") for url in uv_indexes(settings)}
    unnamed = [o for o in dict.fromkeys(origins.values()) if not {o.rstrip("/"), urls.get(o)} & named]
    indexes = [urls.get(o, o if is_remote(o) else f"./{o}") for o in unnamed if is_remote(o) or o in paged]
    indexes.sort(key=lambda url: url != client.settings.public)
    client.env |= {"UV_INDEX_URL": "".join(indexes[:1]), "UV_EXTRA_INDEX_URL": " ".join(indexes[1:])}
    client.env["UV_FIND_LINKS"] = ",".join(urls.get(o, o) for o in unnamed if not is_remote(o) and o not in paged)

    def places(name: str) -> list[str]:
        found = [origins[name]] if name in origins else dict.fromkeys(origins.values())
        return [str(folders.paths.get(origin, origin)) for origin in found]

    index = client.open_index(source, places)
    client.name_indexes("UV_INDEX_", nested.array(settings, "index"))
    runner = UvRunner(client, source)
    groups = [g for g in nested.table(source.project.value, "dependency-groups") if re.match("test|dev", g)]
    extras = [
        e for e in nested.table(source.project.value, "project", "optional-dependencies") if re.match("test|dev", e)
    ]
    few = ["--all-packages", *(f"--group={group}" for group in groups), *(f"--extra={extra}" for extra in extras)]
    runner.choices = [["--all-packages", "--all-extras", "--all-groups"]] * (not source.lock.conflicts) + [few]
    resolver = UvResolver(client, index, source, lambda files: reader.load(files, inventory.file))
    resolver.folders = runner.folders = folders
    newest = parse_time(source.lock.options.get("exclude-newer"))
    limits = [AgeLimit(newest, f"exclude-newer in {source.file}")] if newest else []
    return Project(index, resolver, runner, python.version, pyproject.published(source.project), limits)
