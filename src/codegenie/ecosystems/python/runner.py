"""Finds and runs a Python project's checks in its virtual environment. Each manager has a subclass that installs."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import resources
from pathlib import Path

from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.observer import Observer, real_paths
from codegenie.ecosystems.project import Ask, Installed, Runner, Tree, WorkArea
from codegenie.ecosystems.python import dated, pep440, tools, wanted
from codegenie.ecosystems.python.additions import Additions, constraints_file
from codegenie.ecosystems.python.catalog import Catalog
from codegenie.ecosystems.python.client import OUT_OF_STEP, PythonClient
from codegenie.ecosystems.python.index import PackageIndex
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.notes import release_notes
from codegenie.ecosystems.python.older import OlderPython
from codegenie.ecosystems.python.source import ParsedProject
from codegenie.ecosystems.python.venv import Venv, code_files, distributions, metadata_in, modules
from codegenie.ecosystems.results import Observed, Watch
from codegenie.errors import Unavailable
from codegenie.repo.files import Files
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import read_left_behind

_WRONG_PYTHON = re.compile(
    r"subprocess-exited-with-error|Failed (to build|building wheel)|require a different python version"
    r"|No module named '(distutils|imp|cgi)'|cannot import name '\w+' from 'collections'"
)
_LOAD = """for module in {modules}; do
  python -I -c "import $module" >~/load 2>&1 || {{ echo FAILED {number}; tail -n 6 ~/load | sed 's/^/  /'; break; }}
