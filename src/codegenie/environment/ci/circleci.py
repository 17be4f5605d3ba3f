"""Reads the jobs of CircleCI, with their executors, commands and parameters."""

import re
from collections.abc import Iterator
from typing import Any

from codegenie.ecosystems.commands import CHECKOUT, Script, Setting, resolved
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.environment.ci.expressions import is_true
from codegenie.environment.ci.job import MOST_LEGS, NOT_LINUX, Container, Job, combinations, load, settings, values
from codegenie.gather.probes.repository.ci_jobs import image_names, image_runtimes, strings
from codegenie.repo.files import Files
from codegenie.text import nested
from codegenie.text.yamltext import TextWithLine

_AMBIENT = {"CIRCLECI": "true", "CIRCLE_WORKING_DIRECTORY": CHECKOUT, "BASH_ENV": "/dev/null"}
_PARAMETER = re.compile(r"<<\s*(pipeline\.)?parameters\.([\w-]+)\s*>>")
_DEEPEST = 3
_MOST_STEPS = 200


def jobs(files: Files, path: str) -> Iterator[Job]:
    document = load(files, path)
    document = _filled(document, _arguments(document, {}), of_pipeline=True)
    calls = [_named(job) for body in nested.table(document, "workflows").values() for job in nested.array(body, "jobs")]
    for name, options in (calls or [(name, {}) for name in nested.table(document, "jobs")])[:MOST_LEGS]:
        axes = nested.table(options, "matrix", "parameters")
        for leg in combinations({key: nested.array(axes, key) for key in axes}):
            written = nested.table(document, "jobs", name) or {"steps": [{name: options}]}
            job = _filled(written, _arguments(written, nested.table(options) | leg))
            called = nested.text(job, "executor") or nested.text(job, "executor", "name")
            executor = nested.table(document, "executors", called)
            executor = _filled(executor, _arguments(executor, job.get("executor")))
            machine = executor | job
            if "macos" in machine or NOT_LINUX.search(f"{called} {machine.get('machine')}"):
                continue
            primary, *others = nested.array(machine, "docker") or [{}]
            variables: dict[str, Setting] = {}
            for owner in (primary, executor, job):
                variables |= settings(nested.at(owner, "environment"), path)
            containers = [
                Container(
                    *(nested.text(each, "image"), path, nested.line(each), nested.texts(each, "name")),
                    values(settings(nested.at(each, "environment"), path)),
                    command=" ".join(nested.texts(each, "command")),
                )
                for each in others
            ]
            top = nested.text(machine, "working_directory") or "~/project"
            steps = list(_steps(nested.array(job, "steps"), document, path, _checkout(job, top), top, 0))
            line = nested.line(nested.table(document, "jobs"), name) if name in document.get("jobs", ()) else None
            runtimes = [
                *image_runtimes(image_names(primary)),
                *_orb_runtime(name, nested.table(options) | leg, document),
                *_orb_runtime(called, job.get("executor"), document),
            ]
            yield Job(
                *(str(name), path, line, steps, variables, containers, _AMBIENT),
                *(list(strings(leg)), list(strings(axes))),
                runtimes=runtimes,
            )


def _named(entry: Any) -> tuple[str, Any]:
    return (entry, {}) if isinstance(entry, str) else next(iter(nested.table(entry).items()), ("", {}))


def _arguments(owner: Any, given: Any) -> dict[str, Any]:
    defaults = {name: nested.at(entry, "default") for name, entry in nested.table(owner, "parameters").items()}
    return defaults | nested.table(given)


def _filled(value: Any, arguments: dict[str, Any], of_pipeline: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, arguments, of_pipeline) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, arguments, of_pipeline) for item in value]
    if not isinstance(value, str) or "<<" not in value:
        return value
    if (whole := _PARAMETER.fullmatch(value)) and bool(whole[1]) == of_pipeline:
        return arguments.get(whole[2])
    text = TextWithLine(
        _PARAMETER.sub(lambda m: nested.text(arguments, m[2]) if bool(m[1]) == of_pipeline else m[0], value, count=20)
    )
    text.line = nested.line(value)
    return text


def _checkout(job: dict[str, Any], top: str) -> str:
    """Where the job puts the repository."""
    paths = (nested.text(step, "checkout", "path") for step in nested.array(job, "steps"))
    return _place(top, next(filter(None, paths), "."))


def _place(top: str, name: str) -> str:
    return resolved("", name) if name.startswith("~") else resolved(top, name)


def _holds(condition: Any) -> bool:
    name, operands = _named(condition)
    if name == "equal":
        return len(set(map(str, nested.array(operands)))) == 1
    if name in ("and", "or"):
        return (all if name == "and" else any)(map(_holds, nested.array(operands)))
    return not _holds(operands) if name == "not" else is_true(condition)


def _steps(steps: list[Any], document: Any, path: str, checkout: str, top: str, depth: int) -> Iterator[Script]:
    for name, body in map(_named, steps[: _MOST_STEPS >> depth] if depth <= _DEEPEST else []):
        command = nested.table(document, "commands", name)
        if name in ("when", "unless"):
            if _holds(nested.at(body, "condition")) == (name == "when"):
                yield from _steps(nested.array(body, "steps"), document, path, checkout, top, depth + 1)
        elif command or name == "steps":
            inner = _filled(nested.array(command, "steps"), _arguments(command, body)) or nested.array(body)
            yield from _steps(inner, document, path, checkout, top, depth + 1)
        elif (
            text := (nested.text(body) or nested.text(body, "command")) if name == "run" else _orb(name, body, document)
        ):
            place = _place(top, nested.text(body, "working_directory") or nested.text(body, "app-dir"))
            folder = place[len(checkout) + 1 :] if place.startswith(f"{checkout}/") else ""
            variables = settings(nested.at(body, "environment"), path)
            line = nested.line(text if name == "run" else name)
            text = f"({text}) &" if nested.text(body, "background") == "true" else text
            if nested.text(body, "when") != "on_fail":
                yield Script(text, path, line, folder, variables, nested.text(body, "name"))


def _orb_runtime(name: str, arguments: Any, document: Any) -> list[str]:
    """The runtime of an orb's job or executor. CircleCI names a language's orb after it, as in `circleci/node`."""
    orb = re.match(r"circleci/(\w+)@", nested.text(document, "orbs", name.partition("/")[0]))
    version = nested.text(arguments, "version") or nested.text(arguments, "tag")
    return [f"{orb[1]} {version}"] if orb and version and "/" in name else []


def _orb(name: str, body: Any, document: Any) -> str:
    """The command that a job or command of one of CircleCI's own orbs runs."""
    alias, _, part = name.partition("/")
    whole = f"{nested.text(document, 'orbs', alias).partition('@')[0]}/{part}"
    commands = (each.load_commands().orb_commands.get(whole) for each in ECOSYSTEMS)
    return nested.text(body, "override-ci-command") or next(filter(None, commands), "")
