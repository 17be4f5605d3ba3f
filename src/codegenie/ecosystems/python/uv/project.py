"""Locks and installs with uv."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from codegenie.ecosystems import documents
from codegenie.ecosystems.model import Edge, Edit, Inventory, Pin, Refused
from codegenie.ecosystems.project import AgeLimit, Project, Tree, WorkArea
from codegenie.ecosystems.python import interpreters, mirrors, pep440, pep503, pyproject, tools, wanted
from codegenie.ecosystems.python.client import PythonClient, login_prefixes
from codegenie.ecosystems.python.interpreters import Python
from codegenie.ecosystems.python.resolver import LockingResolver, Moves
from codegenie.ecosystems.python.runner import LockingRunner
from codegenie.ecosystems.python.settings import PipSettings, folder_of, is_remote, uv_indexes
from codegenie.ecosystems.python.source import LockedPackage, ParsedProject
from codegenie.ecosystems.python.uv import reader
from codegenie.ecosystems.python.uv.mirror import Mirror
from codegenie.ecosystems.python.uv.reader import ParsedUv
from codegenie.ecosystems.python.wanted import FOR_TESTS, Wanted
from codegenie.ecosystems.web import parse_time
from codegenie.errors import Unavailable
from codegenie.sandbox.job import Run
from codegenie.sandbox.network import without_login
from codegenie.text import nested, tomltext
from codegenie.text.jsontext import Object
from codegenie.text.textfile import TextFile, decode

# The releases that write each revision of the lockfile.
_WRITERS = {0: ">=0.5,<0.6", 1: ">=0.6,<0.6.15", 2: ">=0.6.15,<0.8.4", 3: ">=0.8.4,<0.12.21"}
_ENV = {
    "UV_NO_GITHUB_FAST_PATH": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_LINK_MODE": "copy",
    "UV_NO_PROGRESS": "1",
    "UV_NATIVE_TLS": "1",
}
_OPTIONS = {
    "exclude-newer": "UV_EXCLUDE_NEWER",
    "resolution-mode": "UV_RESOLUTION",
    "prerelease-mode": "UV_PRERELEASE",
    "fork-strategy": "UV_FORK_STRATEGY",
}


class FolderIndexes:
    """Indexes that are folders. uv locks the path from the project to each, which differs for a copy of it."""

    def __init__(self, area: WorkArea, settings: PipSettings, folder: str, origins: Iterable[str]) -> None:
        self._project = area.place(folder)
        self.paths: dict[str, Path] = {}  # by the lockfile's spelling
        self.outside: dict[str, Path] = {}  # the folders that the repository does not hold
        allowed = [root.resolve() for root in (*settings.folders(), *area.grants.readable)]
        for origin in dict.fromkeys(url for url in origins if not is_remote(url)):
            path = _locate(area.checkout / self._project, origin)
            if not path.is_relative_to(area.checkout):
                path = self.outside[origin] = _locate(area.origin / self._project, origin)
                if not any(map(Path(os.path.realpath(path)).is_relative_to, allowed)):
                    raise Unavailable(
                        f"uv.lock takes packages from the folder {path}, which is not one of your indexes; "
                        "name it in UV_DEFAULT_INDEX or UV_FIND_LINKS"
                    )
            self.paths[origin] = path

    def for_copy(self, text: str, tree: Path) -> str:
        """A lockfile's text with the paths that are right for the copy of the repository at `tree`."""
        spellings = {old: self._relative(path, tree) for old, path in self.outside.items() if old.startswith("..")}
        return _respelled(text, spellings)

    def from_copy(self, text: str, tree: Path) -> str:
        """Undoes `for_copy` in what uv wrote."""
        spellings = {way: old for old, path in self.outside.items() for way in (self._relative(path, tree), str(path))}
        return _respelled(text, spellings)

    def _relative(self, path: Path, tree: Path) -> str:
        return os.path.relpath(path, tree / self._project)


def _locate(project: Path, origin: str) -> Path:
    return Path(os.path.normpath(folder_of(origin) if origin.startswith("file:") else project / origin))


def _respelled(text: str, spellings: Mapping[str, str]) -> str:
    return re.sub(r'(?<=\bregistry = ")[^"\n]*', lambda found: spellings.get(found[0], found[0]), text)


def _for_copy(
    area: WorkArea,
    source: ParsedProject,
    texts: Sequence[TextFile],
    folders: FolderIndexes,
    mirror: Mirror | None,
    tree: Path,
) -> dict[str, bytes]:
    """The lockfile and settings, with indexes that uv can reach from the copy of the repository at `tree`."""
    found = {file.name: file.readable for file in texts if file.name.endswith((".toml", ".lock"))}
    found[source.file] = folders.for_copy(found[source.file], tree)
    if mirror:
        if own := documents.text(area.files, posixpath.join(source.folder, "uv.toml")):
            found[own.name] = own.readable
        found = {
            n: mirror.for_copy(text) if n == source.file else mirror.in_settings(text) for n, text in found.items()
        }
    return {name: text.encode() for name, text in found.items()}


