"""Fetches a Cargo project's crates, and builds and tests it in the sandbox."""

import os
import re
import shlex
import tarfile
import tomllib
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from codegenie.ecosystems import notes
from codegenie.ecosystems.cargo import libtest, lockfile, semver, toolchains
from codegenie.ecosystems.cargo.client import CargoClient, programs
from codegenie.ecosystems.cargo.commands import ALL_TESTS
from codegenie.ecosystems.cargo.lockfile import Entry
from codegenie.ecosystems.cargo.manifests import MANIFEST, package_of
from codegenie.ecosystems.cargo.reader import ParsedCargo
from codegenie.ecosystems.cargo.registry import CargoRegistry
from codegenie.ecosystems.cargo.unlocked import ParsedUnlocked
from codegenie.ecosystems.conda import numbers
from codegenie.ecosystems.copies import Copies
from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.model import Inventory, Pin, Refused
from codegenie.ecosystems.project import Ask, Installed, Runner, Tree, WorkArea
from codegenie.ecosystems.results import CaseResults, Observed, Watch
from codegenie.errors import Unavailable
from codegenie.repo.files import Changed
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import put, read_left_behind, remove
from codegenie.secrets.redact import redact
from codegenie.text import nested, textfile

_DOWNLOADS = 8
_MOST_LOG_BYTES = 256 << 20
_MOST_MANIFEST_BYTES = 1 << 20
_CHANGELOG = re.compile(r"(?i)(change(s|log)|history|release[-_]?(s|notes))(\.md)?")
# A newer compiler has more to warn of, and many projects make warnings errors.
_LENIENT_TESTS = f"RUSTFLAGS=--cap-lints=warn RUSTDOCFLAGS=--cap-lints=warn {ALL_TESTS}"


