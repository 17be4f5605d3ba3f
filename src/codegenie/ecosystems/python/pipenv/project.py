"""Edits a Pipfile.lock, and installs it with pip as `pipenv sync` does.

Pipenv has no command that moves a dependency of a dependency to a given release and leaves the rest alone. Its
lockfile is a list of pins with no graph, so it is edited as a requirements file is.
"""

import copy
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Project, Tree, WorkArea
from codegenie.ecosystems.python import interpreters, markers, mirrors, pep503
from codegenie.ecosystems.python.additions import requirements
from codegenie.ecosystems.python.client import PythonClient
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.pip import indexes
from codegenie.ecosystems.python.pip.indexes import IndexOption
from codegenie.ecosystems.python.pipenv import reader
from codegenie.ecosystems.python.pipenv.reader import ParsedPipenv
from codegenie.ecosystems.python.resolver import Moves, PythonResolver
from codegenie.ecosystems.python.runner import PythonRunner
from codegenie.ecosystems.python.settings import PipSettings
from codegenie.ecosystems.python.source import PINNED
from codegenie.repo.files import Files
from codegenie.sandbox.job import Run
from codegenie.text import jsontext, nested
from codegenie.text.jsontext import Object

_NOT_CATEGORIES = {
    "source",
    "packages",
    "dev-packages",
    "requires",
    "scripts",
    "pipfile",
    "pipenv",
    "default",
    "develop",
}
_HASH = re.compile(r"\w+:[0-9a-f]+")


class PipenvResolver(PythonResolver[ParsedPipenv]):
    def reread(self, tree: Tree) -> Inventory:
        return replace(self.load(tree.files), machines=markers.ANYWHERE).inventory()

    def relock(
        self, edited: ParsedPipenv, moves: Moves, before: Inventory, draft: Inventory, background: bool
    ) -> dict[str, bytes]:
        lock, unneeded = copy.deepcopy(edited.lock), self._unneeded(edited, before, draft)
        for name in lock.keys() - {"_meta"}:
            lock[name] = self._category(lock[name], edited, moves, draft, unneeded)
        # Pipenv rejects a lockfile whose hash is not the Pipfile's. One that was out of step stays so.
        if self.source.pipfile and edited.pipfile:
            old, new = (_hashes(each.value, lock) for each in (self.source.pipfile, edited.pipfile))
            if (written := nested.text(self.source.lock, "_meta", "hash", "sha256")) in old:
                lock["_meta"]["hash"]["sha256"] = new[old.index(written)]
        return {edited.file: jsontext.rewrite(edited.documents[0], lock)}

    def _category(self, packages: Object, old: ParsedPipenv, moves: Moves, draft: Inventory, gone: set[str]) -> Object:
        """One of the lockfile's categories, each of which lists all that it needs."""
        moved, found = [], {}
        for name, entry in packages.items():
            pin = Pin(pep503.normalise(name), nested.text(entry, "version").lstrip("="))
            if pin in moves:
                moved.append(Pin(pin.name, moves[pin]))
                entry = entry | self._entry(moved[-1])
            if pin.name not in gone:
                found[name] = entry
        listed = set(map(pep503.normalise, packages))
        for location in sorted(draft.shipped_with(map(str, moved)) & draft.locations(draft.copies)):
            if (pin := draft.packages[location].pin).name not in listed:
                found[pin.name] = old.entry(pin.name) | self._marker(pin, draft) | self._entry(pin)
        return dict(sorted(found.items())) if list(packages) == sorted(packages) else found

    def _entry(self, pin: Pin) -> Object:
        return {"hashes": [f"sha256:{digest}" for digest in self.index.digests(pin)], "version": f"=={pin.version}"}

    def _marker(self, pin: Pin, draft: Inventory) -> Object:
        parents = (draft.packages[edge.parent] for edge in draft.edges_in[str(pin)] if edge.parent)
        asked = (need for parent in parents for need in self.index.describe(parent.pin) or () if need.name == pin.name)
        found = sorted({"" if "extra" in need.marker else need.marker.replace('"', "'") for need in asked})
        return {"markers": " or ".join(found)} if found and all(found) else {}

    def _unneeded(self, edited: ParsedPipenv, before: Inventory, draft: Inventory) -> set[str]:
        """The packages that the new releases have dropped. None, unless it is known what every package needs."""
        entries = [entry for entry in edited.entries if entry.location]
        if any(entry.source != "registry" or self.index.describe(entry.pin) is None for entry in entries):
            return set()
        if edited.pipfile is None or edited.pipfile.value.keys() - _NOT_CATEGORIES or edited.locks_itself:
            return set()
        chosen = {edge.slot for edge in before.edges if edge.where[-1:] == (PINNED,)}
        needed = draft.below([""], lambda edge: edge.where[-1:] != (PINNED,) or edge.slot in chosen)
        return {package.name for package in draft.packages.values()} - {draft.packages[at].name for at in needed}