@dataclass
class UvResolver(LockingResolver[ParsedUv]):
    folders: FolderIndexes
    mirror: Mirror | None

    def relock(
        self, edited: ParsedUv, moves: Moves, before: Inventory, draft: Inventory, background: bool
    ) -> dict[str, bytes]:
        asked = self._upgrades(edited, moves)
        argv = ["uv", "lock", *(f"--upgrade-package={requirement}" for requirement in asked)]
        with self.scratch(edited) as view:
            copy = _for_copy(self.area, edited, edited.documents, self.folders, self.mirror, view.tree)
            for name, data in copy.items():
                self.area.write(view.tree, name, data)
            run = self.client.download(view, argv, [*argv, "--no-build"], enough=True, background=background)
            text = self.folders.from_copy(self.area.relocked(view, self.source.file, run).text, view.tree)
            if self.mirror:
                text = self.mirror.from_copy(text.replace("\r\n", "\n"), edited.documents[0].readable)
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

    def _upgrades(self, edited: ParsedUv, moves: Moves) -> list[str]:
        """uv forgets every locked version of a package that it is told to upgrade, so each is named with its marker."""
        names = {old.name for old in moves}
        versions = defaultdict(list)
        for entry in edited.entries:
            if entry.name in names and entry.source == "registry":
                versions[entry.name, entry.marker].append(moves.get(entry.pin, entry.version))
        asked = [f"{old.name}=={version}" for old, version in moves.items() if not old.version]
        for (name, marker), each in versions.items():
            asked.append(name + self._one_of(name, each) + (f"; {marker}" if marker else ""))
        return asked

    def _one_of(self, name: str, versions: Sequence[str]) -> str:
        """A range with only these versions in it. Extras that conflict lock several, and no marker tells them apart."""
        if len(versions) == 1:
            return f"=={versions[0]}"
        wanted = sorted({version.partition("+")[0] for version in versions}, key=pep440.key)
        span = f">={wanted[0]},<={wanted[-1]}"
        between = {release.version.partition("+")[0] for release in self.index.matching(name, span)}
        return ",".join([span, *(f"!={version}" for version in sorted(between.difference(wanted)))])

    def override(self, tree: Tree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """Adds to `override-dependencies`. That replaces every requirement for the package, so it names the extras."""
        project = self.source.project
        if edge.override or project is None or project.file.name in self.area.shared:
            return super().override(tree, edge, version, by_parent)
        extras = ",".join(sorted(self.index.use_of(Pin(edge.slot, version)).extras))
        name = f"{edge.slot}[{extras}]" if extras else edge.slot
        path = ("tool", "uv", "override-dependencies", tomltext.APPEND + edge.slot)
        return [Edit(project.file.name, path, name + pep440.both(f"^{version}"), version)]


def from_another_index(before: Iterable[LockedPackage], after: Iterable[LockedPackage]) -> list[str]:
    """The packages whose index has changed. Each may have one per platform, and a new one may use any in use."""
    origins = defaultdict(set)
    for entry in before:
        origins[entry.name].add(entry.origin)
    in_use = set().union(*origins.values())
    return [entry.name for entry in after if entry.origin not in origins.get(entry.name, in_use)]


@dataclass
class UvRunner(LockingRunner):
    folders: FolderIndexes
    mirror: Mirror | None

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        def attempt(choice: list[str]) -> Run:
            argv = ["uv", "sync", "--locked", *choice]
            return self.client.download(view, argv, [*argv, "--no-build", "--no-install-workspace"])

        texts = [decode(name, data) for name, data in tree.files.items()]
        changed = _for_copy(self.area, self.source, texts, self.folders, self.mirror, self.area.checkout)
        self.area.check_out({**tree.files, **changed})
        if fresh or self.client.settings.has_logins:
            self.venv.clear()
        with self.area.box.view(self.area.checkout) as view:
            run = self.complete(view, tree, self.install_most(attempt))
        if self.mirror:
            self.area.check_out({name: tree.files.get(name) or self.area.files.read(name) or b"" for name in changed})
        return " ".join(["uv sync --locked", *self.choices[0]]), run


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    source = reader.load(area.files, inventory.file)
    project = source.require_project().value
    own = documents.document(area.files, posixpath.join(source.folder, "uv.toml"), tomltext.load)
    settings = own.value if own else nested.table(project, "tool", "uv")
    python, users = interpreters.choose(area, source), PipSettings.load()
    origins = {entry.pin: entry.origin for entry in source.entries if entry.source == "registry"}
    folders = FolderIndexes(area, users, source.folder, origins.values())
    env = _ENV | {"UV_PYTHON": str(python.program)} | _index_variables(origins, folders, settings, users.public)
    locked_only = source.lock.options.keys() - settings.keys()
    env |= {name: str(source.lock.options[key]) for key, name in _OPTIONS.items() if key in locked_only}
    logins = login_prefixes("UV_INDEX_", nested.array(settings, "index"))
    client = PythonClient(area, users, python, source.folder, env, logins)
    declared, writers = nested.text(settings, "required-version"), _WRITERS.get(source.lock.revision, ">=0.12.21")
    folder = tools.provide(client, "uv", [pep440.both(declared, writers), *filter(None, [declared])], Python.own())[1]
    program = next(path for path in (folder / "bin/uv", folder / "uv") if path.is_file())
    client.add_program("uv", [str(program)], program)

    stand_ins = mirrors.stand_ins(client, source, origins)
    # In the copy, the packages of two indexes with one stand-in could not be told apart.
    mirrored = Counter(url for url in origins.values() if url in stand_ins).most_common(1)
    stand_ins = {url: stand_ins[url] for url, _ in mirrored if stand_ins[url].rstrip("/") not in origins.values()}

    def places(name: str) -> list[str]:
        found = dict.fromkeys([url for pin, url in origins.items() if pin.name == name] or origins.values())
        return [stand_ins.get(origin) or str(folders.paths.get(origin, origin)) for origin in found]

    index = client.open_index(source, places)
    mirror = next((Mirror(url, own, index) for url, own in stand_ins.items()), None)
    if mirror:
        client.use({name: mirror.in_settings(value) for name, value in env.items()})
    choices = _choices(source, wanted.read(area.files, source.folder, area.installs))
    runner = UvRunner(area, client, index, source, choices, folders, mirror)
    resolver = UvResolver(
        area, client, index, source, lambda files: reader.load(files, inventory.file), folders, mirror
    )
    newest = parse_time(source.lock.options.get("exclude-newer"))
    limits = [AgeLimit(newest, f"exclude-newer in {source.file}")] if newest else []
    return Project(
        index, resolver, runner, python.version, pyproject.published(source.project), limits, mend=resolver.mend
    )


def _choices(source: ParsedUv, asked: Wanted) -> list[list[str]]:
    """The flags for what to install, the most first. Of extras and groups that conflict, one is taken."""
    project = source.require_project().value
    parts = [("extra", pep503.normalise(name)) for name in nested.table(project, "project", "optional-dependencies")]
    parts += [("group", pep503.normalise(name)) for name in nested.table(project, "dependency-groups")]
    named = [(kind, name) for kind, name in parts if name in (asked.extras if kind == "extra" else asked.groups)]
    tested = named + [part for part in parts if FOR_TESTS.search(part[1])]
    rivals = [
        {(kind, nested.text(item, kind)) for item in items for kind in ("extra", "group")}
        for items in source.lock.conflicts
        if isinstance(items, list)
    ]

    def flags(candidates: list[tuple[str, str]]) -> list[str]:
        taken: list[tuple[str, str]] = []
        for part in dict.fromkeys(candidates):
            if all(part not in each or each.isdisjoint(taken) for each in rivals):
                taken.append(part)
        return ["--all-packages", *(f"--{kind}={name}" for kind, name in taken)]

    most = flags(tested + parts) if rivals else ["--all-packages", "--all-extras", "--all-groups"]
    return [most, flags(tested)] if most != flags(tested) else [most]


def _index_variables(origins: dict[Pin, str], folders: FolderIndexes, settings: Object, public: str) -> dict[str, str]:
    """Names to uv the indexes in the lockfile that the project's settings lack. Its author's own may have had them."""
    urls = {origin: path.as_uri() for origin, path in folders.outside.items()}
    paged = {o for pin, o in origins.items() if o in folders.paths and (folders.paths[o] / pin.name).is_dir()}
    named = {without_login(url).rstrip("/").removeprefix("./") for url in uv_indexes(settings)}
    unnamed = [o for o in dict.fromkeys(origins.values()) if not {o.rstrip("/"), urls.get(o)} & named]
    indexes = [urls.get(o, o if is_remote(o) else f"./{o}") for o in unnamed if is_remote(o) or o in paged]
    indexes.sort(key=lambda url: url != public)
    links = ",".join(urls.get(o, o) for o in unnamed if not is_remote(o) and o not in paged)
    return {"UV_INDEX_URL": "".join(indexes[:1]), "UV_EXTRA_INDEX_URL": " ".join(indexes[1:]), "UV_FIND_LINKS": links}
