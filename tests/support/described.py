"""Describes the environment of a repository that exists only in memory."""

import tomllib
from textwrap import dedent

import msgspec

from codegenie.config import REPO_CONFIG, RepoConfig
from codegenie.ecosystems.model import Inventory, Package
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.environment.describe import describe

WORKFLOW = ".github/workflows/ci.yml"
MANIFEST = '{"scripts": {"test": "jest", "lint": "eslint .", "build": "tsc"}}'


class MemoryFiles:
    closed = ()

    def __init__(self, texts):
        self._data = {path: text if isinstance(text, bytes) else dedent(text).encode() for path, text in texts.items()}
        self.paths = self._data.keys()

    def read(self, path):
        return self._data.get(path)

    def is_plain(self, path):
        return path in self._data

    def read_many(self, paths, most_bytes):
        return {path: self._data[path] for path in paths if path in self._data}


def described(texts, lockfile="package-lock.json", packages=(), **options):
    ecosystem, manager = next((e, m) for e in ECOSYSTEMS for m in e.managers if m.claims(lockfile))
    beside = (
        {lockfile.replace(lockfile.rpartition("/")[2], "package.json"): MANIFEST} if ecosystem.name == "npm" else {}
    )
    locked = {name: Package(name, name, "1.0.0", "registry") for name in packages}
    inventory = Inventory(ecosystem.name, ecosystem.scheme, manager.name, lockfile, locked, ())
    config = msgspec.convert(tomllib.loads(texts.get(REPO_CONFIG, "")), RepoConfig)
    return describe(MemoryFiles({lockfile: "", **beside, **texts}), inventory, config, **options)


def workflow(*scripts):
    """The files of a repository whose one job has a step for each script."""
    steps = "".join(
        "      - run: |\n" + "".join(f"          {line}\n" for line in dedent(s).split("\n")) for s in scripts
    )
    return {WORKFLOW: f"on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"}


def commands(steps):
    return [step.command for step in steps]


def variables(environment):
    return {variable.name: variable.value for variable in environment.variables}


def services(environment):
    return [(s.name, s.version, s.port, s.user, s.password, s.database) for s in environment.services]
