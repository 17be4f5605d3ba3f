"""Reads the commands that ECS task definitions run in their containers."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from codegenie.context.facts import Context
from codegenie.errors import BadInput
from codegenie.gather.records import Gap
from codegenie.gather.source import SourceText
from codegenie.tasks.distroless.dockerfile import Words
from codegenie.text import jsontext, nested

_FILE = re.compile(r"(?i)(?:task[_-]?def|(?<![a-z])(?:ecs|aws)(?![a-z])).*\.json$")


class TaskCommand(NamedTuple):
    image: str
    file: str
    line: int
    field: str
    words: Words


class TaskDefinitions(NamedTuple):
    commands: list[TaskCommand]
    gaps: list[Gap]


def read(context: Context) -> TaskDefinitions:
    commands, gaps = list[TaskCommand](), list[Gap]()
    for path in filter(_FILE.search, context.paths):
        try:
            source = context.source(path)
            if b'"containerDefinitions"' not in source.data:
                continue
        except BadInput:
            continue  # nothing but its name says that it is a task definition
        try:
            for container in nested.array(jsontext.load(source.file), "containerDefinitions"):
                commands += _commands(path, source, container)
        except BadInput as error:
            gaps.append(Gap(path, str(error)))
    return TaskDefinitions(commands, gaps)


def _commands(path: str, source: SourceText, container: Any) -> Iterator[TaskCommand]:
    entrypoint, command = (tuple(nested.texts(container, key)) for key in ("entryPoint", "command"))
    check = tuple(nested.texts(container, "healthCheck", "command"))
    fields = {
        "entryPoint" if entrypoint else "command": entrypoint + command,
        "healthCheck": ("/bin/sh", "-c", " ".join(check[1:])) if check[:1] == ("CMD-SHELL",) else check[1:],
    }
    for field, words in fields.items():
        if words:
            line = source.line_at(max(0, source.text.find(f'"{field}"')))
            yield TaskCommand(nested.text(container, "image"), path, line, field, words)
