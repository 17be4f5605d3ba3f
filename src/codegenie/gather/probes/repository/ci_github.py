"""Reads the workflows and composite actions of GitHub Actions."""

import re
from collections.abc import Iterator
from typing import Any

from codegenie.gather.probes.repository.ci_jobs import (
    CiJob,
    action,
    commands,
    image_names,
    image_runtimes,
    strings,
    unique,
)
from codegenie.gather.probes.runtime.launch import may_be_secret
from codegenie.text import nested


def _values(texts: list[str], job: Any, workflow: Any) -> Iterator[str]:
    """The texts, with an expression that is only a matrix key or a variable replaced by its values."""
    for text in texts:
        found = []
        if key := re.fullmatch(r"\$\{\{\s*(matrix|env)\.([\w.-]+)\s*\}\}", text):
            first, *rest = key[2].split(".")
            matrix = nested.table(job, "strategy", "matrix")
            if key[1] == "env" and not may_be_secret(first):
                found = nested.texts(job, "env", first) or nested.texts(workflow, "env", first)
            elif key[1] == "matrix":
                entries = nested.array(matrix, first) + [nested.at(e, first) for e in nested.array(matrix, "include")]
                found = [value for entry in entries for value in nested.texts(entry, *rest)]
        yield from found or [text]


def _runtimes(steps: list[Any], job: Any, workflow: Any) -> Iterator[str]:
    for step in steps:
        for key, value in nested.table(step, "with").items():
            if "setup" in nested.text(step, "uses") and (named := re.fullmatch(r"(\w+)-version(-file)?", key)):
                runtime = f"{named[1]} from" if named[2] else named[1]
                for text in _values(nested.texts(value), job, workflow):
                    yield from (f"{runtime} {line}" for line in text.splitlines() if line)


def _secrets(job: Any, workflow: Any) -> Iterator[str]:
    for text in strings([nested.at(workflow, "env"), job]):
        for expression in text.split("${{")[1:]:
            yield from re.findall(r"\bsecrets(?:\.|\[')([\w-]+)", expression.partition("}}")[0])
    if nested.text(job, "secrets") == "inherit":
        yield "(inherited)"


def jobs(path: str, workflow: dict[str, Any]) -> Iterator[CiJob]:
    triggers = unique([*nested.texts(workflow, "on"), *nested.table(workflow, "on")])
    named = nested.table(workflow, "jobs") or {key: body for key, body in workflow.items() if key == "runs"}
    for name, job in named.items():
        steps = nested.array(job, "steps")
        runners = [text for keys in ((), ("group",), ("labels",)) for text in nested.texts(job, "runs-on", *keys)]
        images = image_names(nested.at(job, "container"), *nested.table(job, "services").values())
        images = unique(_values(list(images), job, workflow))
        yield CiJob(
            path,
            nested.line(name),
            "GitHub Actions",
            name if "jobs" in workflow else nested.text(workflow, "name") or name,
            triggers,
            unique(nested.texts(job, "needs")),
            unique(_values(runners, job, workflow)),
            images,
            unique([*_runtimes(steps, job, workflow), *image_runtimes(images)]),
            unique(_secrets(job, workflow)),
            commands(nested.text(step, "run") for step in steps),
            tuple(action(uses) for step in (job, *steps) if (uses := nested.text(step, "uses"))),
        )
