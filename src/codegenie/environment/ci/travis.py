"""Reads the jobs of Travis CI."""

import re
from collections.abc import Iterator
from typing import Any

from codegenie.ecosystems.commands import CHECKOUT, Script
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.environment.ci.job import MOST_LEGS, NOT_LINUX, Container, Job, load
from codegenie.gather.probes.repository.ci_jobs import strings
from codegenie.repo.files import Files
from codegenie.text import nested

_AMBIENT = {"TRAVIS": "true", "TRAVIS_BUILD_DIR": CHECKOUT, "TRAVIS_OS_NAME": "linux", "TRAVIS_PULL_REQUEST": "1"}
_PHASES = ("before_install", "install", "before_script", "script")


def jobs(files: Files, path: str) -> Iterator[Job]:
    document = load(files, path)
    env = document.get("env")
    is_split = any(key in nested.table(env) for key in ("global", "matrix", "jobs"))
    rows = (nested.at(env, "jobs") or nested.at(env, "matrix")) if is_split else env
    included = [nested.table(job) for key in ("jobs", "matrix") for job in nested.array(document, key, "include")]
    expanded = [{"env": row} for row in nested.array(rows) or [rows]]
    legs = [*expanded, *included] if rows or not included else [*included, *expanded]
    matrix = list(strings([leg.get("env") for leg in legs]))
    for leg in legs[:MOST_LEGS]:
        job = document | expanded[0] | leg
        if (systems := nested.texts(job, "os")) and all(map(NOT_LINUX.search, systems)):
            continue
        steps = [*_exports(nested.at(env, "global"), path), *_exports(job["env"], path)]
        for phase in _PHASES:
            name = "test" if phase == "script" else ""
            if job.get(phase) != "skip":
                steps += [Script(text, path, nested.line(text), name=name) for text in nested.texts(job, phase)]
        if "script" not in job:
            usual = (each.load_commands().travis_scripts.get(nested.text(job, "language")) for each in ECOSYSTEMS)
            steps += [Script(text, path, nested.line(job, "language")) for text in usual if text]
        yield Job(
            nested.text(leg, "name") or nested.text(leg, "stage") or "test",
            *(
                path,
                nested.line(leg) if leg in included else None,
                steps,
                {},
                list(_services(job, env, path)),
                _AMBIENT,
            ),
            *(list(strings([job["env"], *(v for k, v in leg.items() if k not in _PHASES)])), matrix, True),
        )


def _exports(env: Any, path: str) -> Iterator[Script]:
    """Travis gives each entry to the shell's `export`. Encrypted ones are left out."""
    for entry in nested.array(env) or [env]:
        pairs = [(name, f'{name}="{nested.text(value)}"') for name, value in nested.table(entry).items()]
        for place, text in pairs or [(text, text) for text in nested.texts(entry)]:
            if place != "secure":
                yield Script(f"export {text}", path, nested.line(place))


def _services(job: dict[str, Any], env: Any, path: str) -> Iterator[Container]:
    addons = nested.table(job, "addons")
    named = {name: nested.text(addons, name) for name in (*nested.texts(job, "services"), *addons)}
    ports = dict(re.findall(r"\b(PGPORT)=(\d+)", " ".join(strings(env))))
    for name, version in named.items():
        yield Container(f"{name}:{version}", path, nested.line(name), variables=ports)
    for name in nested.texts(addons, "apt", "packages"):
        if name.endswith("-server"):
            yield Container(name, path, nested.line(name))