def _hashes(pipfile: Object, lock: Object) -> list[str]:
    """A Pipfile's hash, with the names as they are written, and as later releases of Pipenv normalise them."""
    sources = pipfile.get("source", nested.at(lock, "_meta", "sources"))
    tables = {"default": nested.table(pipfile, "packages"), "develop": nested.table(pipfile, "dev-packages")}
    tables |= {name: nested.table(pipfile, name) for name in pipfile.keys() - _NOT_CATEGORIES}
    found = []
    for spell in (str, pep503.normalise):
        data = {name: {spell(key): value for key, value in table.items()} for name, table in tables.items()}
        data["_meta"] = {"sources": sources, "requires": pipfile.get("requires", {})}
        text = json.dumps(data, sort_keys=True, separators=(",", ":"), default=str)
        found.append(hashlib.sha256(text.encode()).hexdigest())
    return found


@dataclass
class PipenvRunner(PythonRunner):
    source: ParsedPipenv
    load: Callable[[Mapping[str, bytes]], ParsedPipenv]

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        source, listed = self.load(tree.files), self.client.tools / "locked.txt"
        self.area.check_out(tree.files)
        lines = self._requirements(source)
        listed.write_text("".join(f"{line}\n" for line in lines))
        argv = [*self.venv.pip, "install", "--no-compile", "--no-deps", "-r", str(listed)]
        env = {**self.indexes, **self.installing(tree)}
        with self.area.box.view(self.area.checkout) as view:
            self.venv.renew(view)
            self.venv.add_pip(view)
            run = self.client.download(view, argv, [*argv, "--only-binary=:all:"], env, enough=True)
            folders = [f"./{entry.origin}" for entry in source.entries if entry.source == "local" and entry.origin]
            fetched = {name: commit for name, commit in source.commits.items() if commit.url in self.client.served}
            folders += [f"git+{url}@{commit}#egg={name}" for name, (url, commit) in fetched.items()]
            run = self.complete(view, tree, run, self._in_place_of(source, fetched), folders)
        return "pip install --no-deps (the pins of Pipfile.lock)", run

    def _requirements(self, source: ParsedPipenv) -> list[str]:
        """A line for each package. pip checks hashes only if every line has some."""
        lines: dict[str, list[str]] = {}
        for entry in sorted(source.entries, key=lambda entry: not entry.dev):  # production has the last word
            need = Need(entry.name, f"=={entry.version}", marker=entry.marker)
            for text in requirements([need], self.client.python.minor) if entry.source == "registry" else ():
                hashes = filter(_HASH.fullmatch, nested.texts(source.entry(entry.name), "hashes"))
                lines[entry.name] = [text, *(f"--hash={digest}" for digest in hashes)]
        is_hashed = all(words[1:] for words in lines.values())
        return [" ".join(words) if is_hashed else words[0] for words in lines.values()]

    def _in_place_of(self, source: ParsedPipenv, fetched: Mapping[str, object]) -> list[Need]:
        """Releases for the packages that cannot be fetched. A name is trusted only if another release needs it."""
        absent = {entry.name for entry in source.entries if entry.source == "other"} - fetched.keys()
        described = (
            self.index.describe(entry.pin) for entry in source.entries if absent and entry.source == "registry"
        )
        found = [need for needs in described for need in needs or () if need.name in absent and not need.marker]
        for name in sorted(absent):
            instead = "the index's release in its place" if any(need.name == name for need in found) else "none"
            self.advice.append(f"{name} could not be fetched from where it is locked, so the tests had {instead}.")
        return found


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    python = interpreters.choose(area, reader.load(area.files, inventory.file))

    def load(files: Files) -> ParsedPipenv:
        """Pipenv locks for the machine that it runs on."""
        return replace(reader.load(files, inventory.file), machines=markers.linux(python.minor))

    source = load(area.files)
    declared = [each for each in nested.array(source.lock, "_meta", "sources") if nested.text(each, "url")]
    written = (re.sub(r"\$(\w+)", r"${\1}", each["url"]) for each in declared)
    own = [IndexOption(source.file, "--extra-index-url", indexes.filled(url, area.grants.env)) for url in written]
    found = indexes.places(own, PipSettings.load())
    client = PythonClient(area, found.settings, python, source.folder)
    urls = found.indexes[-len(own) :] if own and found.indexes else [found.settings.public]
    named = dict(zip((nested.text(each, "name") for each in declared), urls, strict=False))
    origins = {e.pin: named.get(e.origin, urls[0]) for e in source.entries if e.source == "registry"}
    stand_ins = mirrors.stand_ins(client, source, origins)
    by_name = {pin.name: stand_ins.get(url, url) for pin, url in origins.items()}
    in_use = list(dict.fromkeys([stand_ins.get(urls[0], urls[0]), *by_name.values()]))
    index = client.open_index(source, lambda name: [by_name.get(name, in_use[0])])
    resolver = PipenvResolver(area, client, index, source, load)
    variables = {"PIP_INDEX_URL": in_use[0], "PIP_EXTRA_INDEX_URL": " ".join(in_use[1:])}
    runner = PipenvRunner(area, client, index, source, resolver.load, indexes=variables)
    return Project(index, resolver, runner, python.version, mend=resolver.mend)
