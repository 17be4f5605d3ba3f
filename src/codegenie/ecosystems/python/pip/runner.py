"""Installs requirements files and manifests with pip, which has the last word on whether they resolve."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Tree
from codegenie.ecosystems.python import pep503, wanted
from codegenie.ecosystems.python.additions import requirements
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.pip import rewrite
from codegenie.ecosystems.python.pip.layout import project_folder
from codegenie.ecosystems.python.pip.source import ParsedPip
from codegenie.ecosystems.python.runner import PythonRunner
from codegenie.sandbox.job import Run, View

_CONFLICT = re.compile(r"ResolutionImpossible|Double requirement given")
_SIBLING = re.compile(r"(?i)(^|/)(requirements/)?((requirements|base|common|dev|tests?|testing)[-_.]?)+\.txt$")


class _Way(NamedTuple):
    """What must install. All else that the project asks for is installed where it can be."""

    roots: tuple[str, ...]
    for_tests: bool = True  # with the manifests' extras and groups for the tests
    resolve: bool = True  # False takes pins as they are, although they conflict


@dataclass
class PipRunner(PythonRunner):
    source: ParsedPip
    load: Callable[[Mapping[str, bytes]], ParsedPip]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._way: _Way | None = None  # the first install settles it
        self._apart: list[str] = []  # the files that install alone, but not with the others
        self._in_place: Tree | None = None
        self._for_pip: dict[str, bytes] = {}  # the files of the tree that is being installed, as pip must see them

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        source, keep = self.load(tree.files), not fresh and self._can_upgrade_to(tree)
        cycles = rewrite.cycles(source.parsed, source.roots)
        if cycles and fresh:
            cycle = f"{min(cycles)} includes a file that includes it"
            self.advice.append(f"{cycle}. pip refuses that, so the line was left out of the install.")
        hashed = {path for root in source.roots if _is_hashed(source, root) for path in source.reaches.get(root, ())}
        self._for_pip = dict(tree.files)
        for path, file in source.parsed.items():
            unhashable = file.folders if path in hashed else []  # pip refuses a folder beside lines with hashes
            if left_out := [*cycles.get(path, ()), *unhashable, *rewrite.default_index_lines(file)]:
                self._for_pip[path] = rewrite.without(file, left_out)
        self._in_place = None
        more = self._declared(source, for_tests=True) + self._in_files(source)
        env = self.installing(tree, more)
        if self._way:
            command, run = self._attempt(source, tree.inventory, self._way, env, keep)
        else:
            command, run = self._settle(source, tree.inventory, env)
        if not run.ok:
            return command, run
        with self.area.box.view(self.area.checkout) as view:
            for root in self._apart:
                changed = any(source.parsed[path] != self.source.parsed[path] for path in source.reaches[root])
                if changed and not (alone := self._alone(root, env)).ok:
                    return shlex.join(["pip", "install", *self._flags([root])]), alone
            if not keep or self.lacks_itself():
                folders = [line.value for path in sorted(hashed) for line in source.parsed[path].folders]
                run = self.complete(view, tree, run, more, folders)
        self.area.check_out(tree.files)
        self._in_place = tree
        return command, run

    def hints(self, run: Run) -> list[str]:
        pinned = {entry.name for entry in self.source.entries}
        loose = sorted(pin for pin in self.venv.pins() - self.venv.seeded if pin.name not in pinned)
        return [*super().hints(run), *drift_hints(loose, run.output)]

    def _can_upgrade_to(self, tree: Tree) -> bool:
        """Whether upgrading the environment in place gives what a new one would have. pip never removes a package."""
        if (old := self._in_place) is None or self.client.settings.has_logins or tree.inventory.unchecked:
            return False
        loose = [{p.pin for p in each.inventory.packages.values() if p.unpinned} for each in (old, tree)]
        return (
            loose[0] == loose[1]
            and old.inventory.versions.keys() <= tree.inventory.versions.keys()
            and all(data == old.files[path] for path, data in tree.files.items() if path not in self.source.parsed)
        )

    def _settle(self, source: ParsedPip, inventory: Inventory, env: dict[str, str]) -> tuple[str, Run]:
        """Finds the most that installs: everything, or the main file, or its pins although they conflict."""
        everything = _Way(tuple(source.roots))
        main = _Way((source.file,) if source.roots else (), for_tests=False)
        first = command, run = self._attempt(source, inventory, everything, env)
        way = everything
        if not run.ok and (main.roots != way.roots or self._declared(source, True) != self._declared(source, False)):
            way = main
            command, run = self._attempt(source, inventory, way, env)
        if not run.ok and _CONFLICT.search(run.output) and any(entry.version for entry in source.entries):
            way = main._replace(resolve=False)
            command, run = self._attempt(source, inventory, way, env)
        if not run.ok:
            return first
        self._way = way
        if not way.resolve:
            self.advice.append(f"the pins of {source.file} conflict before any change, and were installed as they are.")
        if others := [root for root in source.roots if root not in way.roots]:
            self._apart = [root for root in others if self._alone(root, env).ok]
            self.advice.append(
                f"`{first[0]}` fails before any change, so {source.file} was installed first, and then as much of "
                f"{' and '.join(others)} as goes with it."
            )
        return command, run

    def _attempt(
        self, source: ParsedPip, inventory: Inventory, way: _Way, env: dict[str, str], keep: bool = False
    ) -> tuple[str, Run]:
        """pip may be given credentials, so it must not read files or settings that an earlier try's builds wrote."""
        self.area.check_out(self._for_pip)
        with self.area.box.view(self.area.checkout) as view:
            return self._install_in(view, source, inventory, way, env, keep)

    def _install_in(
        self, view: View, source: ParsedPip, inventory: Inventory, way: _Way, env: dict[str, str], keep: bool
    ) -> tuple[str, Run]:
        if not keep:
            self.venv.renew(view)
            self.venv.add_pip(view)
        # Hashes in one file would make pip demand them of all.
        hashed = [root for root in way.roots if _is_hashed(source, root)]
        plain = self._flags([root for root in way.roots if root not in hashed])
        if not way.resolve:
            loose = (p for p in inventory.packages.values() if p.unpinned and p.location in inventory.production)
            plain += [f"{name}=={version}" for name, version in {p.name: p.version for p in loose}.items()]
        if not hashed and (way.for_tests or not way.roots):
            pinned = {line.name for file in source.parsed.values() for line in file.lines if line.pin}
            declared = (need for need in self._declared(source, way.for_tests) if need.name not in pinned)
            plain += requirements(declared, self.client.python.minor)
        commands: list[str] = []
        seconds = 0.0
        for args in [each for each in (self._flags(hashed), plain) if each] or [["pip"]]:
            args = args if way.resolve else ["--no-deps", *args]
            argv = [*self.venv.pip, "install", "--no-compile", *args]
            without_builds = [*argv, "--only-binary=:all:"] if _cannot_build(source) and not commands else None
            run = self.client.download(view, argv, without_builds, env, enough=True)
            commands.append(shlex.join(["pip", "install", *args]))
            seconds += run.seconds
            if not run.ok:
                return commands[-1], run
        return " && ".join(commands), replace(run, seconds=seconds)

    def _alone(self, root: str, env: dict[str, str]) -> Run:
        with self.area.box.view(self.area.checkout) as view:
            argv = [*self.venv.pip, "install", "--no-compile", "--upgrade", f"--target={view.home / 'alone'}"]
            return self.client.download(view, [*argv, *self._flags([root])], None, env)

    def _flags(self, roots: Sequence[str]) -> list[str]:
        return [word for root in roots for word in ("-r", posixpath.relpath(root, self.source.folder or "."))]

    def _declared(self, source: ParsedPip, for_tests: bool) -> list[Need]:
        """What the manifests ask for: always, and `for_tests` in the extras and groups that those take."""

        def is_taken(need: Need) -> bool:
            if need.extra:
                return for_tests and need.extra in extras
            if need.group:
                return for_tests and self.wanted.takes_group(need.group)
            return for_tests or need.kind == "prod"

        declared = [need for need in source.asked if need.where[0] not in source.parsed and need.kind != "peer"]
        extras = set(filter(self.wanted.takes_extra, {need.extra for need in (*declared, *source.own_extras)} - {""}))
        while more := {name for need in source.own_extras if is_taken(need) for name in need.extras} - extras:
            extras |= more
        return [need for need in declared if is_taken(need) and need.name not in source.not_from_an_index]

    def _in_files(self, source: ParsedPip) -> list[Need]:
        """What the project's files ask for, and the files beside them that pin other versions."""
        own = [line.need for path in source.reaches for line in source.parsed[path].lines if line.need]
        files = self.area.files
        siblings = sorted(path for path in files.paths if path.endswith(".txt") and _SIBLING.search(path))
        siblings = [path for path in siblings if project_folder(path) == source.folder and path not in source.parsed]
        return own + [need for path in siblings for need in wanted.in_file(files, path)]


def _is_hashed(source: ParsedPip, root: str) -> bool:
    return any(source.parsed[path].hashed for path in source.reaches.get(root, ()))


def _cannot_build(source: ParsedPip) -> bool:
    """Whether nothing in the files can make pip build, once it is told not to."""
    return all(
        (line.need and not line.need.url and "--config" not in line.code)
        or line.option not in (None, "--editable", "--no-binary", "--only-binary")
        for file in source.parsed.values()
        for line in file.lines
    )


def drift_hints(loose: Iterable[Pin], output: str) -> list[str]:
    """Names the unpinned packages in import errors. An old release often breaks on the newest of what it needs."""
    errors = " ".join(re.findall(r"(?m)^.*\b(?:Import|ModuleNotFound|Attribute)Error: .*", output))
    named = set(map(pep503.normalise, re.findall(r"'(\w+)[.']", errors)))
    return [
        f"Nothing pins {pin.name}, so pip chose {pin.version}; pin the release that the project works with."
        for pin in loose
        if pin.name in named
    ]
