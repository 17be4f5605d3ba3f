"""Edits requirements files, and installs them with pip, which has the last word on whether they resolve."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from codegenie import pep440
from codegenie.ecosystems.editing import Project, Tree, Workshop
from codegenie.ecosystems.files import Files
from codegenie.ecosystems.model import Edge, Edit, Inventory, Pin, Refused
from codegenie.ecosystems.pip import lines, reader, rewrite
from codegenie.ecosystems.pip.lines import Requirements
from codegenie.ecosystems.pip.reader import Pip
from codegenie.ecosystems.python import interpreters, markers
from codegenie.ecosystems.python.client import VENV, Client
from codegenie.ecosystems.python.editor import Moves, PythonEditor
from codegenie.ecosystems.python.runner import PythonRunner
from codegenie.ecosystems.python.settings import Settings, is_remote, without_login
from codegenie.ecosystems.python.source import PINNED
from codegenie.errors import Unavailable
from codegenie.sandbox.job import Run, View
from codegenie.textfile import TextFile, decode


class PipEditor(PythonEditor[Pip]):
    def edited(self, file: TextFile, edit: Edit) -> str:
        if file.name.endswith(".toml"):
            return super().edited(file, edit)
        return rewrite.with_requirement(file, edit.path[0], int(edit.path[1]), edit.value)

    def adds(self, edge: Edge) -> bool:
        return edge.kind != "optional" and self._complete

    @cached_property
    def _complete(self) -> bool:
        """Whether the files pin all that is needed. If they do not, a new dependency stays unpinned like the rest."""
        graph = self.source.inventory(self.index.describe)
        unpinned = {e.slot for e in graph.edges if e.child is None and e.kind in ("prod", "dev")}
        strict = any(file.hashed or file.compiled for file in self.source.parsed.values())
        freezes = any(edge.parent and edge.child for edge in graph.edges)
        return strict or (freezes and unpinned <= {"pip", "setuptools", "wheel"})

    def relock(
        self, edited: Pip, moves: Moves, before: Inventory, draft: Inventory, background: bool
    ) -> dict[str, bytes]:
        changed = {}
        for path, file in edited.parsed.items():
            if path not in edited.inputs and (spans := list(self._spans(file, moves, before, draft))):
                if path in self.workshop.shared:
                    raise Refused(
                        f"{path} also serves requirements that cannot be installed with these; change it by hand"
                    )
                changed[path] = file.file.encode(rewrite.spliced(file.file.text, spans))
        return changed

    def _spans(self, file: Requirements, moves: Moves, before: Inventory, draft: Inventory) -> Iterator[rewrite.Span]:
        unneeded = _unneeded(before, draft) if file.compiled else set()
        for place, line in enumerate(file.lines):
            if line.need and (version := line.pin):
                pin = Pin(line.need.name, version[1])
                new = Pin(pin.name, moves.get(pin, pin.version))
                if str(new) in unneeded:
                    yield rewrite.removal(file, place)
                elif new != pin:
                    yield from rewrite.repin(file, line, new.version, partial(self.index.digests, new))
        for pin in sorted(Pin(old.name, version) for old, version in moves.items() if not old.version):
            above = (draft.packages[place] for place in draft.above([str(pin)]))
            holders = [path for package in above for path in package.files if path in self.source.required]
            # Each compiled file stands alone. Of the others, one is enough.
            if file.file.name in (
                holders if file.compiled or file.hashed else sorted(holders, key=self.source.required.index)[:1]
            ):
                parents = sorted({draft.packages[edge.parent].name for edge in draft.edges_in[str(pin)]})
                yield rewrite.addition(file, *pin, parents, partial(self.index.digests, pin))


def _unneeded(before: Inventory, draft: Inventory) -> set[str]:
    """What was pinned for the sake of a dependency that the new releases have dropped."""
    chosen = {e.slot for e in before.edges if e.where[-1:] == (PINNED,)}
    kept = tuple(e for e in draft.edges if (e.where[-1:] != (PINNED,) or e.slot in chosen) and e.kind != "peer")
    return draft.packages.keys() - replace(draft, edges=kept).below([""])


class PipRunner(PythonRunner):
    source: Pip

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        """Into a new environment each time, since pip never removes what is no longer asked for."""
        parsed = {path: lines.parse(decode(path, tree.files[path])) for path in self.source.parsed}
        acyclic = rewrite.without_cycles(parsed, self.source.roots)
        if acyclic and fresh:
            cycle = f"{min(acyclic)} includes a file that includes it"
            self.advice[f"{cycle}. pip refuses that, so the line was left out of the install."] = None
        self.write({**tree.files, **acyclic})
        self.clear()
        commands, seconds = [], 0.0
        with self.workshop.box.view(self.workshop.checkout) as view:
            self._new_environment(view)
            # Hashes in one file would make pip demand them of all.
            for hashed in (True, False):
                roots = [
                    root
                    for root in self.source.roots
                    if reader.is_hashed(self.source, self.workshop.files, root) == hashed
                ]
                args = [word for root in roots for word in ("-r", posixpath.relpath(root, self.source.folder or "."))]
                if args:
                    argv = [str(self.client.venv / "bin/python"), "-I", "-m", "pip", "install", "--no-compile", *args]
                    run = self.client.download(
                        view, argv, [*argv, "--only-binary=:all:"] if self._plain else None, enough=True
                    )
                    commands.append(shlex.join(["pip", "install", *args]))
                    seconds += run.seconds
                    if not run.ok:
                        return commands[-1], run
        if (source := self.client.venv.parent / "src").is_dir():  # the files seldom install the project itself
            self.add_to_site("codegenie-src.pth", f"{source}\n")
        return " && ".join(commands), replace(run, seconds=seconds)

    def hints(self, run: Run) -> list[str]:
        pinned = {entry.name for entry in self.source.entries}
        unpinned = [pin for pin, _ in self.distributions() if pin.name not in pinned and pin not in self.seeded]
        return [*super().hints(run), *drift_hints(unpinned, run.output)]

    @cached_property
    def _plain(self) -> bool:
        """Whether nothing in the files can make pip build, once it is told not to."""
        return all(
            (line.need and not line.need.url and "--config" not in line.code)
            or line.option not in (None, "--editable", "--no-binary", "--only-binary")
            for file in self.source.parsed.values()
            for line in file.lines
        )

    def _new_environment(self, view: View) -> None:
        seed = self.client.tools.with_name(f"{self.client.tools.name}-seed")
        if seed.exists():
            shutil.copytree(seed, self.client.venv, symlinks=True)
            return
        made = self.client.execute(view, shlex.join([str(self.client.python.program), "-I", "-m", "venv", VENV]))
        if not made.ok:
            advice = f"on Debian or Ubuntu, run `sudo apt-get install python{self.client.python.minor}-venv`"
            raise Unavailable(
                f"{self.client.python.program} cannot make a virtual environment; {advice}\n{made.output[-800:]}"
            )
        self.seeded = {pin for pin, _ in self.distributions()}
        shutil.copytree(self.client.venv, seed, symlinks=True)


def drift_hints(unpinned: Iterable[Pin], output: str) -> list[str]:
    """An old release often breaks on the newest release of what it needs, which pip takes if nothing pins that."""
    errors = " ".join(re.findall(r"(?m)^.*\b(?:Import|ModuleNotFound|Attribute)Error: .*", output))
    named = set(map(pep440.normalise, re.findall(r"'(\w+)[.']", errors)))
    return [
        f"Nothing pins {pin.name}, so pip chose {pin.version}; pin the release that the project works with."
        for pin in unpinned
        if pin.name in named
    ]


def open_project(workshop: Workshop, inventory: Inventory) -> Project:
    found = reader.load(workshop.files, inventory.roots, {})
    hints = re.findall(r"(?:with [Pp]ython |--python-version[= ])(3\.\d+)", found.documents[0].text[:2000])
    runtime = workshop.files.read(posixpath.join(found.folder, "runtime.txt")) or b""
    hints += re.findall(r"3\.\d+", runtime.decode(errors="replace"))
    python = interpreters.choose(workshop, found.folder, found.requires_python, hints)

    def load(files: Files) -> Pip:
        return replace(reader.load(files, found.roots, {}), machines=markers.with_python(f"=={python.minor}.*"))

    source, settings = load(workshop.files), Settings.load()
    client = Client(workshop, settings, python, source.folder)

    def option(name: str) -> list[str]:
        values = [(path, without_login(url)) for path, file in source.parsed.items() for url in file.options(name)]
        return [
            url
            if is_remote(url) or url.startswith("file:")
            else str(workshop.checkout / workshop.place(posixpath.dirname(path)) / url)
            for path, url in values
        ]

    main = option("--index-url")[-1:]
    indexes = [] if option("--no-index") else [*(main or settings.indexes), *option("--extra-index-url")]
    index = client.open_index(source, lambda name: indexes, [*settings.links, *option("--find-links")])
    return Project(index, PipEditor(client, index, source, load), PipRunner(client, source), python.version, False)
