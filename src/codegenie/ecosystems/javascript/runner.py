"""Finds and runs a JavaScript project's own checks. Each manager has a subclass that installs."""

import os
import posixpath
import re
import shlex
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.javascript import ages, bundling, manifests, specs, tools
from codegenie.ecosystems.javascript.bun import log as bun_log
from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.ecosystems.javascript.downloads import mirrored, with_urls
from codegenie.ecosystems.javascript.manifests import MANIFEST, parse_manifest, table
from codegenie.ecosystems.javascript.notes import release_notes
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.javascript.scripts import Scripts, in_dependency_order
from codegenie.ecosystems.javascript.settings import unset_variables
from codegenie.ecosystems.javascript.source import ProjectFiles
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.observer import Observer, real_paths
from codegenie.ecosystems.project import (
    Ask,
    Bundling,
    Follow,
    Installed,
    Mend,
    Mistyped,
    Project,
    Resolver,
    Runner,
    Tree,
    WorkArea,
    WorkspaceTest,
)
from codegenie.ecosystems.results import Observed, Watch
from codegenie.errors import Unavailable
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import read_left_behind, remove
from codegenie.text import textfile
from codegenie.text.jsontext import Object

INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}
LIFECYCLE = ("preinstall", "install", "postinstall", "prepare")
GYP = "binding.gyp"  # stands for an install script that compiles
_LARGEST_MODULE = 200_000  # a larger file in a package is a bundle, with its own copies of what it needs
# A native module was built for the Node of the tests, and an install on another would build it again.
_OTHER_ABI = re.compile(r"NODE_MODULE_VERSION|\.node\b|Could not locate the bindings file|No native build was found")


