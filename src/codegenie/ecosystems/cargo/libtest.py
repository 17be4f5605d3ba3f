"""Reads the log of `cargo test`: Cargo's lines of JSON about what it built, and the output of Rust's test harness."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.results import CUT_SHORT, Outcome, Reported

_PROGRAM = re.compile(r"^ +(?:Running .*?([\w-]+-[0-9a-f]{16})\b.*|Doc-tests (\S+))\n", re.MULTILINE)
_START = re.compile(r"^running \d+ tests?\n", re.MULTILINE)
# What a test's own child process prints is not captured, and may come before the line or in place of its outcome.
_TEST = re.compile(r"test (\S.*?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok$|FAILED|ignored)?", re.MULTILINE)
_DETAILS = re.compile(r"^(failures|successes):\n", re.MULTILINE)
_FAILED = re.compile(r"^failures:\n((?:    \S.*\n)+)\ntest result: FAILED", re.MULTILINE)
_MESSAGE = re.compile(r"^---- (.+) stdout ----\n((?:(?!---- .+ stdout ----\n|failures:\n).*\n)*)", re.MULTILINE)
# Before Rust 1.77: `name version (source)`. Since then: `source#name@version`.
_FROM_A_REGISTRY = re.compile(r"(\S+) (\S+) \((?:registry|sparse)\+.*|(?:registry|sparse)\+.*#(.+)@(.+)")
_MESSAGE_LINES = 12


class _Target(msgspec.Struct):
    name: str
    src_path: str
    doctest: bool = False


class _Artifact(msgspec.Struct):
    package_id: str
    target: _Target
    executable: str | None = None


@dataclass
class Log:
    built: set[Pin] = field(default_factory=set)  # also those that an earlier build has left ready
    tests: list[Reported] = field(default_factory=list)  # each with the root file of its program


def read(text: str) -> Log:
    log, lines = Log(), []
    programs, libraries = {}, {}  # their root files. A package's program often has the name of its library
    for line in re.sub(r"\x1b(\[[\d;]*m|\(B)|\x0f", "", text).split("\n"):
        if not line.startswith('{"reason":'):
            lines.append(line)
        elif line.startswith('{"reason":"compiler-artifact"'):
            with suppress(msgspec.DecodeError):  # a run that is killed may leave half a line
                artifact = msgspec.json.decode(line, type=_Artifact)
                if found := _FROM_A_REGISTRY.fullmatch(artifact.package_id):
                    log.built.add(Pin(*filter(None, found.groups())))
                elif artifact.executable:
                    programs[artifact.executable.rpartition("/")[2]] = artifact.target.src_path
                if artifact.target.doctest and not found:
                    libraries[artifact.target.name.replace("-", "_")] = artifact.target.src_path
    parts = _PROGRAM.split("\n".join(lines))
    for program, library, output in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        name = program or library.replace("-", "_")
        file = (programs if program else libraries).get(name, name.partition("-")[0])
        for run in _START.split(output)[1:]:  # a library's examples may run in two batches
            log.tests += [(file, *test) for test in _tests(run)]
    return log


def _tests(output: str) -> Iterator[tuple[str, Outcome, str]]:
    listed = _FAILED.search(output)
    failed = {name.strip() for name in listed[1].splitlines()} if listed else set()
    has_ended = bool(listed) or "\ntest result: ok." in output
    messages = {name: "\n".join(text.strip().split("\n")[:_MESSAGE_LINES]) for name, text in _MESSAGE.findall(output)}
    for name, word in _TEST.findall(_DETAILS.split(output)[0]):
        if word == "FAILED" or name in failed:
            yield name, "failed", messages.get(name, "")
        elif word == "ignored":
            yield name, "skipped", ""
        elif word == "ok" or has_ended:
            yield name, "passed", ""
        else:
            yield name, "failed", CUT_SHORT
