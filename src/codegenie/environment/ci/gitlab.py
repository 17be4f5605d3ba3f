"""Reads the jobs of GitLab CI, with the local files that they include."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from codegenie.ecosystems.commands import CHECKOUT, Script, Setting
from codegenie.environment import shell
from codegenie.environment.ci.job import MOST_LEGS, NOT_LINUX, Container, Job, combinations, load, settings, values
from codegenie.gather.probes.repository.ci_jobs import image_names, image_runtimes, strings
from codegenie.gather.probes.repository.ci_systems import GITLAB_DEFAULTS, GITLAB_RESERVED, gitlab_script
from codegenie.repo.files import Files, matcher
from codegenie.text import nested

_AMBIENT = {"GITLAB_CI": "true", "CI_PROJECT_DIR": CHECKOUT}
_MOST_FILES = 50


def jobs(files: Files, path: str) -> Iterator[Job]:
    parts = _with_includes(files, path)
    document: dict[str, Any] = {}
    for part in parts.values():
        document = _merged(document, part)
    # Each scalar is an object of its own, so it tells which file it is written in.
    homes = {id(text): name for name, part in parts.items() for text in strings(part)}
    defaults = {key: document[key] for key in GITLAB_DEFAULTS if key in document} | nested.table(document, "default")

    def variables_of(owner: Any) -> dict[str, Setting]:
        table = nested.table(owner, "variables")
        found = (settings({name: value}, homes.get(id(value), path)) for name, value in table.items())
        return {name: setting for each in found for name, setting in each.items()}

    for name, own in document.items():
        if name in GITLAB_RESERVED or name.startswith(".") or not isinstance(own, dict):
            continue
        job = defaults | _extended(name, document, set())
        if NOT_LINUX.search(" ".join(nested.texts(job, "tags"))):
            continue
        home = next(file for file, part in reversed(parts.items()) if name in part)
        steps = [
            Script(text, homes.get(id(text), home), nested.line(text))
            for key in ("before_script", "script")
            for text in gitlab_script(job.get(key), document)
        ]
        matrix = nested.array(job, "parallel", "matrix")[:MOST_LEGS]
        legs = [leg for row in matrix for leg in combinations({k: nested.texts(row, k) for k in nested.table(row)})]
        for leg in legs[:MOST_LEGS] or [{}]:
            variables = _expanded(variables_of(document) | variables_of(job) | variables_of({"variables": leg}))
            containers = [_service(entry, variables, home) for entry in nested.array(job, "services")]
            routine = job.get("allow_failure") != "true" and job.get("when") != "manual"
            images = [shell.interpolate(image, values(variables)) for image in image_names(job.get("image"))]
            yield Job(
                *(str(name), home, nested.line(name), steps, variables, containers, _AMBIENT),
                *(list(leg.values()), list(strings(legs)), True, routine),
                runtimes=image_runtimes(images),
            )


def _with_includes(files: Files, path: str) -> dict[str, dict[str, Any]]:
    """Each file's table, with those that outrank others last."""
    parts, pending = dict[str, dict[str, Any]](), [path]
    while pending and len(parts) < _MOST_FILES:
        if (name := pending.pop()) not in parts:
            parts[name] = load(files, name)
            included = parts[name].get("include")
            named = (
                nested.text(entry) or nested.text(entry, "local") for entry in nested.array(included) or [included]
            )
            patterns = ["/" + local.removeprefix("./").lstrip("/").replace("**.", "**/*.") for local in named if local]
            pending += sorted(filter(matcher(patterns, lenient=True), files.paths)) if patterns else []
    return dict(reversed(parts.items()))


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    tables = {key for key, value in over.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | {key: _merged(base[key], value) if key in tables else value for key, value in over.items()}


def _extended(name: str, document: dict[str, Any], seen: set[str]) -> dict[str, Any]:
    """A job with its templates. Tables such as `variables` are merged key by key."""
    seen.add(name)
    merged: dict[str, Any] = {}
    for parent in nested.texts(document, name, "extends"):
        if parent not in seen and len(seen) < _MOST_FILES:
            merged = _merged(merged, _extended(parent, document, seen))
    return _merged(merged, nested.table(document, name))


def _expanded(variables: dict[str, Setting]) -> dict[str, Setting]:
    for _ in range(2):  # a variable may name one that names another
        known = _AMBIENT | values(variables)
        variables = {
            name: each._replace(value=shell.interpolate(each.value, known)) for name, each in variables.items()
        }
    return variables


def _service(entry: Any, variables: dict[str, Setting], path: str) -> Container:
    """A service gets the job's variables, and is named after its image."""
    known = values(variables)
    image = shell.interpolate(nested.text(entry) or nested.text(entry, "name"), known)
    bare = re.sub(r":[^/]*", "", image)
    hosts = [*nested.text(entry, "alias").replace(",", " ").split(), bare.replace("/", "-")]
    own = values(settings(nested.at(entry, "variables"), path))
    return Container(
        image, path, nested.line(entry), hosts, known | own, (), shlex.join(nested.texts(entry, "command"))
    )