done"""
_TEST_FILE = re.compile(r"(^|/)(tests?_[^/]*|[^/]*_test|tests?)\.py$")
_TEST_SETTINGS = re.compile(r"(\w+/)*(settings/test(s|ing)?|settings_test(s|ing)?)\.py")
_PROJECT_FILE = re.compile(r"/(pyproject\.toml|setup\.py|requirements\.txt)$")
_MOST_TESTS_READ = 40


@dataclass
class PythonRunner(Runner):
    area: WorkArea
    client: PythonClient
    index: PackageIndex
    source: ParsedProject
    indexes: Mapping[str, str] = field(default_factory=dict, kw_only=True)  # pip's variables, for the project's own

    def __post_init__(self) -> None:
        self.venv = Venv(self.client)
        self.site = self.venv.site
        self.additions = Additions(self.client, self.venv)
        self.wanted = wanted.read(self.area.files, self.source.folder, self.area.installs)
        self._original: Inventory | None = None
        self._modules: dict[str, list[str]] = {}
        self._notes: dict[Pin, str | None] = {}
        self._others: dict[str, OlderPython] = {}
        self.advice: list[str] = []
        self._observer = Observer(self.area, (self.client.venv.name,))

    def add_to_site(self, name: str, text: str) -> None:
        self.venv.write(self.site / name, text)

    def installing(self, tree: Tree, more: Sequence[Need] = ()) -> dict[str, str]:
        """The variables for pip's installs of a tree, which hold what is unpinned to the day that is asked for."""
        self._original = self._original or tree.inventory
        if (day := self.area.unpinned_as_of) is None:
            return {}
        catalog = Catalog(lambda: self.index, [tuple(sorted(self.client.in_use))], self.area.now)
        asked = [*self.wanted.packages, *more]
        versions = dated.versions(catalog, tree.inventory, self._original, asked, self.client.python.minor, day)
        if versions and not any(offer.published for name in versions for offer in catalog.offers(name)):
            self.advice.append("the index gives no upload times, so today's releases stood in for those of that date.")
        return {"PIP_CONSTRAINT": constraints_file(self.client, "dated.txt", versions).as_uri()}

    def complete(
        self, view: View, tree: Tree, run: Run, more: Sequence[Need] = (), folders: Sequence[str] | None = None
    ) -> Run:
        """Follows an install that passed with what else the tests need. With `folders`, the project itself is one."""
        if not run.ok:
            return run
        places = [*(folders or ()), *self.wanted.folders]
        if folders is not None and self.lacks_itself() and not any(re.fullmatch(r"\./?(\[.*)?", p) for p in places):
            extras = sorted(filter(re.compile(r"[\w-]+").fullmatch, self.wanted.extras))
            places.insert(0, f".[{','.join(extras)}]" if extras else ".")
        targets = [(place,) if place.startswith("git+") else ("-e", place) for place in places]
        wishes = [(target, ("--no-deps", *target)) for target in targets]
        pins = {pin.name: pin.version for pin, copies in tree.inventory.copies.items() if not copies[0].unpinned}
        pins = {name: version for name, version in pins.items() if len(tree.inventory.versions[name]) == 1}
        asked = [*more, *self.wanted.packages]
        seconds = self.additions.install(view, asked, wishes, pins, {**self.indexes, **self.installing(tree, more)})
        if folders is not None and (source := self.client.venv.parent / "src").is_dir():
            self.add_to_site("codegenie-src.pth", f"{source}\n")
        return replace(run, seconds=run.seconds + seconds)

    def lacks_itself(self) -> bool:
        """Whether the project is a package that the install has left out."""
        own = self.client.venv.parent
        records = [*self.site.glob("*.dist-info/direct_url.json"), *self.site.glob("*.egg-link")]
        texts = (os.fsdecode(read_left_behind(path, 1 << 16) or b"") for path in records)
        is_there = any(
            f'{own.as_uri()}"' in text or re.match(rf"{re.escape(str(own))}(/src)?\n", text) for text in texts
        )
        return not is_there and wanted.is_installable(self.area.files, self.source.folder)

    def installed(self, inventory: Inventory) -> Installed:
        for hook in resources.files(__package__).joinpath("hooks").iterdir():
            if hook.name.startswith("_codegenie"):
                self.add_to_site(hook.name, hook.read_text())
        start = f"import _codegenie_observe; _codegenie_observe.start({str(self._observer.folder)!a})\n"
        self.add_to_site("zz-codegenie.pth", start)  # the last to be read
        spelled = {(pin.name, pep440.key(pin.version)): pin for pin in inventory.copies}
        own = {package.name for package in inventory.packages.values() if package.source != "registry"}
        pins: dict[str, Pin] = {}
        files: dict[str, str] = {}
        for found, folder in distributions(self.site):
            pin = spelled.get((found.name, pep440.key(found.version)), found)
            local = found.name in own or (folder / "direct_url.json").exists()
            if pin in inventory.copies or not (local or found in self.venv.seeded | self.additions.pins):
                paths = code_files(folder)
                pins[str(pin)], self._modules[str(pin)] = pin, modules(paths)
                files |= dict.fromkeys(paths, str(pin))
                self._notes[pin] = release_notes(metadata_in(folder))
        return Installed(pins, files, dated=self.area.unpinned_as_of is not None)

    def release_notes(self, pin: Pin) -> str | None:
        return self._notes.get(pin)

    def test_commands(self) -> list[str]:
        named = {entry.name for entry in self.source.entries}
        named |= {need.name for entry in self.source.entries for need in entry.needs or () if need.where}
        named |= {need.name for need in self.wanted.packages}
        command = find_test_command(self.area.files, self.source.folder, "pytest" in named)
        return [command] if command else []

    def run(self, view: View, command: str) -> Run:
        return self.client.execute(view, command)

    def run_tests(self, view: View, command: str, installed: Installed, watch: Watch) -> Observed:
        lacks_pytest = "pytest" in command and not (self.site / "_pytest").is_dir()
        settings = {"extra_path": [str(self._pytest)] if lacks_pytest and self._pytest else []}
        execute = partial(self.client.execute, view, writable=[self._observer.folder])
        owners = real_paths(self.site, installed.folders, installed.pins)
        return self._observer.observe(command, watch, execute, owners, settings)

    def load_failures(self, view: View, locations: Collection[str], installed: Installed) -> dict[str, str]:
        places = [location for location in sorted(locations) if location in installed.pins and self._modules[location]]
        steps = (_LOAD.format(modules=shlex.join(self._modules[place]), number=n) for n, place in enumerate(places))
        run = self.run(view, "\n".join(steps))
        if not run.ok:
            return dict.fromkeys(places, run.stopped or run.output)
        return {places[int(n)]: error for n, error in re.findall(r"(?m)^FAILED (\d+)\n((?:  .*\n)*)", run.output)}

    def load_failures_on(
        self, series: str, ask: Ask, inventory: Inventory, locations: Collection[str], installed: Installed
    ) -> dict[str, str]:
        if series not in self._others:
            self._others[series] = OlderPython(self.client, series)
        return self._others[series].failures(inventory, locations)

    def describe_command(self, request: str) -> str:
        script = resources.files(__package__).joinpath("describe.py").read_text()
        return shlex.join(["python", "-I", "-c", script, request])

    def modules(self, name: str, installed: Installed) -> set[str]:
        own = (path for path, key in installed.folders.items() if installed.pins[key].name == name)
        return {re.split(r"[/.]", path)[0] for path in own} - {""}

    def hints(self, run: Run) -> list[str]:
        hints = failure_hints(self.area.grants, run, self.area.box.isolated)
        if self.client.settings.has_logins and re.search(r"\b40[13]\b|[Aa]uthoriz|authentication", run.output):
            hints.append(
                "Your index credentials are not given to a command that may build a package, since that runs its "
                "code. To give them all the same, pass --env with your manager's variable for them."
            )
        if _WRONG_PYTHON.search(run.output):
            hints.append(
                f"This ran on Python {self.client.python.version}. If the project needs another, "
                "name it in .python-version, or as runtime.python in .codegenie/config.toml."
            )
        return hints

    def notes(self, overridden: bool) -> list[str]:
        return list(dict.fromkeys([*self.advice, *self.additions.notes()]))

    @cached_property
    def _pytest(self) -> Path | None:
        """A pytest for a project that uses it without locking it. It comes after the project's packages on the path."""
        try:
            folder = tools.provide(self.client, "pytest", [""], self.client.python)[1]
        except Unavailable as error:
            self.advice.append(f"its tests need pytest, which it does not lock: {error}")
            return None
        self.client.add_program("pytest", ["python", "-m", "pytest"], folder)
        return folder