@dataclass
class NodeRunner(Runner):
    area: WorkArea
    client: NodeClient
    source: ProjectFiles
    npmrc: Mapping[str, str]  # the project's own
    registry: NpmRegistry
    store_folder: ClassVar[str] = ""  # where a manager that links packages keeps them

    def __post_init__(self) -> None:
        self.folder = self.area.place(self.source.folder)  # from the top of the checkout
        self.root = self.area.checkout / self.folder
        self.scripts = {place: table(document.value, "scripts") for place, document in self.source.manifests.items()}
        if any((self.root / place / GYP).exists() for place in self.scripts):
            self.client.prepare_to_compile()
        self._has_tools = False
        self._notes: dict[Pin, str | None] = {}
        order = in_dependency_order({place: document.value for place, document in self.source.manifests.items()})
        self._chosen = Scripts(self.scripts, order, self.client.name, self.in_workspaces)
        self._observer = Observer(self.area, ("node_modules", "jest_*"), bun_log.read)

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        if not self._has_tools:
            self._has_tools = True
            tools.add_global_tools(self.area, self.client)
        return self.install_packages(tree, fresh)

    @abstractmethod
    def install_packages(self, tree: Tree, fresh: bool) -> tuple[str, Run]: ...

    @contextmanager
    def in_place(self, files: Mapping[str, bytes], for_manager: Mapping[str, bytes]) -> Iterator[None]:
        """Puts a tree's files in the checkout. Inside the block, some of them are as the manager must see them."""
        self.area.check_out({**files, **for_manager})
        yield
        self.area.check_out({name: files[name] for name in for_manager})

    def redirected(self, tree: Tree, more: Mapping[str, str] = {}) -> dict[str, bytes]:
        """The lockfile, if it names another mirror, with the user's registry in its place. `more` are other URLs."""
        if not (urls := {**mirrored(self.source.downloads(), self.registry), **more}):
            return {}
        name = tree.inventory.file
        return {name: with_urls(textfile.decode(name, tree.files[name]).readable, urls).encode()}

    def remove_packages(self) -> None:
        for place in self.source.manifests:
            folder = self.root / place / "node_modules"
            if folder.is_dir() and folder.resolve() == folder and folder.is_relative_to(self.area.checkout):
                remove(folder)

    def own_scripts(self, place: str, names: Sequence[str]) -> list[str]:
        """The commands for those of a workspace's or the root's install scripts that exist."""
        scripts = self.scripts[place]
        around = ("preinstall", "postinstall") if "install" in scripts else ()  # running `install` runs them too
        commands = [f"{self.client.name} run {name}" for name in names if name in scripts and name not in around]
        return [self.in_workspaces(command, [place]) for command in commands] if place else commands

    @staticmethod
    def despite_failures(steps: Sequence[str], rebuild: str, packages: Sequence[str], own: Sequence[str]) -> str | None:
        """A command for the steps. If they fail, it runs `rebuild` on each package, and the project's `own` scripts.

        A manager stops at the first script that fails, such as one that downloads a binary.
        """
        if not steps or len(packages) + len(own) < 2:
            return " && ".join(steps) or None
        each = [f'for one in {shlex.join(packages)}; do {rebuild} "$one"; done'] if packages else []
        return f"{' && '.join(steps)} || {{ {'; '.join([*each, *own, 'false'])}; }}"

    def rebuilt_by_npm(self, built: Sequence[str]) -> str | None:
        """Has npm run the scripts of the packages in these folders, for a manager that cannot without downloading.

        The project's own scripts are left to its manager, since they often refuse any other.
        """
        folders, first = [f"./{place}" for place in built], self.own_scripts("", ["preinstall"])
        own = [step for place in self._chosen.workspaces for step in self.own_scripts(place, LIFECYCLE)]
        own += self.own_scripts("", LIFECYCLE[1:])
        rebuild = [f"{self.client.rebuild_folders} {shlex.join(folders)}"] if folders else []
        return self.despite_failures([*first, *rebuild, *own], self.client.rebuild_folders, folders, own)

    @abstractmethod
    def scripts_command(self, installed: Installed) -> str | None: ...

    def installed(self, inventory: Inventory) -> Installed:
        """For a lockfile that has one entry for all the copies of a version."""
        copies = list(self.copies_on_disk())
        folders = {place: str(pin) for place, pin, _ in copies}
        return Installed({str(pin): pin for _, pin, _ in copies}, folders, any(scripts for _, _, scripts in copies))

    def copies_on_disk(self) -> Iterator[tuple[str, Pin, bool]]:
        return self.packages_in(place for location in (*self.scripts, *self.store()) for place in self.walk(location))

    def store(self) -> list[str]:
        folders = _subfolders(self.root / self.store_folder) if self.store_folder else []
        return [f"{self.store_folder}/{folder.name}" for folder in folders]

    def download(self, *args: str) -> Run:
        with self.client.box.view(self.area.checkout) as view:
            return self.client.download(view, self.folder, args)

    def packages_in(self, folders: Iterable[str]) -> Iterator[tuple[str, Pin, bool]]:
        """Each folder that holds a package, with what its own manifest says, and whether it has install scripts."""
        for place in folders:
            manifest = parse_manifest(read_left_behind(self.root / place / MANIFEST, textfile.MAX_BYTES))
            if pin := pin_of(place, manifest):
                scripts = INSTALL_SCRIPTS & table(manifest, "scripts").keys()
                if compiles := (self.root / place / GYP).exists():
                    self.client.prepare_to_compile()
                if pin not in self._notes:
                    self._notes[pin] = release_notes(manifest, (path.name for path in (self.root / place).iterdir()))
                yield place, pin, bool(scripts) or compiles

    def release_notes(self, pin: Pin) -> str | None:
        return self._notes.get(pin)

    def walk(self, location: str) -> Iterator[str]:
        """The folders in a location's `node_modules`, and in theirs. Links are not followed."""
        for entry in _subfolders(self.root / location / "node_modules"):
            for folder in _subfolders(entry) if entry.name.startswith("@") else [entry]:
                place = posixpath.join(location, "node_modules", folder.relative_to(entry.parent))
                yield place
                yield from self.walk(place)

    @property
    def ignores_scripts(self) -> bool:
        settings = {**self.client.settings.values, **self.npmrc, **self.client.settings.forced}
        return settings.get("ignore-scripts") == "true"

    def own_install_scripts(self) -> bool:
        return any(
            scripts.keys() & (INSTALL_SCRIPTS | {"prepare"} if place else INSTALL_SCRIPTS)
            or (self.root / place / GYP).exists()
            for place, scripts in self.scripts.items()
        )

    def test_commands(self) -> list[str]:
        return self._chosen.tests()

    def workspace_tests(self) -> dict[str, WorkspaceTest]:
        return {posixpath.join(self.folder, place): test for place, test in self._chosen.workspace_tests().items()}

    def build_commands(self, test_command: str) -> list[str]:
        return self._chosen.builds(test_command)

    def bundling(self) -> Bundling:
        files, folder = self.area.files, self.source.folder
        outputs = bundling.outputs(files, folder)
        code = files.read_many(outputs, textfile.MAX_BYTES)
        entries = {*bundling.action_entries(files, folder), *(p for p in code if bundling.holds_every_import(code[p]))}
        embedded = {path: names for path in code.keys() - entries if (names := bundling.embedded(code[path]))}
        commands, made = [], []
        for place in ("", *self.source.workspaces) if entries or outputs else ():
            scripts, start = self.scripts[place], posixpath.join(folder, place, "")
            own = [path for path in outputs if path.startswith(start)]
            is_known = any(path.startswith(start) for path in (*entries, *embedded))
            for name in bundling.scripts_that_bundle(scripts, own, is_known) if own or is_known else ():
                command = f"{self.client.name} run {name}"
                commands.append(self.in_workspaces(command, [place]) if place else command)
                made += bundling.made_by(scripts[name], own)
        plug_n_play = [posixpath.join(folder, name) for name in (".pnp.cjs", ".pnp.js")]
        return Bundling(
            build=" && ".join(self._chosen.everywhere("build")) or None,
            bundler=" && ".join(commands) or None,
            entries=sorted(entries),
            made=made,
            embedded=embedded,
            installed=[path for path in plug_n_play if path in files.paths],
            copies=bundling.committed_copies(files, folder),
            suffixes=(".js", ".cjs", ".mjs"),
        )

    def run(self, view: View, command: str) -> Run:
        return self.client.execute(view, self.folder, command)

    def run_tests(self, view: View, command: str, installed: Installed, watch: Watch) -> Observed:
        execute = partial(self.client.execute, view, self.folder, events=self._observer.folder)
        owners = real_paths(self.root, installed.folders, installed.pins)
        settings = {"managers": [str(folder.resolve()) for folder in self.client.managers]}
        return self._observer.observe(command, watch, execute, owners, settings)

    def load_failures(self, view: View, locations: Collection[str], installed: Installed) -> dict[str, str]:
        places = self.folders_of(locations, installed)
        run = self.run(view, self._load_command(self.node(), places))
        return _load_errors(run, places) if run.ok else dict.fromkeys(places.values(), run.stopped or run.output)

    def load_failures_on(
        self, series: str, ask: Ask, inventory: Inventory, locations: Collection[str], installed: Installed
    ) -> dict[str, str]:
        places = self.folders_of(locations, installed)
        run = ask(self._load_command(self.node(self.client.other_node(series)), places))
        if run is None or not run.ok:
            raise Unavailable(f"no package could be tried on it. {run.stopped or run.output[-600:] if run else ''}")
        return {at: error for at, error in _load_errors(run, places).items() if not _OTHER_ABI.search(error)}

    def folders_of(self, locations: Collection[str], installed: Installed) -> dict[str, str]:
        """Each location, by its folder. Of several copies, the last is taken. A workspace is its own folder."""
        folders = {key: place for place, key in installed.folders.items()}
        return {folders.get(location, location): location for location in sorted(locations)}

    def _load_command(self, node: Sequence[str], folders: Iterable[str]) -> str:
        return shlex.join([*node, str(self.client.tools / "load.cjs"), *(f"./{folder}" for folder in folders)])

    def describe_command(self, request: str) -> str:
        return shlex.join([*self.node(), str(self.client.tools / "describe.cjs"), request])

    def type_errors(self, ask: Ask, files: Collection[str]) -> list[Mistyped]:
        typed = sorted(f"./{file}" for file in files if re.search(r"\.[cm]?tsx?$", file))
        declared = (table(m.value, section) for m in self.source.manifests.values() for section in specs.SECTIONS)
        if not (typed and any("typescript" in names for names in declared)):
            return []
        run = ask(shlex.join([*self.node(), str(self.client.tools / "types.cjs"), *typed]))
        found = re.findall(r'(?m)^TYPE_ERROR (\[".*"\])$', run.output if run else "")
        errors = (msgspec.json.decode(line, type=Mistyped) for line in found)
        return [error._replace(file=error.file.removeprefix("./")) for error in errors]

    def folder_of(self, location: str, installed: Installed) -> str:
        return next(iter(self.folders_of([location], installed)), "")

    def code_in(self, folder: str) -> dict[str, str]:
        found = {}
        for parent, inner, names in os.walk(self.root / folder) if folder else ():
            inner[:] = [name for name in inner if name != "node_modules"]
            for path in (Path(parent, name) for name in names if name.endswith((".js", ".cjs", ".mjs"))):
                if data := read_left_behind(path, _LARGEST_MODULE):
                    found[str(path.relative_to(self.root / folder))] = data.decode(errors="replace")
        return found

    def node(self, program: Path | None = None) -> list[str]:
        """The command for a Node that can find the project's packages. By default it is the one of the tests."""
        return [str(program or "node")]

    def hints(self, run: Run) -> list[str]:
        hints = failure_hints(self.client.grants, run, self.client.box.isolated)
        unset = [name for name in unset_variables(self.npmrc) if name not in self.client.grants.env]
        refused = re.search(r"E40[134]|ENEEDAUTH|FETCH_40[134]|\b40[13]\b", run.output)
        if unset and (refused or re.search(r"replace env|ERR_INVALID_URL", run.output)):
            hints.append(
                f".npmrc uses {', '.join(unset)}, which a repository is not given. Put the credentials in your "
                "own ~/.npmrc, where scripts and tests cannot see them."
            )
        if refused and self.client.runs_code:
            hints.append(
                "This project runs its own code while it downloads (such as a plugin or a pnpmfile), so "
                "it is not given your registry credentials. To give it one, name a variable in its "
                "settings and pass --env."
            )
        if "prepublish" in self.scripts[""] and "Cannot find module" in run.output:
            command = f"{self.client.name} run prepublish"
            hints.append(f'The prepublish script is not run; if the tests need it, pass --setup-command "{command}".')
        return hints

    def in_workspaces(self, command: str, places: Sequence[str]) -> str:
        return " && ".join(f"(cd {shlex.quote(f'./{place}')} && {command})" for place in places)


