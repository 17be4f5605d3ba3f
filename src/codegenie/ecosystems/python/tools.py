"""Finds the release of uv, Poetry or pytest that a project needs: in the cache, on PATH, or in the user's index."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import pip

from codegenie.ecosystems.cache import cached_tool, newest_settled, tools_folder
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.python import pep440
from codegenie.ecosystems.python.client import PythonClient
from codegenie.ecosystems.python.index import PackageIndex
from codegenie.ecosystems.python.interpreters import Python
from codegenie.errors import Unavailable
from codegenie.sandbox.job import Job

_BUNDLED_PIP = """
import ensurepip, glob, runpy, sys, sysconfig
for folder in filter(None, [sysconfig.get_config_var("WHEEL_PKG_DIR"), ensurepip.__path__[0] + "/_bundled"]):
    sys.path[:0] = glob.glob(folder + "/pip-*.whl")
runpy.run_module("pip", run_name="__main__")
"""


def provide(client: PythonClient, name: str, ranges: Sequence[str], python: Python) -> tuple[str, Path]:
    """Finds or fetches a tool in the first of `ranges` that can be met. Gives its version and its folder."""
    for spec in ranges:
        for version, folder in _installed_copies(client, name, python):
            if pep440.satisfies(version, spec):
                return version, folder
        try:
            return _fetch(client, name, spec, python)
        except Refused as refusal:
            cause = refusal
    raise Unavailable(f"{name} {ranges[-1]} is needed, but {cause}; install it yourself and put it on PATH")


def own_pip(client: PythonClient) -> list[str]:
    """The command that runs codegenie's own pip in the sandbox."""
    client.allow((), folder := Path(pip.__file__).parent)
    return [str(Python.own().program), "-I", str(folder / "__pip-runner__.py")]


def _installed_copies(client: PythonClient, name: str, python: Python) -> Iterator[tuple[str, Path]]:
    cached = [(folder.name.split("-")[1], folder) for folder in tools_folder().glob(f"{name}-*-py{python.minor}")]
    yield from sorted(cached, key=lambda found: pep440.key(found[0]), reverse=True)
    for folder in os.get_exec_path():
        if not Path(folder).is_absolute() or not (found := shutil.which(name, path=folder)):
            continue
        program = Path(found).resolve()
        if name == "uv":  # a single file
            with client.area.box.view() as view:
                answer = client.area.box.run(Job([str(program), "--version"], view, readable=[program]))
            yield from ((version, program.parent) for version in re.findall(r"^uv (\S+)", answer.output))
        elif name == "poetry":
            records = program.parent.parent.glob(f"lib/python{python.minor}/site-packages/poetry-*.dist-info")
            yield from ((record.stem.partition("-")[2], record.parent) for record in records)


def _fetch(client: PythonClient, name: str, spec: str, python: Python) -> tuple[str, Path]:
    settings, area = client.settings, client.area
    # The project's own settings have no say in where a tool for the shared cache comes from.
    places = [*settings.indexes, *settings.others]
    with closing(
        PackageIndex(settings, client.hosts, lambda name: places, settings.links, settings.folders())
    ) as index:
        releases = [r for r in index.matching(name, spec) if pep440.accepts(r.engines or "", python.version)]
    if not releases:
        raise Refused(f"the index has no such release for Python {python.minor}")
    version = newest_settled(releases, area.cutoff).version
    area.say(f"Fetching {name} {version}")
    client.hosts.update(index.hosts)

    def install(folder: Path) -> None:
        argv = [*own_pip(client), "install", f"--python-version={python.version}"]
        if pep440.satisfies(python.version, "<3.11"):  # pip judges markers by the Python that it runs on
            argv = [str(python.program), "-I", "-c", _BUNDLED_PIP, "install"]
        argv += ["--quiet", "--only-binary=:all:", f"--target={folder}"]
        argv.append(f"{name}=={version}")
        with area.box.view(folder) as view:
            extra = {"PIP_EXTRA_INDEX_URL": " ".join(places[1:])}
            run = client.online(view, argv, extra, logins=True, cache=area.cache("pip", runs_code=False))
        if not run.ok:
            raise Refused(f"pip cannot install {version}:\n{run.output[-1500:]}")

    return version, cached_tool(f"{name}-{version}-py{python.minor}", install)
