"""Reads what commands in a sandbox have done to the files that git tracks.

Repository code can write to the clone's `.git`, so git runs in the sandbox too. It applies the repository's own
attributes, so a file comes back as `git add` would store it.
"""

import os
import posixpath
from collections.abc import Collection, Sequence
from pathlib import Path

from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, host
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Job, View

Changes = dict[str, bytes | None]
"""New contents, by path from the top of the checkout. None stands for a file that is gone."""

_NOT_GENERATED = [f":(exclude,glob)**/{name}/**" for each in ECOSYSTEMS for name in each.generated_folders]
_PLAIN_MODES = ("100644", "100755", "000000")


class Tracked:
    def __init__(self, box: Sandbox, view: View, ours: Collection[str]) -> None:
        """`ours` are the files that we changed ourselves."""
        self._box, self._view, self._ours = box, view, ours

    def changed(self) -> list[str]:
        """The paths of the tracked files that differ from the commit."""
        self._git("add", "--update", "--", ".", *_NOT_GENERATED)
        return list(self._staged())

    def changes(self) -> Changes:
        """The new contents. A new file counts if it lies beside or below a changed one, as a bundle's chunks do."""
        if not (changed := self.changed()):
            return {}
        if folders := sorted({posixpath.dirname(path) for path in changed} - {""}):
            places = [f":(literal){folder}" for folder in folders]
            new = self._git("ls-files", "-z", "--others", "--exclude-standard", "--", *places, *_NOT_GENERATED)
            for start in range(0, len(names := os.fsdecode(new).split("\0")[:-1]), 500):
                self._git("add", "--", *(f":(literal){name}" for name in names[start : start + 500]))
        return self._staged_contents()

    def contents(self) -> Changes:
        """The new contents of the files that git knows."""
        return self._staged_contents() if self.changed() else {}

    def head(self) -> str:
        return self._git("rev-parse", "HEAD").decode().strip()

    def uncommit(self, head: str) -> None:
        """Takes back any commits since `head`, and keeps their changes."""
        self._git("update-ref", "--no-deref", "HEAD", head)

    def untracked(self) -> set[str]:
        names = self._git("ls-files", "-z", "--others", "--exclude-standard", "--", ".", *_NOT_GENERATED)
        return set(os.fsdecode(names).split("\0")[:-1])

    def _staged_contents(self) -> Changes:
        staged = self._staged().items()
        return {path: self._git("cat-file", "blob", blob) if blob.strip("0") else None for path, blob in staged}

    def written(self, paths: Sequence[str]) -> set[str]:
        """Which of these files were written after the checkout, even if with the same contents."""
        script = 'for path; do [ ! -f "$path" ] || find "./$path" -newer .git/HEAD -print0; done'
        found = self._run(["/bin/sh", "-c", script, "sh", *paths]) if paths else b""
        return {name.removeprefix("./") for name in os.fsdecode(found).split("\0")[:-1]}

    def _staged(self) -> dict[str, str]:
        """The blob of each plain file that differs from the commit."""
        fields = os.fsdecode(self._git("diff-index", "--cached", "--raw", "--no-renames", "-z", "HEAD")).split("\0")
        rows = ((path, head.split()) for head, path in zip(fields[::2], fields[1::2], strict=False))
        return {
            path: row[3] for path, row in rows if row[1] in _PLAIN_MODES and row[2] != row[3] and path not in self._ours
        }

    def _git(self, *args: str) -> bytes:
        program = host.find("git").resolve()
        settings = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "safe.directory=*")
        return self._run([str(program), *settings, *args], [program, *bwrap.toolchain(program.parent.parent)])

    def _run(self, argv: Sequence[str], readable: Sequence[Path] = ()) -> bytes:
        run = self._box.run(Job(argv, self._view, readable=readable, separate_stdout=True))
        if not run.ok:
            raise Unavailable(
                f"git cannot say which files the build changed ({run.stopped or run.output.strip()[-300:]}); "
                "check that the build leaves .git alone"
            )
        return run.stdout
