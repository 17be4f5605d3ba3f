"""Installs an npm project."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from codegenie.ecosystems.javascript.runner import NodeRunner
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import Installed, Tree
from codegenie.sandbox.job import Run
from codegenie.sandbox.scratch import read_left_behind
from codegenie.text import textfile


class NpmRunner(NodeRunner):
    every_suite = "npm test --workspaces --include-workspace-root --if-present"

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        self.area.check_out(tree.files)
        if fresh:
            return "npm ci", self.download("ci")
        command, record = "npm ci --dry-run && npm install --no-save", self.root / "node_modules/.package-lock.json"
        recorded = read_left_behind(record, textfile.MAX_BYTES)
        if not (run := self.download("ci", "--dry-run")).ok:
            return command, run
        # Many npm releases update their record of what is installed even in a dry run.
        record.unlink(missing_ok=True)
        if recorded and record.parent.is_dir():
            record.write_bytes(recorded)
        # `npm ci` has accepted the lockfile, so `npm install` follows it exactly.
        update = self.download("install", "--no-save")
        return command, replace(update, seconds=run.seconds + update.seconds)

    def installed(self, inventory: Inventory) -> Installed:
        """npm's lockfile has an entry for each copy, keyed by its folder."""
        found = list(self.copies_on_disk())
        pins = {place: pin for place, pin, _ in found}
        return Installed(pins, {place: place for place in pins}, any(scripts for _, _, scripts in found))

    def scripts_command(self, installed: Installed) -> str | None:
        """The scripts that `npm ci` would have run, except `prepublish`, which projects use to run their tests."""
        if self.ignores_scripts:
            return None
        steps = ["npm rebuild --foreground-scripts"] if installed.has_scripts or self.own_install_scripts() else []
        if "prepare" in self.scripts[""]:
            steps.append("npm run prepare")
        return " && ".join(steps) or None

    def in_workspaces(self, command: str, places: Sequence[str]) -> str:
        return " ".join([command, *(f"-w {shlex.quote(place)}" for place in places)])

    def notes(self, own_tests: bool, overridden: bool) -> list[str]:
        notes = super().notes(own_tests, overridden)
        if overridden and "packages" not in self.source.lock.value:
            notes.append("it is in npm 6's format, but overrides need npm 8.3 or later.")
        return notes
