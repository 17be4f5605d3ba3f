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
    predates_overrides = False

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        self.write(tree.files)
        command = "npm ci" if fresh else "npm ci --dry-run && npm install --no-save"
        record = self.root / "node_modules/.package-lock.json"
        recorded = None if fresh else read_left_behind(record, textfile.MAX_BYTES)
        with self.client.box.view(self.area.checkout) as view:
            run = self.client.download(view, self.folder, ["ci"] if fresh else ["ci", "--dry-run"])
            if fresh or not run.ok:
                return command, run
            # Many npm releases update their record of what is installed even in a dry run.
            record.unlink(missing_ok=True)
            if recorded and record.parent.is_dir():
                record.write_bytes(recorded)
            # `npm ci` has accepted the lockfile, so `npm install` follows it exactly.
            update = self.client.download(view, self.folder, ["install", "--no-save"])
            return command, replace(update, seconds=run.seconds + update.seconds)

    def installed(self, inventory: Inventory) -> Installed:
        found = list(self.packages_in(place for location in self.scripts for place in self.walk(location)))
        pins = {place: pin for place, pin, _ in found}
        return Installed(pins, {place: place for place in pins}, any(scripts for _, _, scripts in found))

    def scripts_command(self, installed: Installed) -> str | None:
        """What `npm ci` would have run, but for `prepublish`, which projects use to run their tests."""
        if self.ignores_scripts:
            return None
        steps = ["npm rebuild --foreground-scripts"] * (installed.has_scripts or self.own_install_scripts())
        return " && ".join(steps + ["npm run prepare"] * ("prepare" in self.scripts[""])) or None

    def in_workspaces(self, command: str, places: Sequence[str]) -> str:
        return " ".join([command, *(f"-w {shlex.quote(place)}" for place in places)])

    def notes(self, own_tests: bool, overridden: bool) -> list[str]:
        old = ["it is in npm 6's format, but overrides need npm 8.3 or later."]
        return super().notes(own_tests, overridden) + old * (overridden and self.predates_overrides)
