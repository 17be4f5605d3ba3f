"""Downloads a project's modules, and builds and tests it with the toolchain that its files ask for."""

import re
import shlex
from dataclasses import replace
from importlib import resources

from codegenie.ecosystems import notes
from codegenie.ecosystems.copies import Copies
from codegenie.ecosystems.go import events, source, versions
from codegenie.ecosystems.go.client import GoClient
from codegenie.ecosystems.go.commands import TEST_ALL
from codegenie.ecosystems.go.modules import STDLIB, Group, Module, joined
from codegenie.ecosystems.go.registry import GoRegistry
from codegenie.ecosystems.go.toolchains import Toolchain
from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Installed, Runner, Tree, WorkArea, WorkspaceTest
from codegenie.ecosystems.results import CaseResults, Observed, Reported, Watch
from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap
from codegenie.sandbox.job import Job, Run, View
from codegenie.sandbox.scratch import read_left_behind, remove
from codegenie.secrets.redact import redact

_MODULE = "{{with .Module}}{{with or .Replace .}}{{.Path}}@{{.Version}}{{end}}{{end}}"
_LISTING = (
    "list",
    "-e",
    "-deps",
    "-test",
    "-f",
    _MODULE + '\t{{with .Error}}{{printf "%q" .Err.Error}}{{end}}',
    "./...",
)
# The other errors of a package are in its source, and are left to the build.
_NOT_DOWNLOADED = re.compile(
    r"missing go\.sum entry|verifying |reading (https?|file)://|module lookup disabled|Get \\?\"http"
    r"|unrecognized import|requires go >=|git ls-remote|invalid version"
)
_COMPILING_SECONDS = 300
_MOST_BYTES = 256 << 20
_STAND_IN = """#!/bin/sh
if [ "$1" = test ] || [ "$1 $3" = "-C test" ]; then exec {python} -I -S {hook} {go} {folder} "$@"; fi
exec {go} "$@"
"""


def stdlib_of(inventory: Inventory) -> str:
    return max(inventory.versions.get(STDLIB, ()), key=versions.key, default="")


def list_packages(client: GoClient, go: Toolchain, view: View, folder: str) -> tuple[Run, set[Pin]]:
    """Downloads what a module's packages and tests import, and lists the releases that they come from."""
    run = client.download(go, view, folder, _LISTING)
    rows = [line.partition("\t") for line in run.stdout.decode(errors="replace").splitlines()]
    if errors := dict.fromkeys(error.replace("\\n", "\n") for _, _, error in rows if _NOT_DOWNLOADED.search(error)):
        run = replace(run, code=1, output=redact("\n".join(errors)))
    return run, {pin for module, _, _ in rows if (pin := _pin(module))}


def _pin(module: str) -> Pin | None:
    name, found, version = module.rpartition("@v")
    return Pin(name, version) if found else None


