"""The row that every CI system's reader gives, and what those readers share."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from codegenie.gather.probes.runtime.launch import names_a_secret, scrubbed
from codegenie.gather.records import Record
from codegenie.secrets.redact import short
from codegenie.text import nested


class CiCommand(Record, frozen=True):
    text: str
    line: int


class CiAction(Record, frozen=True):
    """An action, a reusable workflow, an orb, a task or a pipe."""

    uses: str
    line: int
    pinned: bool | None = None  # to a commit or a digest; not given for one in this repository


class CiJob(Record, frozen=True):
    file: str
    line: int
    system: str
    name: str
    triggers: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    runners: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    runtimes: tuple[str, ...] = ()  # such as `node 22`
    secrets: tuple[str, ...] = ()  # their names
    commands: tuple[CiCommand, ...] = ()
    actions: tuple[CiAction, ...] = ()


def unique(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))


def strings(value: Any) -> Iterator[str]:
    """Every scalar in a YAML value, apart from its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def script(text: str, first: int) -> Iterator[CiCommand]:
    """The commands of a script that starts at line `first`. A line is joined with those that continue it."""
    pending: list[str] = []
    for number, line in enumerate(f"{text}\n".split("\n"), first):
        pending.append(line.strip().removesuffix("\\").strip())
        if not line.endswith("\\"):
            if (command := " ".join(pending).strip()) and not command.startswith("#"):
                yield CiCommand(short(scrubbed(command), 500), number - len(pending) + 1)
            pending = []


def commands(scripts: Iterable[str]) -> tuple[CiCommand, ...]:
    return tuple(command for text in scripts for command in script(text, nested.line(text)))


def action(uses: str, line: int | None = None) -> CiAction:
    pinned = bool(re.search(r"@(?:[0-9a-f]{40}|sha256:[0-9a-f]{64})$", uses))
    return CiAction(uses, line or nested.line(uses), None if uses.startswith(("./", "$/")) else pinned)


def secret_variables(value: Any) -> tuple[str, ...]:
    """The variables that are named like secrets. Outside GitHub, nothing else tells a secret from a variable."""
    return unique(name for text in strings(value) for name in re.findall(r"\$[{(]?(\w+)", text) if names_a_secret(name))


def image_names(*entries: Any) -> tuple[str, ...]:
    return unique(nested.text(entry) or nested.text(entry, "image") or nested.text(entry, "name") for entry in entries)


def image_runtimes(images: Iterable[str]) -> tuple[str, ...]:
    found = (re.search(r"(?:^|/)(node|python|golang|go|ruby|rust|php|openjdk):(\d[\d.]*)", image) for image in images)
    return unique(f"{match[1]} {match[2]}" for match in found if match)