class CargoRunner(Runner):
    """The build's output lasts from one trial to the next, and goes with the sandbox.

    Cargo names each unit by its version, its features and all that it depends on, so it rebuilds just what a change
    reaches. What tests leave in the folder that Cargo gives them for scratch files is removed before each run.
    """

    def __init__(self, area: WorkArea, client: CargoClient, registry: CargoRegistry, source: ParsedCargo) -> None:
        self._area, self._client, self._registry, self._source = area, client, registry, source
        self._home, self._target = area.box.folder("cargo-home"), area.box.folder("target")
        self._registries = area.box.folder("registries")
        self._archives: dict[Entry, Path] = {}  # of every tree so far, since a kept checkout returns with no install
        self._missing: dict[Entry, str] = {}
        self._locked: list[Entry] = []
        self._copies = Copies(area)

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        self._area.check_out(tree.files)
        self._copies.check_out(tree)
        path = self._source.path
        self._provide(lockfile.parse(textfile.decode(path, tree.files[path])).entries)
        if self._source.workspace.vendor_folder is not None:  # the repository's own settings lead Cargo to its copies
            put(self._registries, "config.toml", b"")
        with self._area.box.throwaway(self._area.checkout) as view:
            return "cargo fetch --locked", self.run(view, f"cargo fetch --locked --target {self._client.host}")

    def _provide(self, entries: Sequence[Entry]) -> None:
        self._locked = [entry for entry in entries if entry.is_from_registry]
        self._registry.listing.prefetch({entry.name for entry in self._locked})
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            list(pool.map(self._download, (e for e in self._locked if e not in self._archives and not e.replace)))
        remove(self._registries)
        pins = {entry.pin for entry in (*self._locked, *self._archives, *self._missing)}
        self._client.write_registries(self._registries, sorted(pins), self._archives)
        # Tests and scripts look for the programs in `target`.
        usual = self._area.checkout / self._area.place(self._source.folder) / "target"
        if not os.path.lexists(usual):
            usual.symlink_to(self._target)

    def _download(self, entry: Entry) -> None:
        try:
            self._archives[entry] = self._registry.archive(entry)
        except Refused as refusal:  # Cargo fails if this machine's build needs the crate
            self._missing[entry] = str(refusal)

    def installed(self, inventory: Inventory) -> Installed:
        """Cargo has accepted the lockfile as it is, and checks each archive against it."""
        fetched = {entry.pin for entry in self._locked if entry in self._archives}
        return Installed({at: inventory.packages[at].pin for at in inventory.locations(fetched)}, {})

    def test_commands(self) -> list[str]:
        return [ALL_TESTS, _LENIENT_TESTS]

    def build_commands(self, test_command: str) -> list[str]:
        """Checks the members and the features that the tests may leave out, since they use the same crates."""
        workspace, words = self._source.workspace, set(test_command.split())
        has_features = any(
            set(nested.table(workspace.value(folder), "features")) - {"default"}
            or any(each.kind == "optional" for each in workspace.dependencies(folder))
            for folder in workspace.members
        )
        has_all_members = len(workspace.members) == 1 or (words & {"--workspace", "--all"} and "--exclude" not in words)
        is_narrowed = words & {"--lib", "--doc", "--bin", "--test"} or "cargo" not in words
        if has_all_members and not is_narrowed and (not has_features or "--all-features" in words):
            return []
        goes_on = " --keep-going" if semver.satisfies(self._client.toolchain.version, ">=1.74") else ""
        return [f"cargo check --workspace{' --all-features' if has_features else ''}{goes_on}"]

    def run(self, view: View, command: str) -> Run:
        return self._run(view, command)

    def _run(self, view: View, command: str, logs: Path | None = None) -> Run:
        env = {"CARGO_TARGET_DIR": str(self._target)} | ({"CODEGENIE_TEST_LOGS": str(logs)} if logs else {})
        writable = [self._target, *([logs] if logs else [])]
        return self._client.run(view, self._source.folder, command, self._registries, self._home, env, writable)

    def run_tests(self, view: View, command: str, installed: Installed, watch: Watch) -> Observed:
        """Every test runs each time. A crate counts as loaded if it was compiled for the tests."""
        if (scratch := self._target / "tmp").is_dir() and not scratch.is_symlink():
            remove(scratch)
            scratch.mkdir()
        folder = self._area.box.folder("logs")
        run = self._run(view, command, folder)
        written = (
            read_left_behind(path, _MOST_LOG_BYTES) for path in sorted(folder.iterdir(), key=lambda p: numbers(p.name))
        )
        top = f"{view.tree_inside}/"
        logs = [libtest.read(data.decode(errors="replace").replace(top, "")) for data in written if data]
        remove(folder)
        tests = (test for log in logs for test in log.tests)
        results = CaseResults.of(
            ((redact(file), redact(name), how, redact(text)) for file, name, how, text in tests), {}
        )
        built = frozenset(pin for log in logs if log.tests for pin in log.built)
        return Observed(run, results, built if results else None)

    def load_failures_on(
        self, series: str, ask: Ask, inventory: Inventory, locations: Collection[str], installed: Installed
    ) -> dict[str, str]:
        """Compiles each crate with that toolchain."""
        toolchain = toolchains.provide(toolchains.RUST.exactly(series), self._area.channel)
        if toolchains.RUST.series_of(toolchain.version) != series:
            raise Unavailable(f"Rust {series} is not on this machine, and cannot be fetched")
        if toolchain not in self._client.others:
            self._client.others.append(toolchain)
        chosen = shlex.join(["env", *(f"{name}={path}" for name, path in programs(toolchain).items())])
        runs = {
            at: ask(f"{chosen} cargo check --quiet -p {shlex.quote(str(inventory.packages[at].pin))}")
            for at in locations
        }
        return {at: run.output[-1500:] for at, run in runs.items() if run and not run.ok}

    def release_notes(self, pin: Pin) -> str | None:
        path = next((path for entry, path in self._archives.items() if entry.pin == pin), None)
        if path is None:
            return None
        # An archive that Cargo would refuse may still be locked for another platform.
        with suppress(tarfile.TarError, KeyError, ValueError, EOFError), tarfile.open(path) as archive:
            top = f"{pin.name}-{pin.version}/"
            names = [name.removeprefix(top) for name in archive.getnames()]

            def text(name: str) -> str:
                file = archive.extractfile(top + name) if name in names else None
                return file.read(_MOST_MANIFEST_BYTES).decode() if file else ""

            url = nested.text(package_of(tomllib.loads(text(MANIFEST))), "repository")
            folder = re.search(r'"path_in_vcs": *"([^"]*)"', text(".cargo_vcs_info.json"))
            changelog = min(filter(_CHANGELOG.fullmatch, names), default=None)
            return notes.in_repository(url, f"{folder[1]}/{changelog}".lstrip("/") if folder and changelog else None)
        return None

    def hints(self, run: Run) -> list[str]:
        found = [f"It needs {e.pin}, but {why}." for e, why in self._missing.items() if f"{e.name}" in run.output]
        if "failed to load source for dependency" in run.output and "git" in run.output:
            advice = "A git dependency is fetched only from a forge in `sandbox.git_forges`, with no credentials."
            found.append(self._client.git_problem or advice)
        if "linker `cc` not found" in run.output:
            found.append("Rust links with a C compiler; install one with `sudo apt-get install build-essential`.")
        general = failure_hints(self._area.grants, run, self._area.box.isolated)
        return [*found[:3], *(hint for hint in general if "RUST_BACKTRACE" not in hint)]  # every panic mentions it

    def notes(self, overridden: bool) -> list[str]:
        locked = (entry.pin for entry in self._source.lock.entries if entry.is_from_registry)
        yanked = [str(pin) for pin in locked if (published := self._registry.published(pin)) and published.yanked]
        return [f"the commit locks releases that have been yanked: {', '.join(yanked)}."] if yanked else []


class UnlockedRunner(CargoRunner):
    """Cargo starts from the lockfile that we have worked out, may correct it, and writes it only in the sandbox."""

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        area, command = self._area, "cargo fetch"
        files, as_of = Changed(area.files, tree.files), area.unpinned_as_of
        rust = self._client.toolchain.version if as_of else ""
        try:
            parsed = ParsedUnlocked(files, self._source.path, self._registry, as_of, rust)
        except Refused as refusal:
            return command, Run(1, redact(str(refusal)), 0)
        path = parsed.lock.file.name
        area.check_out({**tree.files, path: parsed.lock.file.text.encode()})
        self._provide(parsed.lock.entries)
        with area.box.view(area.checkout) as view:
            run = self.run(view, f"{command} --target {self._client.host}")
            if run.ok:
                entries = lockfile.parse(area.relocked(view, path, run)).entries
                self._locked = [entry for entry in entries if entry.is_from_registry]
        return command, run

    def installed(self, inventory: Inventory) -> Installed:
        fetched = {entry.pin for entry in self._locked if entry in self._archives}
        pins = {place: pin for pin in fetched for place in inventory.locations([pin]) or [str(pin)]}
        return Installed(pins, {}, dated=self._area.unpinned_as_of is not None)