class GoRunner(Runner):
    def __init__(
        self,
        area: WorkArea,
        client: GoClient,
        registry: GoRegistry,
        group: Group,
        inventory: Inventory,
        usual: Toolchain,
    ) -> None:
        """`usual` is the toolchain for the untouched commit."""
        self._area, self._client, self._group, self._original, self._usual = area, client, group, inventory, usual
        self._registry, self._folder = registry, area.place(group.folder)
        self._pins: set[Pin] = set()  # of the latest install
        # The gates may exchange the checkout for a copy of an earlier one, so its go.mod files tell which is in use.
        self._toolchains: dict[tuple[bytes | None, ...], Toolchain] = {}
        # A step may make an empty vendor/, which the go command would then build from.
        self._flags = [] if any(group.vendor_folder(each, area.files) for each in group.modules) else ["-mod=readonly"]
        self._compiled: set[tuple[bytes | None, ...]] = set()
        self._raised: dict[str, Toolchain] = {}  # by the release that a change asks for
        self._copies = Copies(area)

    def _toolchain_for(self, inventory: Inventory) -> Toolchain:
        """A change of the standard library is tested on that release, or else on a later one. Raises Unavailable."""
        wanted = stdlib_of(inventory)
        if wanted == stdlib_of(self._original):
            return self._usual
        if wanted not in self._raised:
            try:
                self._raised[wanted] = self._client.standing_for(wanted)
            except Unavailable:  # `notes` says so
                self._raised[wanted] = self._client.at_least(wanted)
        return self._raised[wanted]

    def _on_disk(self) -> tuple[bytes | None, ...]:
        paths = (self._area.checkout / self._area.place(name) for name in self._original.manifests)
        return tuple(read_left_behind(path, _MOST_BYTES) for path in paths)

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        command, area = "go mod download", self._area
        area.check_out(tree.files)
        self._copies.check_out(tree)
        try:
            go = self._toolchain_for(tree.inventory)
        except Unavailable as error:
            return command, Run(1, redact(str(error)), 0)
        pins, seconds = {pin for pin in tree.inventory.copies if pin.name == STDLIB}, 0.0
        with area.box.view(area.checkout) as view:
            for module in self._group.modules:
                run, own = list_packages(self._client, go, view, area.place(module.folder))
                pins, seconds = pins | own, seconds + run.seconds
                if not run.ok:
                    return command, run
                if module.mod.is_pruned and not self._group.vendor_folder(module, area.files):
                    # This adds what only a build tag or a tool brings in. A step that lacks one of those says so.
                    seconds += self._client.download(go, view, area.place(module.folder), ["mod", "download"]).seconds
        area.check_out(tree.files)  # `go mod download` may have added to go.sum
        self._toolchains[self._on_disk()], self._pins = go, pins
        return command, replace(run, seconds=seconds)

    def installed(self, inventory: Inventory) -> Installed:
        return Installed({str(pin): pin for pin in self._pins}, {})

    def _in_folder(self, module: Module, command: str) -> str:
        place = self._group.location(module)
        return f"cd {shlex.quote(place)} && {command}" if place else command

    def _tested(self) -> list[Module]:
        return [each for each in self._group.modules if any(path.endswith("_test.go") for path in each.sources)]

    def test_commands(self) -> list[str]:
        return [self._in_folder(module, TEST_ALL) for module in self._tested()[:1]]

    def workspace_tests(self) -> dict[str, WorkspaceTest]:
        """`./...` ends where another module starts."""
        tested = self._tested() if len(self._group.modules) > 1 else []
        return {self._area.place(m.folder) or ".": WorkspaceTest(self._in_folder(m, TEST_ALL), True) for m in tested}

    def build_commands(self, test_command: str) -> list[str]:
        built = (each for each in self._group.modules if not all(path.endswith("_test.go") for path in each.sources))
        return [self._in_folder(module, "go build -o /dev/null ./...") for module in built]

    def _go(self) -> Toolchain:
        return self._toolchains.get(self._on_disk(), self._usual)

    def run(self, view: View, command: str) -> Run:
        return self._client.execute(self._go(), view, self._folder, ["/bin/sh", "-c", command], flags=self._flags)

    def run_tests(self, view: View, command: str, installed: Installed, watch: Watch) -> Observed:
        go, tools, records = self._go(), self._area.box.folder("hook"), self._area.box.folder("events")
        (tools / "hook.py").write_text(resources.files(__package__).joinpath("hooks/gotest.py").read_text())
        words = {"python": bwrap.python(), "hook": tools / "hook.py", "go": go.root / "bin/go", "folder": records}
        (tools / "go").write_text(_STAND_IN.format_map({name: shlex.quote(str(path)) for name, path in words.items()}))
        (tools / "go").chmod(0o755)
        if watch.skip_files:
            (records / "skipped").write_text("".join(f"{view.tree_inside / each}\n" for each in watch.skip_files))

        if view.seconds and self._on_disk() not in self._compiled:  # what a change brings is in no cache yet
            view = replace(view, seconds=view.seconds + _COMPILING_SECONDS)
        self._compiled.add(self._on_disk())

        def watched(job: Job) -> Job:
            readable, writable = [tools, *job.readable], [records, *job.writable]
            return replace(job, path=[tools, *job.path], readable=readable, writable=writable)

        run = self._client.execute(go, view, self._folder, ["/bin/sh", "-c", command], watched, self._flags)
        reported: list[Reported] = []
        unloaded: dict[str, str] = {}
        for path in sorted(records.glob("*.events"), key=lambda path: path.lstat().st_mtime_ns):
            tests, failed = events.read(read_left_behind(path, _MOST_BYTES) or b"", self._file_of)
            reported += [(file, redact(name), outcome, redact(message)) for file, name, outcome, message in tests]
            unloaded |= {file: redact(message) for file, message in failed.items()}
        listed = b"".join(read_left_behind(path, _MOST_BYTES) or b"" for path in records.glob("*.packages"))
        loaded = {pin for line in listed.decode(errors="replace").splitlines() if (pin := _pin(line))}
        # Tests on another series say nothing of a change of the standard library.
        standard = (pin for pin in installed.pins.values() if pin.name == STDLIB)
        loaded |= {p for p in standard if p in self._original.copies or versions.satisfies(go.version, f"~{p.version}")}
        remove(records)
        return Observed(run, CaseResults.of(reported, unloaded), frozenset(loaded) if listed else None)

    def _file_of(self, package: str) -> str:
        folders = {module.mod.module: module.folder for module in self._group.modules}
        if (name := source.provider(package, folders)) is None:
            return package
        return f"{self._area.place(joined(folders[name], '.' + package[len(name) :])) or '.'}/"

    def release_notes(self, pin: Pin) -> str | None:
        if pin.name == STDLIB:
            return notes.plain(f"https://go.dev/doc/devel/release#go{versions.go_name(pin.version)}")
        return notes.in_repository(pin.name)

    def notes(self, overridden: bool) -> list[str]:
        found = [
            f"Go {wanted} cannot be had here, so the changes that ask for it were tested on Go {go.version}."
            for wanted, go in self._raised.items()
            if versions.series(wanted) != versions.series(go.version)
        ]
        if self._raised:
            found.append(
                "the standard library comes from the toolchain that builds the project. A `toolchain` line does not "
                "change that where GOTOOLCHAIN is `local`, as in the golang images, or before Go 1.21; raise those too."
            )
        try:
            if retracted := ", ".join(map(str, self._registry.retracted_among(self._original.copies))):
                found.append(f"the commit requires releases that their authors have retracted: {retracted}.")
        except Unavailable as error:
            found.append(f"it is not known whether a release in use has been retracted: {str(error).rstrip('.')}.")
        return found

    def hints(self, run: Run) -> list[str]:
        found = failure_hints(self._area.grants, run, self._area.box.isolated)
        if "updates to go.mod needed" in run.output or "missing go.sum entry" in run.output:
            found.append("go.mod or go.sum is out of step; run `go mod tidy` and commit the result.")
        if "GOPROXY=off" in run.output:
            found.append("It needs a module that go.mod does not list, and the tests have no network.")
        return found
