"""Runs the pipeline of `fix` in this process, on a registry, a resolver and a runner that live in memory.

It is for tests of planning and policy. It knows plain dependencies only: a test of peers, bundles, links or a
lockfile's form needs the real manager.
"""

import io
import json
import posixpath
import re
import shutil
import tarfile
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from codegenie.ecosystems.javascript import manifests, semver
from codegenie.ecosystems.javascript.npm import graph, reader
from codegenie.ecosystems.javascript.npm import project as npm_project
from codegenie.ecosystems.javascript.npm.project import NpmRunner
from codegenie.ecosystems.javascript.npm.resolver import NpmResolver
from codegenie.ecosystems.javascript.registry import NpmRegistry
from codegenie.ecosystems.javascript.settings import NpmSettings
from codegenie.ecosystems.model import Pin, Refused
from codegenie.ecosystems.project import Bundling, Installed, Project, Runner
from codegenie.ecosystems.results import CaseResults, Observed
from codegenie.sandbox.job import Run
from tests.support.world import World, run_here

NODE = "20.0.0"


class MemoryRegistry(NpmRegistry):
    """Reads what a test has published, without asking its server."""

    def __init__(self, server):
        super().__init__(NpmSettings({"registry": server.url}, {}, "", None, ()), {}, ())
        self._files = server.files

    def _download(self, name, url):
        if (path := unquote(urlsplit(url).path)) not in self._files:
            raise Refused(f"the registry answered 404 for {name}")
        return self._files[path]

    def contents(self, pin):
        with tarfile.open(fileobj=io.BytesIO(self.archive(pin))) as archive:
            return {each.name.removeprefix("package/"): archive.extractfile(each).read() for each in archive}


def lock(entries, manifest, registry):
    """A lockfile that keeps each entry that fits, meets the rest with the newest release, and drops what is unused."""
    entries = dict(entries)
    while True:
        inventory = graph.build("", entries, {"": manifest})
        needed = inventory.below([""])
        unmet = (
            edge
            for edge in inventory.edges
            if edge.parent in needed
            and not (edge.child and semver.accepts(edge.spec, inventory.packages[edge.child].version))
        )
        if (edge := next(unmet, None)) is None:
            break
        if not (releases := registry.matching(edge.slot, edge.spec)):
            raise Refused(f"no release of {edge.slot} is in {edge.spec}")
        place = graph.place_in(edge.parent if edge.child else "", edge.slot)
        entries[place] = registry.lock_entry(Pin(edge.slot, releases[-1].version))
    shipped = inventory.shipped_with([""])
    packages = {"": {key: manifest[key] for key in ("name", "dependencies", "devDependencies") if key in manifest}}
    for place in sorted(needed - {""}):
        packages[place] = {key: value for key, value in entries[place].items() if key != "dev"}
        if place not in shipped:
            packages[place]["dev"] = True
    return {"lockfileVersion": 3, "requires": True, "packages": packages}


class MemoryResolver(NpmResolver):
    """Drafts its changes as for npm, and completes the lockfile itself."""

    def _relock(self, draft, manifests, *command, background=False):
        return lock(draft["packages"], manifests[""], self._registry)


class MemoryRunner(Runner):
    """Runs no code. The tests follow each `require` from test.js, and fail at a file that starts with `throw`."""

    def __init__(self, registry, test):
        self._registry, self._test = registry, test

    def install(self, tree, fresh):
        return "install", Run(0, "", 0)

    def frozen_check(self, tree):
        return None

    def installed(self, inventory):
        pins = {place: package.pin for place, package in inventory.packages.items() if place}
        return Installed(pins, {place: place for place in pins})

    def test_commands(self):
        return ["node test.js"]

    def workspace_tests(self):
        return {}

    def run_tests(self, view, command, installed, watch):
        loaded = set()
        error = self._load("", loaded, installed.pins) or ""
        results = CaseResults.of([("test.js", "loads", "failed" if error else "passed", error)], {})
        return Observed(Run(1 if error else 0, error, 0), results, frozenset(installed.pins[p] for p in loaded - {""}))

    def load_failures(self, view, locations, installed):
        return {place: error for place in locations if (error := self._load(place, set(), installed.pins))}

    def _load(self, place, loaded, pins):
        """Returns the first error that the package, or one that it requires, throws."""
        loaded.add(place)
        code = self._registry.contents(pins[place])["index.js"].decode() if place else self._test
        if thrown := re.match(r"throw new (\w+)\('(.*)'\)", code):
            return f"{thrown[1]}: {thrown[2]}\n"
        for name in re.findall(r"require\('(.*?)'\)", code):
            child = graph.resolve(pins, place, name)
            if child not in loaded and (error := self._load(child, loaded, pins)):
                return error
        return None

    def modules(self, name, installed):
        return {name}

    def folder_of(self, location, installed):
        return location

    def code_in(self, folder):
        return {}

    def type_errors(self, ask, files):
        return []

    def describe_command(self, request):
        return "true"

    def run(self, view, command):
        return Run(0, "", 0)

    def scripts_command(self, installed):
        return None

    def build_commands(self, test_command):
        return []

    def bundling(self):
        return Bundling()

    def hints(self, run):
        return []

    def notes(self, overridden):
        return []


class _WorldWithoutInstalls(World):
    def __init__(self, root, server):
        super().__init__(root, run_here)
        self._server = server

    def lock(self, folder, flags):
        assert not flags, "only the real npm takes flags"
        manifest = json.loads((self.repo / folder / "package.json").read_text())
        self.write({f"{folder}/package-lock.json": lock({}, manifest, MemoryRegistry(self._server))})


class MemoryWorld(_WorldWithoutInstalls):
    """Its `fix` starts neither npm nor Node."""

    def __init__(self, root, server, monkeypatch):
        super().__init__(root, server)
        monkeypatch.setattr(npm_project, "open_project", self._open_project)

    def _open_project(self, area, inventory):
        folder, registry = posixpath.dirname(inventory.file), MemoryRegistry(self._server)
        source = reader.load(area.files, folder)
        resolver = MemoryResolver(area, SimpleNamespace(box=area.box), registry, source)
        runner = MemoryRunner(registry, area.files.read(posixpath.join(folder, "test.js")).decode())
        return Project(registry, resolver, runner, NODE, manifests.published(area.files, source.manifests))

    def fix(self, *flags, **options):
        return super().fix("--sandbox=none", *flags, **options)


class ScriptWorld(_WorldWithoutInstalls):
    """Its `fix` resolves in memory and unpacks the packages. The real npm runs the scripts, in the real sandbox."""

    def __init__(self, root, server, monkeypatch):
        super().__init__(root, server)

        def install(runner, tree, fresh):
            runner.area.check_out(tree.files)
            shutil.rmtree(runner.root / "node_modules", ignore_errors=True)
            registry = MemoryRegistry(server)
            for pin, copies in tree.inventory.copies.items():
                for name, data in registry.contents(pin).items():
                    for path in (runner.root / copy.location / name for copy in copies):
                        path.parent.mkdir(parents=True, exist_ok=True)
                        path.write_bytes(data)
            return "unpack", Run(0, "", 0)

        monkeypatch.setattr(npm_project, "NpmResolver", MemoryResolver)
        monkeypatch.setattr(NpmRunner, "install", install)
        monkeypatch.setattr(NpmRunner, "frozen_check", MemoryRunner.frozen_check)