@dataclass
class LockingRunner(PythonRunner):
    """A runner whose manager can install more or less of a project: its extras, its groups, the project itself."""

    choices: list[list[str]]  # the flags for what to install, the most first

    def install_most(self, attempt: Callable[[list[str]], Run]) -> Run:
        """Tries each choice until one installs. The first install settles the choice for all later ones."""
        while not (run := attempt(self.choices[0])).ok and len(self.choices) > 1:
            if OUT_OF_STEP.search(run.output):  # installing less would not help
                return run
            del self.choices[0]
        del self.choices[1:]
        return run


def find_test_command(files: Files, folder: str, has_pytest: bool) -> str | None:
    prefix = f"{folder}/" if folder else ""
    own = sorted(path.removeprefix(prefix) for path in files.paths if path.startswith(prefix))
    nested = {posixpath.dirname(path) for path in own if _PROJECT_FILE.search(path)}
    nested = {place for place in nested if posixpath.basename(place) not in ("test", "tests")}
    found = [path for path in own if _TEST_FILE.search(path)]
    tests = [path for path in found if not path.startswith(tuple(f"{place}/" for place in nested))]
    if not tests and has_pytest:
        tests = found
    texts = {
        path: (files.read(prefix + path) or b"") for path in tests[:_MOST_TESTS_READ] if files.is_plain(prefix + path)
    }
    if not any(re.search(rb"\bdef test|TestCase\b", text) for text in texts.values()):
        return None
    only_unittest = not any(
        re.search(rb"(?m)^(async )?def test|^(import|from) pytest|^class Test\w*(\(object\))?:", text)
        for text in texts.values()
    )
    is_set_up_for_pytest = has_pytest and any(path.endswith(("pytest.ini", "conftest.py")) for path in own)
    is_for_django = not has_pytest and any(b"django.test" in text for text in texts.values())
    script = files.read(f"{prefix}manage.py") if "manage.py" in own else None
    if (
        re.search(rb"(?i)django|\bdef test\b", script or b"")
        and (only_unittest or is_for_django)
        and not is_set_up_for_pytest
    ):
        settings = [path.removesuffix(".py").replace("/", ".") for path in own if _TEST_SETTINGS.fullmatch(path)]
        return " ".join(["python manage.py test", *(f"--settings={module}" for module in settings[:1])])
    if has_pytest or not only_unittest:
        # pytest does not collect a file such as `tests.py` or `tests_api.py`.
        collected = any(re.fullmatch(r"test_.*|.*_test\.py", posixpath.basename(path)) for path in tests)
        return shlex.join(["python", "-m", "pytest", *([] if collected else tests)])
    # Discovery enters only packages, and finds only files whose name starts with `test`.
    start = posixpath.commonpath([posixpath.dirname(path) for path in tests])
    reachable = not start or f"{start.partition('/')[0]}/__init__.py" in own
    flags = [] if reachable else ["-s", start]
    if not any(posixpath.basename(path).startswith("test") for path in tests):
        flags += ["-p", "*_test.py"]
    return shlex.join(["python", "-m", "unittest", "discover", *flags])