def assemble(
    registry: NpmRegistry, resolver: Resolver[Any], runner: NodeRunner, mend: Callable[[str, Follow], Mend | None]
) -> Project:
    """Puts together what `fix` needs for a JavaScript project, whichever its manager."""
    area, client, source = runner.area, runner.client, runner.source
    limits = ages.limits(area, client.name, client.settings, source.folder)
    published = manifests.published(area.files, source.manifests)
    return Project(registry, resolver, runner, client.toolchain.version, published, limits, mend=mend)


def _load_errors(run: Run, places: Mapping[str, str]) -> dict[str, str]:
    failed = re.findall(r"^FAILED \./(.*)\n((?:  .*\n)*)", run.output, re.MULTILINE)
    return {places[place]: error for place, error in failed if place in places}


def _subfolders(parent: Path) -> list[Path]:
    if parent.is_symlink() or not parent.is_dir():
        return []
    with os.scandir(parent) as entries:
        return [Path(e.path) for e in entries if e.is_dir(follow_symlinks=False) and not e.name.startswith(".")]


def pin_of(place: str, manifest: Object) -> Pin | None:
    name, version = str(manifest.get("name") or place.rpartition("node_modules/")[2]), manifest.get("version")
    return Pin(name, version) if isinstance(version, str) else None
