"""Has Maven resolve and test a build, and reads its graph, each test's outcome, and the jars that were loaded."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from urllib.parse import unquote

from msgspec import structs

from codegenie.ecosystems import junit, notes
from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.maven import versions
from codegenie.ecosystems.maven.client import MavenClient
from codegenie.ecosystems.maven.commands import USUAL_TEST
from codegenie.ecosystems.maven.effective import Models
from codegenie.ecosystems.maven.graph import artifact_key
from codegenie.ecosystems.maven.origins import MANAGING
from codegenie.ecosystems.maven.pom import Dependency
from codegenie.ecosystems.maven.repository import Repository
from codegenie.ecosystems.model import Inventory, Pin, Refused
from codegenie.ecosystems.project import Installed, Runner, Tree
from codegenie.ecosystems.results import CaseResults, Observed, Reported, Watch
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import put, read_left_behind

PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"
_LARGEST = 64 << 20
_TEST_SOURCE = re.compile(r"(?:(.*)/)?src/(?:test|it)\w*/\w+/(.+)\.(?:java|kt|groovy|scala)")
_COORDINATES = re.compile(r"(?m)^([|+\\ -]*)([\w.-]+(?::[^\s:]+){3,5})")
_NO_MATCH_IS_FINE = (
    "-DfailIfNoTests=false",
    *(f"-D{prefix}.failIfNoSpecifiedTests=false" for prefix in ("surefire", "failsafe", "it")),
)
# Surefire fetches the provider for a test framework only once it has found a test class, so these select no method.
_WITHOUT_TESTS = (
    "--fail-never", "-Dtest=*#codegenieNone", "-Dit.test=*#codegenieNone", "-Djacoco.haltOnFailure=false",
    *_NO_MATCH_IS_FINE,
)  # fmt: skip
_REPORTS = "find . -type f -path '*-reports/TEST-*.xml'"
_WATCHED = """{reports} -delete; mkdir {out}/.classes
( {command}
); code=$?
{reports} -exec cp --parents -t {out} {{}} +
cd {out}/.classes && for log in *.log; do
  grep -qs 'classworlds.launcher.Launcher\\|com.sun.tools.javac.Main' "$log" || grep -hos 'file:.*\\.jar' "$log"
