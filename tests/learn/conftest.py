import json
import shutil
from contextlib import closing

import pytest

from codegenie.ledger.events import open_ledger
from tests.support.lessons import document
from tests.support.upstream import KEY, KEY_VARIABLE, MODEL, Upstream
from tests.support.world import run, trust_one_authority

CRITIC = "scripted/stern"
TEST = "require('assert').equal(require('./lib.js')('a'), 'read a');\n"


class School:
    """Projects that use `kit`, whose fixed release has renamed `safeRead` to `read`."""

    def __init__(self, world, registry):
        self.world, self.registry, self._locks = world, registry, {}
        shared = "exports.write = (t) => `write ${t}`; exports.load = (t) => `read ${t}`;"
        for version, name in {"1.0.0": "safeRead", "2.0.0": "read"}.items():
            opens = f"exports.open = (options) => (options.old || {version[0]} == 1 ? '' : '!');"
            registry.publish(f"kit@{version}", code=f"exports.{name} = (t) => `read ${{t}}`; {shared} {opens}")
            manifest = {"name": "app", "scripts": {"test": "node test.js"}, "dependencies": {"kit": f"^{version}"}}
            dist = json.loads(registry.files["/kit"])["versions"][version]["dist"]
            entry = {"version": version, "resolved": dist["tarball"], "integrity": dist["integrity"]}
            packages = {"": {"name": "app", "dependencies": manifest["dependencies"]}, "node_modules/kit": entry}
            lock = {"name": "app", "lockfileVersion": 3, "requires": True, "packages": packages}
            self._locks[version] = {"package.json": manifest, "package-lock.json": lock}
        world.advise("A", "kit", "2.0.0")

    def project(self, name, code=None, **files):
        """By default it calls the package by its own name."""
        project = self.world.neighbour(name)
        code = code or f"const {name} = require('kit');\nmodule.exports = (t) => {name}.safeRead(t);\n"
        project.commit({**self._locks["1.0.0"], "lib.js": code, "test.js": TEST, "name": name, **files})
        return project

    def teacher(self, code=None, **edits):
        project = self.project("teacher", code)
        text = (project.repo / "lib.js").read_text()
        for old, new in {"safeRead": "read", **edits}.items():
            text = text.replace(old, new)
        project.commit({**self._locks["2.0.0"], "lib.js": text})
        return project

    def flags(self, *projects):
        repos = [word for project in projects for word in ("--repo", project.repo)]
        return [*repos, "--advisories", self.world.advisories]

    def learn(self, *projects, format="json"):
        return run("learn", "run", *self.flags(*projects), "--format", format)

    def offer(self, **fields):
        """Imports a candidate, and gives its id."""
        (file := self.world.root / "offer.yaml").write_text(json.dumps(document(**fields)))
        return run("learn", "import", file, "--format", "json")["entries"][0]["id"]

    def states(self):
        return {entry["id"]: entry["state"] for entry in run("learn", "list", "--format", "json")["entries"]}

    def forget_everything(self):
        shutil.rmtree(self.world.root / "home")


@pytest.fixture
def school(world, registry):
    return School(world, registry)


@pytest.fixture
def configure(tmp_path):
    def write(text):
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home/config.toml").write_text(text)

    return write


@pytest.fixture
def upstream(tmp_path, monkeypatch, configure):
    """It serves two models. Whatever a test does, each request that reaches it must have its row in the ledger."""
    trust_one_authority(tmp_path, monkeypatch)
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with closing(Upstream()) as started:
        started.model, started.critic = MODEL, CRITIC
        prices = f'[models.prices."{CRITIC}"]\ninput = 1\noutput = 10\n'
        started.use = lambda more: configure(f"{more}\n{started.config()}{prices}")
        yield started
        with open_ledger() as ledger, ledger.reading() as db:
            assert db.execute("SELECT count(*) FROM events WHERE kind = 'call.reserved'").fetchone() == (
                len(started.requests),
            )
