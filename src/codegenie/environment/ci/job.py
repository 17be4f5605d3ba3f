"""One job of any CI system, with its matrix and expressions resolved."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from codegenie.ecosystems.commands import Script, Setting, read_text
from codegenie.repo.files import Files
from codegenie.text import nested, yamltext

MOST_LEGS = 256  # GitHub's own limit
NOT_LINUX = re.compile(r"(?i)windows|\bwin(?:\b|-|32|64)|mac-?os|\bosx\b|darwin|freebsd")


@dataclass(frozen=True)
class Container:
    """A server that a job starts. Its variables are spelled as its official image reads them."""

    image: str
    file: str
    line: int | None
    hosts: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    ports: Sequence[str] = ()  # as in `docker run -p`
    command: str = ""


@dataclass(frozen=True)
class Job:
    name: str
    file: str
    line: int | None
    steps: Sequence[Script]
    variables: Mapping[str, Setting] = field(default_factory=dict)
    containers: Sequence[Container] = ()
    ambient: Mapping[str, str] = field(default_factory=dict)  # what the CI system itself sets
    leg: Sequence[str] = ()  # its values of the matrix
    matrix: Sequence[str] = ()  # the values of every leg
    one_shell: bool = False  # a step's folder and variables stay for the next
    routine: bool = True  # it runs on every change, and must pass
    title: str = ""
    runtimes: Sequence[str] = ()  # those that its image or a set-up step gives it, such as `node 22`


def load(files: Files, path: str) -> dict[str, Any]:
    """A YAML file's table, which is empty if there is no such file. Raises BadInput."""
    file = read_text(files, path)
    documents = yamltext.load_with_lines(file) if file else []
    return nested.table(documents[-1]) if documents else {}


def settings(table: Any, path: str) -> dict[str, Setting]:
    """Variables that are written as a table, or as a list of `NAME=value`."""
    pairs = [(text, *text.split("=", 1)) for text in nested.texts(table) if "=" in text]
    for entry in nested.array(table) or [table]:
        pairs += [(k, k, nested.text(v) or nested.text(v, "value")) for k, v in nested.table(entry).items()]
    return {str(name): Setting(str(value), path, nested.line(place)) for place, name, value in pairs}


def values(variables: Mapping[str, Setting]) -> dict[str, str]:
    return {name: setting.value for name, setting in variables.items()}


def combinations(axes: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    for row in itertools.islice(itertools.product(*axes.values()), MOST_LEGS):
        yield dict(zip(axes, row, strict=True))