done | sort -u > ../.loaded
exit $code"""


class MavenRunner(Runner):
    def __init__(self, client: MavenClient, repository: Repository, models: Models, inventory: Inventory) -> None:
        self._client, self._area, self._repository, self._models = client, client.area, repository, models
        self._inventory = inventory
        self._managed = _managed(inventory)
        self._resolved = ""
        self._unavailable: set[str] = set()  # the complaints that a run with downloads did not end

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        """A module that needs another cannot be resolved before that is built, but all else is downloaded for it."""
        for name, data in tree.files.items():
            put(self._area.checkout, self._area.place(name), data)
        self._client.clear_output()
        listing = self._client.output / "tree"
        own = {tree.inventory.packages[place].name for place in tree.inventory.local}
        describe = shlex.join(["mvn", f"{PLUGIN}:tree", f"-DoutputFile={listing}", "-DappendOutput=true"])
        # Maven resolves for all of a command's goals before it runs the first, so such a module would get no tree.
        download = f"{PLUGIN}:resolve" if len(own) == 1 else f"&& mvn --fail-never {PLUGIN}:resolve"
        with self._area.box.throwaway(self._area.checkout) as view:
            run = self._client.run(view, f"{describe} {download}", downloads=True)
        self._resolved = (read_left_behind(listing, _LARGEST) or b"").decode(errors="replace")
        failures = "\n".join(re.findall(r"(?m)^\[ERROR\] Failed to execute goal.*", run.output))
        lacking = set(re.findall(r"([\w.-]+:[\w.-]+):[\w.-]+:[\w.-]+", failures)) - own
        if run.ok and (lacking or not self._resolved):
            run = replace(run, code=1)
        return "mvn dependency:tree dependency:resolve", run

    def installed(self, inventory: Inventory) -> Installed:
        self._managed |= _managed(inventory)
        modules = {inventory.packages[place].name: place for place in inventory.local}
        # A parent has no graph, since its dependencies count where they are inherited. Nor has an excluded module.
        planned = {place.partition(">")[0] for place in inventory.packages if ">" in place}
        pins, module = {}, None
        for branch, text in _COORDINATES.findall(self._resolved):
            group, artifact, type, *rest = text.split(":")
            if not branch:
                module = modules.get(f"{group}:{artifact}")
                module = module if module in planned else None
            elif (
                branch.endswith("- ") and module is not None and len(rest) > 1 and f"{group}:{artifact}" not in modules
            ):
                found = Dependency(group, artifact, rest[-2], type, "".join(rest[:-2]))
                pins[f"{module}>{artifact_key(found)}"] = Pin(found.name, found.version)
        return Installed(pins, {})

    def test_commands(self) -> list[str]:
        """A module that needs another's jar, and not only its classes, gets it from `package`."""
        if not self._sources:
            return []
        return [USUAL_TEST, "mvn package"] if len(self._inventory.local) > 1 else [USUAL_TEST]

    def run(self, view: View, command: str) -> Run:
        return self._with_plugins(view, command, lambda: self._client.run(view, command))

    def run_tests(self, view: View, command: str, installed: Installed, watch: Watch) -> Observed:
        """Failures are only recorded, since Maven would otherwise pass over the modules that come later."""
        out = self._client.output
        script = _WATCHED.format(reports=_REPORTS, command=command, out=shlex.quote(str(out)))
        args = ["-Dmaven.test.failure.ignore=true", *self._only(watch)]
        log = out / ".classes/%p.log"
        java = f"'-Xlog:class+load:file={log}:none:filecount=0'"
        if versions.numbers(self._client.jdk.version)[0] < 9:
            java = "-XX:+UnlockDiagnosticVMOptions -XX:+LogVMOutput -XX:-DisplayVMOutput -XX:+TraceClassLoading"
            java += f" -XX:LogFile={log}"

        def attempt() -> Run:
            self._client.clear_output()
            return self._client.run(view, script, args, java=java)

        run = self._with_plugins(view, command, attempt)
        results = CaseResults.of(self._reported(), {})
        jars = unquote(os.fsdecode(read_left_behind(out / ".loaded", _LARGEST) or b"")).split("\n")
        folders = {jar.removeprefix(f"file:{self._client.local}/").rpartition("/")[0] for jar in jars if jar}
        loaded = frozenset(pin for pin in installed.pins.values() if _folder(pin) in folders)
        # A parent or BOM has no code, and counts as loaded with anything that it manages.
        loaded |= {bom for bom, pins in self._managed.items() if pins & loaded}
        return Observed(run, results and structs.replace(results, excused=True), loaded if folders else None)

    def _with_plugins(self, view: View, command: str, attempt: Callable[[], Run]) -> Run:
        """Only a build finds out which plugins it needs. If one is missing, it runs with downloads and no tests."""
        run = attempt()
        if run.ok or run.stopped or not _lacking(run) - self._unavailable:
            return run
        fetched = self._client.run(view, command, _WITHOUT_TESTS, downloads=True)
        run = attempt()
        if not fetched.stopped:
            self._unavailable |= _lacking(run)
        return run

    def _only(self, watch: Watch) -> Sequence[str]:
        """Failsafe's tests are chosen by another property, so a run with one of those is not narrowed."""
        names = [found[2] for file in watch.only_files if (found := _TEST_SOURCE.fullmatch(file))]
        if len(names) < len(watch.only_files) or any(not re.fullmatch(r"[\w/]+", n) or "IT" in n for n in names):
            return []
        patterns = ",".join(f"{name}.*,{name}$*" for name in names)
        return [f"-Dtest={patterns}", *_NO_MATCH_IS_FINE] if names else []

    @cached_property
    def _sources(self) -> dict[tuple[str, str], str]:
        """The file of each test class from the top of the checkout, by its module's folder and its name."""
        found = filter(None, (_TEST_SOURCE.fullmatch(self._area.place(path)) for path in self._area.files.paths))
        within = (each for each in found if f"{each[1] or ''}/".startswith(f"{self._client.folder}/".lstrip("/")))
        return {(each[1] or "", each[2].replace("/", ".")): each[0] for each in within}

    def _reported(self) -> Iterator[Reported]:
        top = self._client.output
        for folder, _, names in sorted(os.walk(top)):
            module = os.path.normpath(os.path.join(self._client.folder, os.path.relpath(folder, top), "../.."))  # noqa: PTH118
            for name in sorted(name for name in names if name.startswith("TEST-")):
                suite = re.sub(r"^TEST-|(\$.*)?\.xml$", "", name)
                file = self._sources.get((module.removeprefix("."), suite), f"{module}/{suite}".removeprefix("./"))
                data = read_left_behind(top / folder / name, _LARGEST) or b""
                yield from ((file, test, outcome, message) for _, test, outcome, message in junit.read(data))

    def release_notes(self, pin: Pin) -> str | None:
        try:
            model = self._models.of(pin)
        except Refused:  # the change is then listed without a link
            return None
        links = (notes.in_repository(model.values.fill(pom.sources)) for pom in model.lineage[:3])
        return next(filter(None, links), None)

    def hints(self, run: Run) -> list[str]:
        found = [f"{problem}." for problem in list(self._client.relay.problems)[:2]]
        if re.search(r"Could not find artifact|could not be resolved", run.output) and self._repository.advice:
            found.append(f"{self._repository.advice.removeprefix('. ')}.")
        return [*found, *failure_hints(self._area.grants, run, self._area.box.isolated)]


def _lacking(run: Run) -> set[str]:
    return {line for line in run.output.split("\n") if "in offline mode" in line or "is missing, no dependency" in line}


def _managed(inventory: Inventory) -> dict[Pin, set[Pin]]:
    found = defaultdict(set)
    for edge in (edge for edge in inventory.edges if edge.parent.endswith(MANAGING)):
        found[inventory.packages[edge.parent].pin].add(inventory.packages[edge.child or ""].pin)
    return found


def _folder(pin: Pin) -> str:
    group, _, artifact = pin.name.partition(":")
    return f"{group.replace('.', '/')}/{artifact}/{pin.version}"
